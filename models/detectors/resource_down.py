"""A grid resource is down."""

from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import plural


class ResourceDown(Detector):
    """Reports a grid resource that is down, with the jobs that wait for it."""

    name = kind = "resource_down"
    events = (Event.RESOURCE_DOWN, Event.RESOURCE_UP, Event.GRID_SUBMITTED)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        resource = str((transition.detail or {}).get("resource", "unknown"))
        if transition.event != Event.RESOURCE_DOWN:
            self.resolve(workflow, "the resource is back", resource)
        elif job := workflow.jobs.get(transition.job or ""):
            self.fire(workflow, resource, job=job, permanent=False, evidence={"resource": resource})

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.alerts:
            self.leave(workflow, job.key, "its jobs left the queue")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        return AlertText(
            f"Grid resource {problem.evidence['resource']} is down, with"
            f" {plural(len(problem.jobs), 'job')} waiting for it",
            "The jobs stay idle until it answers. The GridmanagerLog says why it does not: an"
            " expired or missing host or CA certificate looks the same as an outage.",
        )
