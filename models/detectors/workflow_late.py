"""A workflow will take far longer than its earlier runs, or miss its deadline."""

from fnmatch import fnmatchcase
from typing import Any, Final, NamedTuple

from msgspec import Struct

from condorwatch.models.alerts.wording import MOST_EXAMPLES, AlertText, open_warning_ids
from condorwatch.models.context import EngineContext
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.delays import has_grown, severity_of, tolerated
from condorwatch.models.detectors.job_retrying import JobRetrying
from condorwatch.models.detectors.job_slow.detector import JobSlow
from condorwatch.models.detectors.workflow_stalled import BLOCKERS, WorkflowStalled
from condorwatch.models.forecast.averages import median
from condorwatch.models.forecast.counting import PROGRESS
from condorwatch.models.forecast.delay import TypeDelay, worst_delay
from condorwatch.models.forecast.forecaster import Forecaster
from condorwatch.models.forecast.good_runs import KEPT_RUNS
from condorwatch.models.forecast.history import EarlierRun
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import NEVER, Problem, Workflow
from condorwatch.text import duration

LEAST_RUNS: Final = 3  # fewer do not show what is usual
FAR: Final = 0.25  # the share of the usual time by which a run must be late
NEAR: Final = 0.1  # an open alert resolves only within this share, so that it does not flap
BEHIND: Final = 0.05  # the share of the usual time that it must have lost already
# A forecast costs as much as many events, so there are few for each run and each `min_delay`.
CHECKS_A_RUN, CHECKS_A_DELAY = 30, 3
LEAST_GAP_S: Final = 5  # between them, whatever the settings
CAUSES: Final = (*BLOCKERS, JobSlow.name, JobRetrying.name, WorkflowStalled.name)
ADVICE: Final = {
    "run": "Check whether its input, program or hosts have changed. condorwatch status shows what"
    " differs from the last good run.",
    "wait": "Check your priority (condor_userprio), and ask why they wait: condor_q"
    " -better-analyze",
    None: "condorwatch status shows what differs from the last good run. For a DAG, read the end"
    " of its dagman.out for slow scripts or throttles.",
}


class LateCheck(Struct):
    """When the run is next forecast."""

    due: float = 0.0


LATE_CHECK = Memory("LateCheck", LateCheck)


class Lateness(NamedTuple):
    """A run that will be late. Its times are seconds after the run began."""

    against: str  # `deadline` or `earlier_runs`
    allowed: float  # the deadline, or the usual time
    earliest: float
    expected: float


