"""Too large a share of a workflow's jobs has failed."""

from typing import Final

from condorwatch.models.alerts.commands import queue_command
from condorwatch.models.alerts.wording import AlertText, open_warning_ids, with_optional_command
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_failed import JobFailed
from condorwatch.models.detectors.rate_shift.failures import recent_failures
from condorwatch.models.state.structs import Job, NodeFailures, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Transition

LEAST_FAILURES: Final = 5  # fewer are covered well enough by their own alerts
LEAST_OF_SMALL: Final = 3  # if that is half of the whole workflow
# With fewer jobs yet to start and fewer running, it only repeats the failures' own alerts.
LEAST_LEFT, LEAST_RUNNING = 3, 10
CRITICAL_SHARE: Final = 0.5  # most of the work is being wasted
RESOLVE_BELOW: Final = 0.75  # of `failing_share`, so that the alert does not flap


class WorkflowFailing(Detector):
    """Reports a running workflow in which many jobs fail."""

    name = kind = "workflow_failing"
    outlives_workflow = True  # it stays through a pause, or it would flap with each submission

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        self._check(workflow)

    def on_recovered(self, workflow: Workflow, failures: NodeFailures) -> None:
        self.on_periodic_check(workflow)

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        ranges = workflow.clusters
        if workflow.facts.dag or (len(ranges) == 1 and ranges[0][0] == ranges[0][1]):
            self.on_run_ended(workflow)
        elif problem := self.firing(workflow):
            self.amend(workflow, problem, {})  # its command no longer applies

    def on_run_ended(self, workflow: Workflow) -> None:
        self.resolve(workflow, "the workflow ended")

    def on_periodic_check(self, workflow: Workflow) -> None:
        if workflow.failed or self.firing(workflow):
            self._check(workflow)

    def _check(self, workflow: Workflow) -> None:
        if workflow.run_over:
            return
        failed, counts = workflow.failed, workflow.counts
        # Jobs fail sooner than they succeed, so those still running count in their favour.
        tried = failed + workflow.done + counts.running
        waiting = counts.idle + counts.held + sum(filter(None, workflow.factories.values()))
        total = max(workflow.total or workflow.facts.nodes or 0, tried + waiting)
        share = failed / max(tried, 1)
        problem = self.firing(workflow)
        # Otherwise a large workflow's early successes would hide that all of it fails now.
        lately, ended = recent_failures(workflow)
        collapsed = lately >= max(2 * LEAST_FAILURES, CRITICAL_SHARE * (ended + counts.running))
        if problem and share < RESOLVE_BELOW * self.settings.failing_share and not lately:
            self.resolve(workflow, "the share of failures has fallen")
            return
        enough = failed >= LEAST_FAILURES or failed >= max(LEAST_OF_SMALL, total / 2)
        if problem is None and not (collapsed or (enough and share >= self.settings.failing_share)):
            return
        if problem and problem.evidence["failed"] == failed:
            return
        severity: Severity = problem.severity if problem else "info"
        of_unknown_size = workflow.facts.dag and not (workflow.total or workflow.facts.nodes)
        worth_stopping = (
            total - tried >= LEAST_LEFT or counts.running >= LEAST_RUNNING or of_unknown_size
        )
        if worth_stopping and severity != "critical":
            critical = share >= CRITICAL_SHARE and failed >= 2 * LEAST_FAILURES
            severity = "critical" if critical else "warning"
        evidence = {"failed": failed, "tried": tried, "total": total}
        if share < self.settings.failing_share and lately:
            evidence |= {"failed_lately": lately, "ended_lately": ended}
        elif problem:
            problem.evidence.pop("failed_lately", None)
        self.fire(
            workflow,
            severity=severity,
            evidence={**evidence, "caused_by": open_warning_ids(workflow, JobFailed.name)},
        )

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        failed, tried, total = (problem.evidence[name] for name in ("failed", "tried", "total"))
        rest = f"; {total - tried:,} still to run" if total > tried else ""
        summary = (
            f"{failed:,} of the {tried:,} jobs tried have failed ({failed / max(tried, 1):.0%})"
        )
        if lately := problem.evidence.get("failed_lately"):
            summary = (
                f"{lately:,} of the last {problem.evidence['ended_lately']:,} jobs have failed"
            )
        return with_optional_command(
            summary + rest,
            "If the rest will fail in the same way, stop it now and fix the cause",
            None if workflow.ended else queue_command(workflow, "condor_rm", _clusters(workflow)),
        )


def _clusters(workflow: Workflow) -> list[str]:
    """Those to remove in order to stop the workflow."""
    if workflow.facts.dag:
        return [str(workflow.facts.cluster)] if workflow.facts.cluster else []
    return list(dict.fromkeys(job.cluster for job in workflow.jobs.values()))
