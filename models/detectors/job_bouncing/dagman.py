"""DAGMan itself keeps dying and being restarted."""

from typing import Final

from msgspec import Struct

from condorwatch.models.alerts.wording import AlertText, with_optional_command
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Event, JobFacts, Transition

ORDERLY_STOP: Final = 3  # DAGMan's exit code when it is held, or the schedd restarts
CANNOT_LOG: Final = 44  # the exit code of an HTCondor daemon that cannot write its log
CALM_S: Final = 1800  # a DAGMan that has run this long has recovered


class DagmanCrashes(Struct):
    """The recent crashes of a workflow's DAGMan."""

    by_log: dict[str, int] = {}  # several logs report each one
    last: float = 0.0


CRASHES = Memory("DagmanCrashes", DagmanCrashes)


class DagmanBouncing(Detector):
    """Reports a DAGMan that the schedd keeps restarting."""

    name = "dagman_bouncing"
    kind = "job_bouncing"
    only_reviews = True
    events = (Event.WORKFLOW_INTERRUPTED,)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        if node := (transition.detail or {}).get("aborted_by"):
            # Every restart runs the node again, so the first is enough to know what will follow.
            abort = {"aborted_by": node, "exit_code": transition.exit_code, "line": None}
            self.fire(workflow, evidence=abort)
            return
        known = self.firing(workflow)
        if transition.exit_code == ORDERLY_STOP or (known and "aborted_by" in known.evidence):
            return
        crashes = CRASHES.of(workflow)
        if workflow.now - crashes.last > CALM_S:
            crashes.by_log = {}
        crashes.last = workflow.now
        crashes.by_log[transition.log] = times = crashes.by_log.get(transition.log, 0) + 1
        if times >= max(self.settings.bounce_limit, *crashes.by_log.values()):
            job = Job(transition.job, None, JobFacts(), workflow.now) if transition.job else None
            evidence = {"times": times, "exit_code": transition.exit_code}
            line = {"line": transition.reason} if transition.reason else {}
            self.fire(workflow, job=job, evidence={**evidence, **line})

    def on_periodic_check(self, workflow: Workflow) -> None:
        problem = self.firing(workflow)
        if not problem:
            return
        if node := problem.evidence.get("aborted_by"):
            if node not in workflow.node_failures and workflow.now - problem.changed > CALM_S:
                self.resolve(workflow, "the node has succeeded")
        elif workflow.now - problem.changed > CALM_S:
            self.resolve(workflow, "it has kept running")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        if node := problem.evidence.get("aborted_by"):
            cluster = workflow.facts.cluster
            return with_optional_command(
                f"ABORT-DAG-ON for node {node} makes DAGMan exit {problem.evidence['exit_code']},"
                " so the schedd starts it again and again",
                "DAGMan leaves the queue only with exit code 0, 1 or 2. Add RETURN 1 to that"
                " ABORT-DAG-ON line, and fix the node. Stop the loop first",
                f"condor_rm {cluster}" if cluster else None,
            )
        full = (
            " (44: it cannot write its log)" if problem.evidence["exit_code"] == CANNOT_LOG else ""
        )
        return AlertText(
            f"DAGMan has died and been restarted {problem.evidence['times']} times{full}",
            f"Read the end of {workflow.facts.name}.dagman.out, and check the disk space and"
            " quota of the DAG's directory.",
        )
