"""What is remembered of a job, so that its events in every log are attributed alike."""

from typing import Final

from msgspec import Struct

from condorwatch.producers.access.open import upwards
from condorwatch.producers.attribution.workflows import KnownWorkflow
from condorwatch.producers.submit.catalog import Description

_GENERATION: Final = 20_000  # jobs; as many as one round of the merge can read


class KnownJob(Struct, gc=False):
    """A job's workflow, node and submit description."""

    workflow: KnownWorkflow
    node: str | None = None
    description: Description | None = None
    submitted: float = 0
    dagman: bool = False  # it is the workflow's DAGMan
    ended: float = 0  # when a log first showed its end

    def note_submitted(self, time: float) -> None:
        self.submitted = time

    def note_ended(self, time: float) -> None:
        self.ended = self.ended or time

    def shrink(self, job: str | None) -> None:
        self.description = self.description and self.description.evaluated(job)


class QueuedJob(Struct, gc=False):
    """A job as its ad has it."""

    known: KnownJob
    uid: int
    submitted: float


class RecentJobs:
    """The jobs that began or ended lately, in any log. Runs from several pools may share ids."""

    def __init__(self) -> None:
        self._young: dict[object, KnownJob] = {}
        self._old: dict[object, KnownJob] = {}
        self._shared_ids = False

    def note(self, job: str, known: KnownJob) -> None:
        other = self._young.get(job)
        if other is not None and other.workflow is not known.workflow:
            self._shared_ids = True
            self._young[other.workflow.facts.path, job] = other
            self._young[known.workflow.facts.path, job] = known
        self._young[job] = known

    def find(self, job: str, directory: str = "") -> KnownJob | None:
        """The job of that id in the run nearest to `directory`."""
        if self._shared_ids and directory:
            for each in upwards(directory):
                if known := self._young.get((each, job)) or self._old.get((each, job)):
                    return known
        return self._young.get(job) or self._old.get(job)

    def age(self) -> None:
        """Forgets old jobs. Call it between rounds of the merge, when all logs are equally far."""
        if len(self._young) > _GENERATION:
            self._young, self._old = {}, self._young
