"""DAGMan waits for a job that has ended or left the queue."""

from typing import Final

from msgspec import Struct

from condorwatch.models.alerts.wording import AlertText, subject, with_optional_command
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import LOST, Job, Problem, Workflow
from condorwatch.schema.duplicates import KNOWN_TO_DAGMAN
from condorwatch.schema.transitions import Role, Transition

GRACE_S: Final = 60  # for the node log to show an end that another log has shown


class UnseenEnds(Struct):
    """Jobs that have ended, although DAGMan's node log does not show it yet."""

    jobs: dict[str, Job] = {}


UNSEEN_ENDS = Memory("UnseenEnds", UnseenEnds)


class JobLost(Detector):
    """Reports jobs whose end never reaches DAGMan."""

    name = kind = "job_lost"

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.best_role == Role.NODES and transition.role not in KNOWN_TO_DAGMAN:
            UNSEEN_ENDS.of(workflow).jobs[job.id] = job
            self.schedule(workflow, workflow.now + (0 if job.state == LOST else GRACE_S), job.id)

    def on_ended_again(self, workflow: Workflow, transition: Transition) -> None:
        if transition.role in KNOWN_TO_DAGMAN and transition.job:
            UNSEEN_ENDS.of(workflow).jobs.pop(transition.job, None)
            self.leave(workflow, transition.job, "DAGMan saw its end")

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        unseen = UNSEEN_ENDS.of(workflow).jobs
        if key in unseen and workflow.behind:  # we may be the ones who cannot read the node log
            self.schedule(workflow, workflow.now + GRACE_S, key)
        elif (job := unseen.pop(key, None)) and not workflow.ended:
            seen = "left the queue" if job.state == LOST else job.state
            self.fire(workflow, job=job, evidence={"type": job.facts.type, "job_has": seen})

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        cluster = workflow.facts.cluster
        return with_optional_command(
            f"{subject(problem, 'has', 'have')} left the queue, but the node log shows no end,"
            " so DAGMan will wait for ever",
            "Stop DAGMan, which writes a rescue file; mark the node DONE there if its outputs are"
            " good, and submit the DAG again",
            f"condor_rm {cluster}" if cluster else None,
        )
