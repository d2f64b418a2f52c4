"""Jobs that were succeeding have begun to fail."""

from msgspec import Struct

from condorwatch.models.alerts.wording import AlertText, open_warning_ids
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_failed import JobFailed
from condorwatch.models.learners.failures import FailureShift
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Transition


class FailureRateState(Struct):
    """The model of a workflow's share of failures."""

    shift: FailureShift | None = None
    done: int = 0  # of the workflow's successes, those that the model has seen


OUTCOMES = Memory("Outcomes", FailureRateState)


def recent_failures(workflow: Workflow) -> tuple[int, int]:
    """How many jobs have failed, and how many have ended, since a rise that still lasts."""
    shift = OUTCOMES.of(workflow).shift if workflow.failed else None
    return (shift.failures, shift.outcomes) if shift else (0, 0)


class FailureRateShift(Detector):
    """Reports a rise in failures. It counts successes only when needed, which saves time."""

    name = "failure_shift"
    kind = "rate_shift"
    only_reviews = True

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        failures = workflow.node_failures.get(job.node or "")
        if failures and max(failures.failures + failures.submit_failures, len(failures.jobs)) > 1:
            return  # one node's retries and procs are no change of rate
        shift = self._caught_up(workflow)
        shift.update(True)
        if shift.drift_detected:
            evidence = {
                "event": "failed",
                "usual_share": round(shift.usual, 3),
                "failed": shift.failures,
                "ended": shift.outcomes,
                "caused_by": open_warning_ids(workflow, JobFailed.name),
            }
            # The failures have their own warnings. With no least delay, every change is wanted.
            repeats = evidence["caused_by"] and self.settings.min_delay
            self.fire(workflow, severity="info" if repeats else "warning", evidence=evidence)

    def on_periodic_check(self, workflow: Workflow) -> None:
        if self.firing(workflow):
            self._caught_up(workflow)

    def _caught_up(self, workflow: Workflow) -> FailureShift:
        outcomes = OUTCOMES.of(workflow)
        shift = outcomes.shift = outcomes.shift or FailureShift(self.settings.sensitivity)
        successes, outcomes.done = max(workflow.done - outcomes.done, 0), workflow.done
        shift.update_successes(successes)
        if not shift.drift_detected:
            self.resolve(workflow, "jobs succeed again")
        return shift

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        return AlertText(
            f"Failures have risen: {evidence['failed']:,} of the last {evidence['ended']:,} jobs,"
            f" against {evidence['usual_share']:.0%} before",
            "Look for what changed at that time: a new level of the workflow, a host, or a"
            " service that the jobs use.",
        )
