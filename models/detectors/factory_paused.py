"""HTCondor has stopped making the jobs of a late-materialized cluster."""

from shlex import quote

from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.structs import Problem, Workflow
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import plural


class FactoryPaused(Detector):
    """Reports a job factory that an error or a user has paused."""

    name = kind = "factory_paused"
    events = (Event.FACTORY_PAUSED, Event.FACTORY_RESUMED, Event.FACTORY_ENDED)
    outlives_workflow = True  # the jobs that were never made are still missing

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        cluster = (transition.job or "").partition(".")[0]
        if transition.event == Event.FACTORY_RESUMED:
            self.resolve(workflow, "resumed", cluster)
        elif transition.event == Event.FACTORY_ENDED:
            self._left_queue(workflow, cluster, transition)
        elif not (known := self.firing(workflow, cluster)) or (
            known.evidence["line"] != transition.reason
        ):
            by_user = bool(transition.diagnosis and transition.diagnosis.cause == "user")
            evidence = {"cluster": cluster, "line": transition.reason}
            self.fire(
                workflow,
                cluster,
                severity="info" if by_user else "warning",
                cause="user" if by_user else "submit",
                evidence=evidence | {"to_come": workflow.factories.get(cluster)},
            )

    def _left_queue(self, workflow: Workflow, cluster: str, end: Transition) -> None:
        """The schedd itself removes a cluster that has no job left when the error comes."""
        problem = self.firing(workflow, cluster)
        if problem and problem.cause != "user" and (end.detail or {}).get("paused"):
            self.amend(workflow, problem, {"left_queue": True, "last_cluster": _newest(workflow)})
        else:
            self.resolve(workflow, "the cluster has left the queue", cluster)

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        for problem in self.all_firing(workflow):
            last = problem.evidence.get("last_cluster")
            if last is None:
                self.resolve(workflow, "the workflow ended", problem.evidence["cluster"])
            elif _newest(workflow) > last:
                self.resolve(workflow, "a later cluster has run", problem.evidence["cluster"])

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        cluster, to_come = problem.evidence["cluster"], problem.evidence["to_come"]
        jobs = f"the remaining {plural(to_come, 'job')}" if to_come else "the remaining jobs"
        if problem.cause == "user":
            return AlertText(
                f"A user paused cluster {cluster}, so HTCondor does not make {jobs}",
                "To let it go on, release the cluster",
                f"condor_release {quote(cluster)}",
            )
        why = problem.evidence["line"] or "it gave no reason"
        summary = f"HTCondor cannot make {jobs} of cluster {cluster}: {why}"
        fix = "Fix the submit file or its items, and submit the missing items as a new cluster."
        if problem.evidence.get("left_queue"):
            return AlertText(summary, f"{fix} HTCondor has removed the paused one.")
        return AlertText(
            summary,
            f"{fix} When the jobs that exist have ended, remove the paused cluster",
            f"condor_rm {quote(cluster)}",
        )


def _newest(workflow: Workflow) -> int:
    return max((last for _, last in workflow.clusters), default=0)
