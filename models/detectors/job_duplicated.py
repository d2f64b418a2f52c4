"""One node has two submissions at once."""

from shlex import quote

from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.duplicates import KNOWN_TO_DAGMAN
from condorwatch.schema.transitions import Role, Transition


class JobDuplicated(Detector):
    """Reports a node that has live jobs from two submissions."""

    name = kind = "job_duplicated"

    def on_duplicated(self, workflow: Workflow, job: Job, first: Job) -> None:
        # Without DAGMan's view, two runs that share a log look like this too.
        if Role.JOB in (job.best_role, first.best_role) and not (
            workflow.managed or workflow.has_node_log
        ):
            return
        key = str(job.node)
        by_hand = first.best_role == Role.NODES and job.best_role not in KNOWN_TO_DAGMAN
        evidence = {"first": first.id, "second": job.id, "stray": (job if by_hand else first).id}
        self.fire(workflow, key, job=job, evidence=evidence)
        self.fire(workflow, key, job=first)

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.alerts and job.node not in workflow.nodes:
            self.resolve(workflow, "both have left the queue", str(job.node))
            # Release 0.1.0 stored the nodes past its limit as one problem, with an empty key.
            merged = self.firing(workflow)
            if merged and not any(key in workflow.jobs for key in reversed(merged.jobs)):
                self.resolve(workflow, "both have left the queue")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        first, second = problem.evidence["first"], problem.evidence["second"]
        node = problem.jobs[second].node
        return AlertText(
            f"Node {node} was submitted twice, as {first} and {second}",
            "Both write the same files, so check the node's outputs. DAGMan follows only the job"
            " that dagman.out says it was last assigned. Remove the other",
            f"condor_rm {quote(problem.evidence['stray'])}",
        )
