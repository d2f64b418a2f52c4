"""Finds the jobs outside a DAG whose work is still not done."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cache
from typing import Final, NamedTuple

from condorwatch.models.observer import Observer
from condorwatch.models.state.structs import FAILED, LOST, REMOVED, SUCCEEDED, Job, Workflow
from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.submit.front_ends import tool_job
from condorwatch.producers.submit.submit_file import SubmitFile
from condorwatch.producers.submit.submit_folder import SubmitFolder

# A job that exited 0 has failed all the same if it was in an alert of one of these kinds.
_FAILURE_KINDS: Final = frozenset({"job_failed", "output_missing"})

LogFiles = Mapping[str, tuple[str, int]]  # the path and owner of each log, by its id


class JobsByWorkflow(Observer):
    """Keeps every workflow, even one that the engine forgets, and the jobs of the plain ones."""

    def __init__(self) -> None:
        self.workflows: dict[str, Workflow] = {}
        self.jobs: dict[str, dict[tuple[str, float], Job]] = defaultdict(dict)

    def job_left(self, workflow: Workflow, job: Job) -> None:
        self.workflows[workflow.id] = workflow
        if job.id and not workflow.facts.dag:
            self.jobs[workflow.id][job.id, job.submitted] = job


class TracedJob(NamedTuple):
    """A job, with what queued it."""

    job: Job
    log: str
    submit: SubmitFile | None = None  # None if it is lost, or a front end's
    given: tuple[tuple[str, str], ...] = ()  # the macros from the command line that its log shows
    process: str = ""  # its original number
    task: str | None = None  # a front end's name for it, which may be empty

    @property
    def origin(self) -> Hashable:
        """Equal for the jobs of one submit file and of the files that rerun them."""
        submit = self.submit
        return submit and (submit.run_folder.folder, submit.original_name, self.given)

    @property
    def work(self) -> Hashable:
        """Equal for the jobs that may do the same work."""
        return (self.origin, self.process) if self.submit else self.job.facts.work or self.job.id

    def redoes(self, failed: "TracedJob") -> bool:
        """For jobs of equal `work`. Without a digest, the command line may have changed it."""
        job, submit = self.job, self.submit
        is_same = bool(job.facts.work or (submit and submit.name != submit.original_name))
        return is_same and failed.job.cluster != job.cluster and failed.job.ended <= job.submitted


class Failures(NamedTuple):
    """The failed jobs of one cluster."""

    jobs: list[TracedJob]
    logged: int  # all the jobs of the cluster that the logs show
    is_newest: bool  # its submit file has not been submitted since
    is_recent: bool  # that, or it belongs to the workflow's latest run


class JobTracer:
    """Finds each job's submit file, as the shipper does."""

    def __init__(self, logs: LogFiles) -> None:
        self._logs = logs
        self._catalog = Catalog()
        self._folder = cache(SubmitFolder)

    def trace(self, job: Job) -> TracedJob:
        if job.log not in self._logs:
            return TracedJob(job, "")
        log, uid = self._logs[job.log]
        if tool := tool_job(log, job.id, "", lambda path: self._folder(path, uid)):
            return TracedJob(job, log, task=tool.work)
        cluster = self._catalog.cluster_of(log, uid, job.id)
        if cluster.template.lost:
            return TracedJob(job, log)
        submit, variables = cluster.template.submit, cluster.variables(job.id)
        own = {"cluster", "process", job_types.STEM, *submit.item(variables)[1]}
        given = tuple(pair for pair in variables.items() if pair[0] not in own)
        return TracedJob(job, log, submit, given, variables.get("process", ""))


def failures(workflow: Workflow, jobs: Iterable[Job], tracer: JobTracer) -> Iterator[Failures]:
    """Those that no later job has redone, by cluster."""
    ordered = sorted(jobs, key=lambda job: job.submitted or job.since)
    if not any(map(_has_failed, ordered)):
        return
    traced = list(map(tracer.trace, ordered))
    sizes = Counter(job.cluster for job in ordered)
    newest = {_file_of(each): each.job.cluster for each in traced if each.submit}
    clusters: dict[str, list[TracedJob]] = defaultdict(list)
    for each in _not_redone(traced):
        clusters[each.job.cluster].append(each)
    for cluster, failed in clusters.items():
        is_newest = newest.get(_file_of(failed[0])) == cluster
        is_recent = is_newest or any(each.job.since >= workflow.started for each in failed)
        failed.sort(key=lambda each: int(each.job.id.partition(".")[2] or 0))
        yield Failures(failed, sizes[cluster], is_newest, is_recent)


def _file_of(each: TracedJob) -> Hashable:
    return each.submit and (each.origin, each.submit.name)


def _has_failed(job: Job) -> bool:
    if job.state == SUCCEEDED:
        return not _FAILURE_KINDS.isdisjoint(job.alerts)
    return job.state in (FAILED, REMOVED, LOST)


def _not_redone(traced: list[TracedJob]) -> Iterator[TracedJob]:
    """Each job takes over one failure of the same work, if that ended before it was submitted."""
    waiting: dict[Hashable, deque[TracedJob]] = defaultdict(deque)
    for each in traced:
        alike = waiting[each.work]
        if alike and each.redoes(alike[0]):
            alike.popleft()
        if _has_failed(each.job):
            alike.append(each)
    for alike in waiting.values():
        yield from alike
