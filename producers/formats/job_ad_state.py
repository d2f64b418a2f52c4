"""Works out a job's events from its ads, for a job that is in no log that we read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from condorwatch.producers.formats.job_ad_usage import USAGE_ATTRIBUTES, site_in, usage_in
from condorwatch.producers.formats.job_ads import (
    Ad,
    integer,
    job_id,
    seconds_in,
    text,
    timestamp_in,
)
from condorwatch.producers.formats.termination import set_termination
from condorwatch.schema.transitions import LAST_TIMESTAMP, Event, Role, Transition

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = range(1, 8)
ON_A_SLOT: Final = (RUNNING, TRANSFERRING, SUSPENDED)
OVER: Final = (REMOVED, COMPLETED)

ATTRIBUTES: Final = (
    *("QDate", "EnteredCurrentStatus", "JobCurrentStartDate", "NumJobStarts", "DAGNodeName"),
    *("RemoteHost", "LastRemoteHost", "HoldReason", "HoldReasonCode", "HoldReasonSubCode"),
    *("RemoveReason", "ExitCode", "ExitBySignal", "ExitSignal", "RemoteUserCpu", "RemoteSysCpu"),
    "LastJobStatus",
    *USAGE_ATTRIBUTES,
)
REFUSED_FOR_S: Final = 60  # a shorter wait needs no explanation


@dataclass(slots=True)
class JobAdState:
    """What has been reported of one job so far, to compare with its next ad."""

    status: int = 0
    entered: float = 0.0  # the ad's EnteredCurrentStatus, with no clock correction
    starts: int = 0

    def resume(self, ad: Ad, now: float) -> Iterator[Transition]:
        """The events that lead from the job's last ad to this one."""
        status = ad["JobStatus"]
        entered = timestamp_in(ad, "EnteredCurrentStatus", now) or now
        starts = integer(ad, "NumJobStarts") or 0
        # A job has its slot for a while before it counts as started.
        restarted = starts > self.starts or (status in ON_A_SLOT and not starts and not self.starts)
        began = (timestamp_in(ad, "JobCurrentStartDate", now) or entered) if restarted else entered
        if not self.status:
            yield event(ad, Event.SUBMITTED, timestamp_in(ad, "QDate", began) or began)
        moved = status != self.status or seconds_in(ad, "EnteredCurrentStatus") != self.entered
        if self.status == HELD and (restarted or (moved and status != REMOVED)):
            yield event(ad, Event.RELEASED, began)
        if restarted and self.status in ON_A_SLOT:
            yield event(ad, Event.EVICTED, began)
        if restarted:
            yield _start(ad, began)
            self.starts = max(starts, 1)
        if status == IDLE and (restarted or self.status in ON_A_SLOT):
            yield event(ad, Event.EVICTED, entered)
        elif status == HELD and moved:
            yield hold_of(ad, entered)
        elif status in OVER:
            yield end_of(ad, entered)
        self.status, self.entered = status, seconds_in(ad, "EnteredCurrentStatus")


def event(ad: Ad, name: str, time: float) -> Transition:
    return Transition(time, name, role=Role.QUEUE, job=job_id(ad), node=text(ad, "DAGNodeName"))


def cpu_of(ad: Ad) -> float:
    return min(seconds_in(ad, "RemoteUserCpu") + seconds_in(ad, "RemoteSysCpu"), LAST_TIMESTAMP)


def _start(ad: Ad, time: float) -> Transition:
    start = event(ad, Event.STARTED, time)
    start.slot = text(ad, "RemoteHost") or text(ad, "LastRemoteHost")
    start.host = start.slot and start.slot.rpartition("@")[2]
    start.site = site_in(ad)
    return start


def hold_of(ad: Ad, time: float) -> Transition:
    hold = event(ad, Event.HELD, time)
    hold.reason = text(ad, "HoldReason")
    hold.code, hold.subcode = integer(ad, "HoldReasonCode"), integer(ad, "HoldReasonSubCode")
    hold.usage = usage_in(ad, hold.reason)
    return hold


def refusal_of(ad: Ad) -> str | None:
    """The negotiator's reason, if it has refused an idle job for a while."""
    due = seconds_in(ad, "EnteredCurrentStatus") + REFUSED_FOR_S
    if ad["JobStatus"] == IDLE and due <= seconds_in(ad, "LastRejMatchTime"):
        return (text(ad, "LastRejMatchReason") or "").strip() or None
    return None


def end_of(ad: Ad, time: float) -> Transition:
    end = event(ad, Event.FAILED, time)
    if ad["JobStatus"] == REMOVED:
        end.event, end.reason = Event.REMOVED, text(ad, "RemoveReason")
        end.usage = usage_in(ad, end.reason) if ad.get("LastJobStatus") in ON_A_SLOT else None
        return end
    end.usage = usage_in(ad)
    by_signal = ad.get("ExitBySignal") is True
    exit_code = None if by_signal else integer(ad, "ExitCode")
    set_termination(end, exit_code, integer(ad, "ExitSignal") if by_signal else None, cpu_of(ad))
    return end
