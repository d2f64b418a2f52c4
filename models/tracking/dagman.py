"""What DAGMan's own start, progress and exit mean for its workflow."""

from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from condorwatch.caches import drop_oldest
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import FAILED, HALTED, REMOVED, SUCCEEDED, Workflow
from condorwatch.models.tracking.clusters import cluster_number, note_cluster
from condorwatch.models.tracking.jobs import JobTracker
from condorwatch.models.tracking.node_outcomes import NodeOutcomes
from condorwatch.models.tracking.runs import RunTracker
from condorwatch.schema.transitions import Event, Role, Transition

SAME_EXIT_S: Final = 30  # dagman.out and DAGMan's own job log both report a start or an exit
REFUSAL_S: Final = 600  # a second DAGMan finds the lock file at once, or after parsing the DAG
MOST_OTHERS: Final = 100  # bounds the DAGMan jobs remembered for one DAG


class DagmanReports(Struct):
    """What the logs have said of a workflow's DAGMan jobs."""

    # Those that started beside this run's, and when. The time is 0 once one is known to be over.
    others: dict[str, float] = {}
    in_job_log: bool = False  # this run's is in an event log, which will show its end too
    all_done: bool = False  # by its last table of nodes
    exit_rank: int = 0  # of the best report of its exit


REPORTS = Memory("DagmanReports", DagmanReports)


class DagmanTracker:
    """Applies the events of DAGMan itself, which up to three logs report, in any order."""

    def __init__(self, runs: RunTracker, jobs: JobTracker, outcomes: NodeOutcomes) -> None:
        self._runs, self._jobs, self._outcomes = runs, jobs, outcomes
        self.handlers = {
            Event.WORKFLOW_QUEUED: self._started,
            Event.WORKFLOW_STARTED: self._started,
            Event.WORKFLOW_REFUSED: self._refused,
            Event.WORKFLOW_ENDED: self._ended,
            Event.PROGRESS: self._progress,
        }

    def _started(self, workflow: Workflow, event: Transition) -> None:
        job, reports = event.job, REPORTS.of(workflow)
        if workflow.managed and not workflow.ended:
            if job and workflow.dagman not in (None, job):
                _note_other(workflow, job, reports.others.get(job, workflow.now))
            workflow.dagman = workflow.dagman or job
            keep_own_cluster(workflow)
        elif not (job and job == workflow.dagman and _has_just_ended(workflow)):
            self._take_charge(workflow, job)
        if job == workflow.dagman and event.role != Role.DAGMAN:
            reports.in_job_log = True

    def _take_charge(self, workflow: Workflow, job: str | None) -> None:
        if workflow.ended:
            self._jobs.abandon(workflow)
        if workflow.dagman and workflow.dagman != job:
            _note_other(workflow, workflow.dagman, workflow.now if workflow.managed else 0.0)
        if workflow.ended or workflow.dagman:
            self._runs.begin(workflow, workflow.now)
        reports = REPORTS.of(workflow)
        reports.in_job_log, reports.all_done, reports.exit_rank = False, False, 0
        workflow.managed, workflow.dagman = True, job
        workflow.last_progress = workflow.now
        if job:
            reports.others.pop(job, None)
            note_cluster(workflow, job.partition(".")[0])
            keep_own_cluster(workflow)

    def _refused(self, workflow: Workflow, event: Transition) -> None:
        if event.job:
            _note_other(workflow, event.job, 0.0)
            if event.job == workflow.dagman:  # the start of the one that runs was not seen
                workflow.dagman = None

    def _progress(self, workflow: Workflow, event: Transition) -> None:
        reports = REPORTS.of(workflow)
        if started := reports.others.get(event.job or ""):
            # The lock file does not always stop a second DAGMan, but it then fails at once.
            if workflow.managed and reports.in_job_log and workflow.now - started < REFUSAL_S:
                return
            self._take_charge(workflow, event.job)  # the first has died unseen
        table = {name: n for name, n in (event.detail or {}).items() if isinstance(n, int)}
        done, counts = table.get("done", 0), workflow.counts
        if workflow.managed and not (
            workflow.total or counts.succeeded or counts.failed or counts.running
        ):
            counts.succeeded = done  # in a run's first table, these are done by its rescue file
        workflow.total = table.get("total", workflow.total)
        workflow.done = max(workflow.done, done)
        workflow.scripts = table.get("pre", 0) + table.get("post", 0)
        workflow.last_progress = workflow.now
        reports.all_done = 0 < workflow.total <= done

    def _ended(self, workflow: Workflow, event: Transition) -> None:
        reports, rank = REPORTS.of(workflow), _rank(workflow, event)
        if _is_of_another_dagman(workflow, event):
            return
        if not _repeats_exit(workflow, event):
            workflow.ended, workflow.run_over = 0.0, False  # if it had ended, that was premature
        elif rank <= reports.exit_rank:
            return
        reports.others.pop(event.job or "", None)
        workflow.managed, reports.exit_rank = False, rank
        workflow.dagman = event.job or workflow.dagman
        outcome = _outcome(workflow, event)
        if event.exit_code != 0:  # else a POST script's success may still follow, in another log
            self._outcomes.stop_waiting(workflow)
        # After a FINAL node that succeeds, DAGMan exits 0 whatever has failed.
        if outcome == SUCCEEDED and (reports.all_done or "aborted_by" in (event.detail or {})):
            self._outcomes.accept_failures(workflow)
        elif outcome == REMOVED or removed_by_policy(workflow, event):
            self._outcomes.dagman_removed(workflow, event)
        self._runs.end(workflow, outcome, event)


