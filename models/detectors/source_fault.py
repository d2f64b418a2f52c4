"""A log cannot be read, or events were missed."""

from condorwatch.models.alerts.lifecycle import Quota
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.structs import Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Event, Transition

USUAL_ADVICE = "Run condorwatch doctor on that machine."
NEEDS_NOBODY = ("damaged", "future_stamps")  # nobody can act on these, so they are only information
LONGEST_S = 30 * 86400  # a fault that is never cleared expires after this
MOST_ALIKE = 10  # alerts for one owner and problem; more have one cause, such as a full quota
ALL_AT_ONCE = ("deleted",)  # logs go with their whole directory, so they always share an alert


class SourceFault(Detector):
    """Reports the faults that a shipper or worker has in reading its input."""

    name = kind = "source_fault"
    events = (Event.FAULT, Event.FAULT_CLEARED)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        detail = transition.detail or {}
        problem = str(detail.get("problem"))
        key = f"{problem}/{detail.get('subject')}"
        if transition.event == Event.FAULT_CLEARED:
            self.resolve(workflow, "it can be read again", key)
            return
        evidence = {**detail, "reason": transition.reason}
        earlier = self.firing(workflow, key)
        if earlier and earlier.evidence == evidence:
            return
        severity: Severity = "info" if problem in NEEDS_NOBODY else "warning"
        owner = str(detail.get("owner") or "")
        quota = Quota(f"{problem}/{owner}", 0 if problem in ALL_AT_ONCE else MOST_ALIKE)
        self.fire(
            workflow, key, severity=severity, evidence=evidence, owner=owner or None, quota=quota
        )
        if earlier is None and (fault := self.firing(workflow, key)):
            self.schedule(workflow, self._expiry(fault), key)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        if fault := self.firing(workflow, key):
            if workflow.now >= self._expiry(fault):
                self.resolve(workflow, "expired", key)
            else:
                self.schedule(workflow, self._expiry(fault), key)

    def _expiry(self, fault: Problem) -> float:
        """A one-off fault is never cleared by its source, so it expires sooner."""
        once = "count" in fault.evidence or fault.evidence.get("problem") == "missed_rotation"
        return fault.changed + (self.settings.expire_after if once else LONGEST_S)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        summary = evidence["reason"] or f"{evidence.get('subject')}: {evidence.get('problem')}"
        return AlertText(str(summary), str(evidence.get("advice") or USUAL_ADVICE))
