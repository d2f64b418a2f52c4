"""The faults that the shipper reports about the files that it reads."""

from pathlib import Path
from typing import Final

from condorwatch.producers.access.users import user_name
from condorwatch.producers.masking import excerpt
from condorwatch.schema.transitions import Detail, Event, Transition
from condorwatch.text import as_text

_ADVICE: Final = {
    "damaged": "A full disk or quota, or two machines writing one log, does this. "
    "Jobs whose events were lost may look stuck: check them with condor_q.",
    "description": "Its jobs are still watched, but with less to diagnose them by "
    "until that file is fixed.",
    "future_stamps": "Give the zone that the log was written in with --timezone, "
    "or set the writer's clock right.",
    "missed_rotation": "Raise EVENT_LOG_MAX_SIZE and EVENT_LOG_MAX_ROTATIONS, "
    "so that events outlast a pause of the shipper.",
    "unreadable": "Make it a regular, undamaged file that its owner, and the user who runs "
    "condorwatch, can read. Nothing but HTCondor may write to a job's log.",
    "hung": "Check the file system that holds it and its jobs' files.",
    "deleted": "Events may be lost, so check those jobs with condor_q and condor_history. "
    "Leave a log in place until its jobs have ended.",
}


def fault(
    time: float, problem: str, path: str | Path, reason: str, uid: int | None = None, **more: int
) -> Transition:
    """`uid` is the owner of the file, where that is known."""
    detail: Detail = {**_about(problem, path), "advice": _ADVICE[problem], **more}
    name = Path(str(detail["subject"])).name
    text = reason if name in reason else f"{name}: {reason}"
    report = Transition(time, Event.FAULT, reason=excerpt(text), detail=detail)
    if uid is not None:
        name_owner([report], uid)
    return report


def name_owner(transitions: list[Transition], uid: int) -> None:
    """Adds the file's owner to each fault among these transitions."""
    for each in transitions:
        if each.event == Event.FAULT and each.detail:
            each.detail["owner"] = user_name(uid)


def cleared(time: float, problem: str, path: str | Path) -> Transition:
    return Transition(time, Event.FAULT_CLEARED, detail=_about(problem, path))


def _about(problem: str, path: str | Path) -> Detail:
    return {"problem": problem, "subject": as_text(str(path))}
