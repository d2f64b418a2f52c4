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

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        cluster = (transition.job or "").partition(".")[0]
        if transition.event == Event.FACTORY_RESUMED:
            self.resolve(workflow, "resumed", cluster)
        elif transition.event == Event.FACTORY_ENDED:
            self.resolve(workflow, "the cluster has left the queue", cluster)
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
        return AlertText(
            f"HTCondor cannot make {jobs} of cluster {cluster}: {why}",
            "Fix the submit file or its list of items, and submit the missing items as a new"
            " cluster. When the jobs that exist have ended, remove the paused cluster",
            f"condor_rm {quote(cluster)}",
        )