class WorkflowLate(Detector):
    """Compares the forecast with the deadline, and with the owner's earlier runs."""

    name = kind = "workflow_late"

    def __init__(self, context: EngineContext) -> None:
        super().__init__(context)
        self._forecaster = Forecaster(context.workflows, context.owners)
        self._deadlines = [limit for limit in self.settings.limits if limit.deadline]

    def on_run_began(self, workflow: Workflow) -> None:
        LATE_CHECK.forget(workflow)
        self.resolve(workflow, "another run began")

    def on_limits_changed(self, workflow: Workflow) -> None:
        LATE_CHECK.forget(workflow)

    def on_periodic_check(self, workflow: Workflow) -> None:
        check = LATE_CHECK.of(workflow)
        if workflow.now < check.due:
            return
        elapsed = workflow.now - workflow.started
        # Of runs that overlap with it, only the quick ones have ended, so they are no measure.
        runs = [
            run
            for run in self._forecaster.other_runs(workflow)
            if run.began + run.span <= workflow.started
        ]
        deadline = self._deadline(workflow)
        least_gap = max(LEAST_GAP_S, tolerated(self.settings) / CHECKS_A_DELAY)
        span = max(elapsed, runs[-1].span if runs else 0.0)
        check.due = workflow.now + max(span / CHECKS_A_RUN, least_gap)
        if deadline and elapsed <= deadline:
            check.due = min(check.due, workflow.started + deadline + 1)
        if deadline or (elapsed >= least_gap and len(runs) >= LEAST_RUNS):
            self._check(workflow, runs, deadline)
            self.schedule(workflow, check.due)  # periodic checks grow rare while jobs run long
        else:
            self.resolve(workflow, "it has no deadline or earlier runs now")

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        if not workflow.ended:
            self.on_periodic_check(workflow)

    def _deadline(self, workflow: Workflow) -> float | None:
        """A sub-DAG has one only from an entry that names it."""
        for limit in self._deadlines:
            names_it = limit.workflow != "*" or not workflow.facts.parent
            matches = fnmatchcase(workflow.facts.name, limit.workflow)
            if names_it and matches and fnmatchcase(workflow.owner, limit.owner):
                return limit.deadline
        return None

    def _check(self, workflow: Workflow, runs: list[EarlierRun], deadline: float | None) -> None:
        stages, problem = self._forecaster.stages(workflow), self.firing(workflow)
        alike = [run for run in runs if run.is_like(stages)]
        usual = median([run.span for run in alike]) if len(alike) >= LEAST_RUNS else None
        if not (deadline or usual):
            self.resolve(workflow, "its work differs from that of the earlier runs")
            return
        earliest = expected = workflow.now - workflow.started
        forecast = self._forecaster.forecast(workflow, workflow.now)
        if forecast and forecast.basis != "wait":
            earliest, expected = earliest + forecast.left.least, expected + forecast.left.expected
        is_far = usual and earliest > usual and expected > usual * (1 + self._far)
        if deadline and earliest > deadline:
            self._report(workflow, Lateness("deadline", deadline, earliest, expected), alike)
        elif usual and is_far and _is_behind(workflow, alike, usual):
            self._report(workflow, Lateness("earlier_runs", usual, earliest, expected), alike)
        elif problem:
            against_deadline = problem.evidence["against"] == "deadline"
            limit = deadline if against_deadline else usual and usual * (1 + NEAR * self._far / FAR)
            if not limit or expected <= limit:
                self.resolve(workflow, "it is on time again")

    @property
    def _far(self) -> float:
        return FAR / self.settings.sensitivity

    def _report(self, workflow: Workflow, late: Lateness, alike: list[EarlierRun]) -> None:
        problem = self.firing(workflow)
        same = problem if problem and problem.evidence["against"] == late.against else None
        reported = same.evidence if same else {}
        delay = worst_delay(PROGRESS.of(workflow), alike, workflow.now - workflow.started)
        causes = self._causes(workflow)
        if late.against == "earlier_runs":  # the time stays lost after the cause has been fixed
            causes = causes or reported.get("caused_by") or []
        warned = same and same.severity == "warning"
        tolerance = 0.0 if warned else self._tolerance(workflow, late, delay, len(alike))
        severity = severity_of(late.earliest - late.allowed, tolerance, causes)
        if (
            same
            and (same.severity, reported.get("caused_by")) == (severity, causes or None)
            and reported["allowed_seconds"] == round(late.allowed)
            and not has_grown(reported["earliest_seconds"], late.earliest)
        ):
            return
        evidence: dict[str, Any] = {
            "against": late.against,
            "allowed_seconds": round(late.allowed),
            "earliest_seconds": round(late.earliest),
            "expected_seconds": round(late.expected),
            "earlier_runs": len(alike),
            "type": delay and delay.type,
            "part": delay and delay.part,
            "type_seconds": delay and round(delay.seconds),
            "type_usual_seconds": round(delay.usual) if delay and alike else None,
            "caused_by": causes or None,
        }
        self.fire(workflow, severity=severity, evidence=evidence)

    def _causes(self, workflow: Workflow) -> list[str]:
        causes = open_warning_ids(workflow, *CAUSES)
        for _, inner in self._forecaster.running_sub_dags(workflow):
            causes += open_warning_ids(inner, self.name, *CAUSES)
        return causes[:MOST_EXAMPLES]

    def _tolerance(
        self, workflow: Workflow, late: Lateness, delay: TypeDelay | None, runs: int
    ) -> float:
        """How far the earliest finish must be past the allowed time for a warning."""
        if late.against == "deadline":
            has_passed = workflow.now - workflow.started > late.allowed
            return 0.0 if has_passed else tolerated(self.settings)
        min_delay = self.settings.min_delay
        if min_delay and (runs < KEPT_RUNS or late.allowed < min_delay):
            return NEVER  # someone is probably still trying the work out
        least = tolerated(self.settings, doubtful=delay is not None and delay.part == "wait")
        return max(least, min(self._far * late.allowed, tolerated(self.settings, doubtful=True)))

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        expected, earliest, allowed = (
            duration(evidence[f"{key}_seconds"]) for key in ("expected", "earliest", "allowed")
        )
        takes = f"about {expected} ({earliest} at best)"
        if expected == earliest:
            takes = f"{earliest} or more"
        against = f"its last {evidence['earlier_runs']} runs took about {allowed}"
        if evidence["against"] == "deadline":
            against = f"its deadline allows {allowed}"
        summary = f"The run will take {takes}, but {against}"
        if part := evidence.get("part"):
            usual = evidence.get("type_usual_seconds")
            summary += (
                f": jobs of type {evidence['type']} have {'run' if part == 'run' else 'waited'}"
                f" for up to {duration(evidence['type_seconds'])}"
                f"{'' if usual is None else f', against {duration(usual)} before'}"
            )
        if evidence.get("caused_by"):
            return AlertText(summary, "See the alerts that caused it.")
        return AlertText(summary, ADVICE[part])


def _is_behind(workflow: Workflow, runs: list[EarlierRun], usual: float) -> bool:
    """Whether its next success is overdue. A forecast alone can make too much of a few jobs."""
    done = PROGRESS.of(workflow).done
    due = median([run.time_at((done + 1) / run.jobs) for run in runs])
    return workflow.now - workflow.started > due + BEHIND * usual