def keep_own_cluster(workflow: Workflow) -> None:
    """A shipper names the newest DAGMan, but commands must go to the one that runs the DAG."""
    if workflow.managed and workflow.dagman:
        number = cluster_number(workflow.dagman.partition(".")[0])
        if number is not None and number != workflow.facts.cluster:
            workflow.facts = replace(workflow.facts, cluster=number)


def removed_by_policy(workflow: Workflow, end: Transition) -> bool:
    """A sub-DAG is also removed with its parent, which reports a policy as its node's failure."""
    return bool(end.diagnosis and end.diagnosis.cause == "policy" and not workflow.facts.parent)


def _outcome(workflow: Workflow, end: Transition) -> str:
    if end.detail and end.detail.get("halted"):
        return HALTED
    if removed_by_policy(workflow, end):
        return FAILED
    if end.diagnosis and end.diagnosis.cause in ("user", "policy"):
        return REMOVED
    return SUCCEEDED if end.exit_code == 0 else FAILED


def _rank(workflow: Workflow, end: Transition) -> int:
    """How much a report of the exit knows. Only DAGMan's job log says who removed it."""
    if removed_by_policy(workflow, end):
        return 5
    return 1 + 2 * bool(end.reason or end.signal or end.detail) + (end.role == Role.DAGMAN)


def _repeats_exit(workflow: Workflow, end: Transition) -> bool:
    if end.job and workflow.dagman:
        return bool(workflow.ended) and end.job == workflow.dagman
    return _has_just_ended(workflow)


def _has_just_ended(workflow: Workflow) -> bool:
    return bool(workflow.ended) and workflow.now - workflow.ended < SAME_EXIT_S


def _note_other(workflow: Workflow, job: str, started: float) -> None:
    others = REPORTS.of(workflow).others
    others[job] = started
    drop_oldest(others, MOST_OTHERS)


def _is_of_another_dagman(workflow: Workflow, end: Transition) -> bool:
    """A 0.1.0 shipper, or DAGMan's job log alone, shows a refusal only as a quick failure."""
    started = REPORTS.of(workflow).others.get(end.job or "")
    if started is None:
        return False
    if started and end.exit_code != 0 and workflow.now - started < REFUSAL_S and workflow.managed:
        _note_other(workflow, str(end.job), 0.0)
        return True
    return not started
