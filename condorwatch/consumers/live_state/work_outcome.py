"""Decides for `wait` whether some work is over, and how it went."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from condorwatch.consumers.live_state.snapshot import View
from condorwatch.models.tracking.runs import PAUSE_S
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import as_path

ONE_CLUSTER_S: Final = 30  # a script that waits for its first cluster submits the next at once
FRONT_END_S: Final = 90  # most front ends look at the queue once a minute
PAUSE_MARGIN: Final = 2  # the next pause may be this many times the longest so far
DAGMAN_STEP_S: Final = 15  # DAGMan reads its log, and submits what is ready, every 5 s
# Snakemake, Nextflow, Cromwell, Parsl and law leave these, and can pause for minutes.
FRONT_END_DIRECTORIES: Final = (".snakemake", ".nextflow", "cromwell-executions", "runinfo", ".law")

Outcome = Literal["running", "pausing", "succeeded", "failed", "blocked"]


@dataclass(slots=True)
class Activity:
    """What one workflow's transitions show of its pace, which its status does not."""

    last: float = 0.0
    last_end: float = 0.0
    cluster: str = ""  # the newest
    submitted: float = 0.0  # when that one was
    submitted_before: float = 0.0  # when the one before it was
    longest_pause: float = 0.0  # from the end of a job to the next cluster
    runs_scripts: bool = False

    def note(self, event: Transition) -> None:
        if event.event in (Event.SUCCEEDED, Event.FAILED):
            self.last_end = event.time
        elif event.event == Event.SUBMITTED:
            self._note_cluster((event.job or "").partition(".")[0], event.time)
        elif event.event == Event.PROGRESS and event.detail:
            self.runs_scripts = bool(event.detail.get("pre") or event.detail.get("post"))
        if event.event not in (Event.WORKFLOW, Event.OBSERVED):
            self.last = max(self.last, event.time)

    def _note_cluster(self, cluster: str, time: float) -> None:
        if cluster == self.cluster:
            return
        if self.last_end >= self.submitted and time - self.last_end <= PAUSE_S:
            self.longest_pause = max(self.longest_pause, time - self.last_end)
        self.cluster, self.submitted, self.submitted_before = cluster, time, self.submitted


class OutcomeJudge:
    """Follows the transitions, and judges a workflow by them, its status and its alerts."""

    def __init__(self, settle: float | None) -> None:
        """`settle` overrules the time that plain jobs are given for more to be submitted."""
        self.now = 0.0  # every log has been read up to this time
        self._settle = settle
        self._activity: dict[str, Activity] = defaultdict(Activity)
        self._dags: set[str] = set()
        self._behind: tuple[str, ...] = ()

    def note(self, transitions: Iterable[Transition]) -> None:
        for event in transitions:
            if event.event == Event.TICK:
                self.now, self._behind = event.time, event.behind
            elif event.workflow:
                self._activity[event.workflow].note(event)
                if event.about and event.about.dag:
                    self._dags.add(event.workflow)

    def outcome(self, family: Sequence[WorkflowStatus], view: View) -> Outcome:
        """`family` is a workflow, and then its sub-DAGs."""
        workflow = family[0]
        if any(each.id in self._behind for each in family):
            return "running"
        if workflow.state == "running":
            return "blocked" if self._is_blocked(family, view) else "running"
        if self.now < self.settled_at(workflow):
            return "pausing"
        return "succeeded" if self._went_well(workflow) else "failed"

    def settled_at(self, workflow: WorkflowStatus) -> float:
        """When no more is expected of a workflow that has ended."""
        return workflow.time.timestamp() + self._patience(workflow)

    def _patience(self, workflow: WorkflowStatus) -> float:
        if workflow.id in self._dags:
            return 0
        if self._settle is not None:
            return self._settle
        directory, activity = as_path(workflow.path), self._activity[workflow.id]
        if any(os.path.isdir(os.path.join(directory, name)) for name in FRONT_END_DIRECTORIES):
            return PAUSE_S
        if activity.submitted_before >= workflow.started.timestamp():
            return min(PAUSE_S, max(FRONT_END_S, PAUSE_MARGIN * activity.longest_pause))
        return ONE_CLUSTER_S if self._went_well(workflow) else 0

    def _went_well(self, workflow: WorkflowStatus) -> bool:
        """A plain job that was removed has not done its work, whatever the others did."""
        is_whole = workflow.id in self._dags or not workflow.counts.removed
        return workflow.state == "succeeded" and is_whole

    def _is_blocked(self, family: Sequence[WorkflowStatus], view: View) -> bool:
        """Whether something needs a person, and nothing else is left that could run."""
        live = [each for each in family if each.state == "running"]
        activity = [self._activity[each.id] for each in live]
        sub_dagmans = len(live) - 1  # each is a running job of its parent
        if sum(each.counts.running for each in live) > sub_dagmans:
            return False
        quiet = self.now - max(self._activity[each.id].last for each in family)
        if any(each.runs_scripts for each in activity) or (
            quiet < (DAGMAN_STEP_S if family[0].id in self._dags else 0)
        ):
            return False
        alerts = [
            view.alerts[each.id]
            for workflow in live
            for each in workflow.alerts
            if each.id in view.alerts
        ]
        stuck = [alert for alert in alerts if _needs_a_person(alert)]
        if not stuck or any(alert.kind == "job_held" and alert not in stuck for alert in alerts):
            return False
        unmatchable = sum(alert.count for alert in stuck if alert.kind == "job_waiting")
        return sum(each.counts.idle for each in live) <= unmatchable


def _needs_a_person(alert: Alert) -> bool:
    """A hold is only `info` if a user made it, or if the job's own policy will release it."""
    serious, evidence = alert.severity != "info", alert.evidence
    match alert.kind:
        case "job_held" | "factory_paused":
            return serious or alert.cause == "user"
        case "job_waiting":
            never = evidence.get("basis") in ("unmatchable", "no_slot")
            return serious and never and not evidence.get("pool_grows")
        case "workflow_stalled":
            return serious and evidence.get("finding") == "nothing_queued"
    return False
