"""Reports the parts of HTCondor that discovery cannot consult."""

from math import inf
from typing import Final

from condorwatch.producers.masking import excerpt
from condorwatch.producers.schedd.messages import QueueResult
from condorwatch.schema.transitions import Detail, Event, Transition

# What is lost meanwhile, and what to do.
_MESSAGES: Final = {
    "schedd": (
        "The schedd cannot be queried, so new workflows are not found",
        "Check that condor_q works on that machine, and look at its MasterLog and SchedLog.",
    ),
    "history": (
        "The job history cannot be read, so very short jobs are missed",
        "Let the user who runs condorwatch read the file that condor_config_val HISTORY names.",
    ),
    "ce_config": (
        "The CE's daemon logs are not followed",
        "Fix what condor_ce_config_val LOG reports, then restart the shipper.",
    ),
}


class Outages:
    """Turns the failures in each result from the schedd into faults, and clears them again."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}
        # An earlier process may have reported any of them.
        self._reported = dict.fromkeys(_MESSAGES, False)

    def update(self, result: QueueResult, grace: float) -> list[Transition]:
        """An outage shorter than `grace`, such as an orderly restart, is not reported."""
        self._since = {part: min(self._since.get(part, inf), result.time) for part in result.faults}
        found = []
        for part, (loss, advice) in _MESSAGES.items():
            detail: Detail = {"problem": "unreachable", "subject": part}
            if part not in self._since:
                if self._reported.pop(part, None) is not None:
                    found.append(Transition(result.time, Event.FAULT_CLEARED, detail=detail))
            elif result.time >= self._since[part] + grace and not self._reported.get(part):
                self._reported[part] = True
                reason = excerpt(f"{loss}: {result.faults[part]}")
                detail["advice"] = advice
                found.append(Transition(result.time, Event.FAULT, reason=reason, detail=detail))
        return found
