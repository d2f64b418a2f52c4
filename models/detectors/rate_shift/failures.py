"""Jobs that were succeeding have begun to fail."""

from msgspec import Struct

from condorwatch.models.alerts.wording import loud_alerts
from condorwatch.models.detectors.base import Detector
from condorwatch.models.learners.failures import FailureShift
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Transition


class Outcomes(Struct):
    shift: FailureShift | None = None
    done: int = 0  # of the workflow's successes, those that the model has seen


OUTCOMES = Memory("Outcomes", Outcomes)


def recent_failures(workflow: Workflow) -> tuple[int, int]:
    """How many jobs have failed, and how many have ended, since a rise that still lasts."""
    shift = OUTCOMES.of(workflow).shift if workflow.failed else None
    return (int(shift.failures), int(shift.outcomes)) if shift and shift.drift_detected else (0, 0)


class FailureRateShift(Detector):
    """Successes are caught up with lazily, so that a healthy workflow costs nothing."""

    name = "failure_shift"
    kind = "rate_shift"

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        trouble = workflow.troubles.get(job.node or "")
        if trouble and max(trouble.failures + trouble.submit_failures, len(trouble.jobs)) > 1:
            return  # one node's retries and procs are no change of rate
        shift = self._caught_up(workflow)
        shift.update(True)
        if shift.drift_detected:
            evidence = {
                "event": "failed",
                "usual_share": round(shift.usual, 3),
                "failed": int(shift.failures),
                "ended": int(shift.outcomes),
                "caused_by": loud_alerts(workflow, "job_failed"),
            }
            self.fire(workflow, evidence=evidence)

    def on_pulse(self, workflow: Workflow) -> None:
        if workflow.problems and self.firing(workflow):
            self._caught_up(workflow)

    def _caught_up(self, workflow: Workflow) -> FailureShift:
        outcomes = OUTCOMES.of(workflow)
        shift = outcomes.shift = outcomes.shift or FailureShift(11 / self.settings.sensitivity)
        successes, outcomes.done = max(workflow.done - outcomes.done, 0), workflow.done
        while successes and shift.evidence:
            shift.update(False)
            successes -= 1
        shift.learn_many(0, successes)
        if not shift.drift_detected:
            self.resolve(workflow, "jobs succeed again")
        return shift

    def describe(self, workflow: Workflow, problem: Problem) -> tuple[str, str]:
        evidence = problem.evidence
        return (
            f"Failures have risen: {evidence['failed']:,} of the last {evidence['ended']:,} jobs,"
            f" against {evidence['usual_share']:.0%} before",
            "Look for what changed at that time: a new level of the workflow, a host, or a"
            " service that the jobs use.",
        )
