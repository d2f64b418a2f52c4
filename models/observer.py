"""A way to see more than the alerts, for `jobs` and `explain`."""

from collections.abc import Callable

from condorwatch.models.state.structs import Job, Workflow
from condorwatch.schema.alerts import JobRef
from condorwatch.schema.status import WorkflowStatus


class Observer:
    """Receives jobs as the engine handles them. It must not change the engine's state."""

    def job_left(self, workflow: Workflow, job: Job) -> None:
        """The job ended, or the source closed while it was live.

        Its POST script and its loss come later, and then change the same object.
        """

    def job_joined(self, alert_id: str, workflow_id: str, job: JobRef) -> None:
        """The job now counts towards the alert."""

    def run_ended(self, status: Callable[[], WorkflowStatus]) -> None:
        """A run is over. Call `status` at once if it is wanted, since a new run may follow."""
