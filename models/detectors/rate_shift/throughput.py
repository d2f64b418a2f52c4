"""The rate at which jobs are submitted, start, succeed or are held has changed sharply."""

from typing import Final

from msgspec import Struct

from condorwatch.models.alerts.wording import AlertText, open_warning_ids
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.delays import severity_of, tolerated
from condorwatch.models.detectors.factory_paused import FactoryPaused
from condorwatch.models.detectors.job_bouncing.evictions import JobBouncing
from condorwatch.models.detectors.job_failed import JobFailed
from condorwatch.models.detectors.job_held import JobHeld
from condorwatch.models.detectors.job_slow.detector import JobSlow
from condorwatch.models.detectors.job_waiting.detector import JobWaiting
from condorwatch.models.detectors.resource_down import ResourceDown
from condorwatch.models.learners.rates import RateShift
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import NEVER, Problem, Workflow
from condorwatch.models.state.windows import (
    HOLDS,
    LONGEST_WINDOW_S,
    STARTS,
    STEP_S,
    SUBMITS,
    SUCCESSES,
)
from condorwatch.schema.transitions import Transition
from condorwatch.text import duration

COLUMNS: Final = {"held": HOLDS, "started": STARTS, "succeeded": SUCCESSES, "submitted": SUBMITS}
NOUNS: Final = dict(zip(COLUMNS, ("Holds", "Starts", "Successes", "Submissions"), strict=True))
LEAST_JOBS: Final = 10  # fewer have no rate
LATEST_S: Final = 30  # the end of a long period is checked by itself, to see a burst there
THRESHOLD: Final = 15  # a log-likelihood ratio, high because jobs come in bursts
# A fall is a fault, not the DAG's shape, when jobs wait while most of their slots are gone.
LEAST_WAITING: Final = 3
SLOTS_LEFT: Final = 0.4
STARVED_S: Final = 120
BLOCKERS: Final = (
    JobHeld.name,
    JobFailed.name,
    ResourceDown.name,
    JobBouncing.name,
    JobSlow.name,
    JobWaiting.name,
    FactoryPaused.name,
)


class ThroughputState(Struct):
    """The models of a workflow's rates, and the number of slots that it usually holds."""

    shifts: dict[str, RateShift] = {}
    until: float = 0.0
    usual_running: float = 0.0
    starved_since: float = 0.0
    held: float = 0.0  # for how long it has had its usual slots
    lost: float = 0.0  # the seconds of work that the missing slots have cost, once reported


RATES = Memory("Rates", ThroughputState)


class ThroughputShift(Detector):
    """Reports a sharp change of rate. It warns only if lost slots have cost much time."""

    name = kind = "rate_shift"

    def on_run_began(self, workflow: Workflow) -> None:
        RATES.forget(workflow)

    def on_periodic_check(self, workflow: Workflow) -> None:
        self._check(workflow, workflow.now // STEP_S * STEP_S)

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        self._check(workflow, (workflow.now // STEP_S + 1) * STEP_S)

    def _check(self, workflow: Workflow, until: float) -> None:
        if len(workflow.jobs) + workflow.done + workflow.failed < LEAST_JOBS:
            return
        rates = RATES.of(workflow)
        start = (
            rates.until or max(workflow.started, workflow.now - LONGEST_WINDOW_S) // STEP_S * STEP_S
        )
        if until <= start:
            return
        rates.until = until
        if workflow.counts.running > SLOTS_LEFT * rates.usual_running:
            rates.held += until - start
        if not rates.shifts:
            rates.shifts = {
                event: RateShift(THRESHOLD / self.settings.sensitivity) for event in COLUMNS
            }
        # A long stretch would dilute the burst at its end.
        for end in (until - LATEST_S, until) if until - start > 2 * LATEST_S else (until,):
            counts = workflow.windows.count(start, end)
            for event, shift in rates.shifts.items():
                shift.update(counts[COLUMNS[event]], end - start)
            start = end
        shifted = None
        for event, shift in rates.shifts.items():
            if shifted is None and shift.drift_detected and (event != "held" or shift.evidence > 0):
                shifted = event
        starved = self._starved(workflow, rates)
        if starved or shifted:
            self._fire(workflow, rates, "started" if starved else str(shifted), starved)
        elif workflow.problems:
            self.resolve(workflow, "the rate is steady")

    def _starved(self, workflow: Workflow, rates: ThroughputState) -> bool:
        counts, starts = workflow.counts, rates.shifts["started"]
        if starts.evidence >= 0 and not rates.lost:
            # Slots stand empty between two short jobs, so low counts say less than high ones.
            step = counts.running - rates.usual_running
            rates.usual_running += step / (2 if step > 0 else 6)
        wanted = min(rates.usual_running, counts.running + counts.idle)
        if rates.held < tolerated(self.settings):  # slots that it had so briefly were not usual
            return False
        # The model soon takes the lower rate as normal, but the slots are still missing.
        fallen = starts.evidence < 0 or rates.lost
        if not (fallen and counts.idle >= LEAST_WAITING and counts.running < SLOTS_LEFT * wanted):
            rates.starved_since = rates.lost = 0.0
            return False
        rates.starved_since = rates.starved_since or workflow.now
        lasted = workflow.now - rates.starved_since
        if rates.lost or (
            starts.drift_detected and lasted >= STARVED_S / self.settings.sensitivity
        ):
            rates.lost = lasted * (1 - counts.running / wanted)
        return rates.lost > 0

    def _fire(self, workflow: Workflow, rates: ThroughputState, event: str, starved: bool) -> None:
        shift = rates.shifts[event]
        direction = "up" if shift.evidence > 0 and not starved else "down"
        causes = (
            open_warning_ids(workflow, *BLOCKERS) if direction == "down" or event == "held" else []
        )
        tolerance = tolerated(self.settings, doubtful=True) if starved else NEVER
        severity = severity_of(rates.lost, tolerance, causes)
        problem = self.firing(workflow)
        reported = problem.evidence if problem else {}
        # An `info` is not updated, or its records would be most of the topic.
        same = (reported.get("direction"), reported.get("starved")) == (direction, starved)
        if problem and same and problem.severity == severity:
            return
        evidence = {
            "event": event,
            "direction": direction,
            "usual_per_minute": round(60 * shift.usual, 2),
            "per_minute": round(60 * shift.recent, 2),
            "seconds": round(shift.seconds),
            "starved": starved,
            "starved_seconds": round(workflow.now - rates.starved_since) if starved else None,
            "idle": workflow.counts.idle,
            "running": workflow.counts.running,
            "usual_running": round(rates.usual_running),
            "caused_by": causes or None,
        }
        self.fire(workflow, severity=severity, evidence=evidence)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        moved = "rose" if evidence["direction"] == "up" else "fell"
        usual, recent = evidence["usual_per_minute"], evidence["per_minute"]
        summary = (
            f"{NOUNS[evidence['event']]} {moved} from {_rounded(usual)} to {_rounded(recent)}"
            f" a minute over the last {duration(evidence['seconds'])}"
        )
        if evidence["starved"]:
            lasted = duration(evidence.get("starved_seconds") or evidence["seconds"])
            return AlertText(
                f"Starts have been down for {lasted} or more, with {evidence['idle']:,} jobs idle"
                f" and {evidence['running']:,} running instead of {evidence['usual_running']:,}",
                "The jobs have lost their slots. Check your priority (condor_userprio) and"
                " whether hosts have left, and ask why one of them waits: condor_q -better-analyze",
            )
        if evidence["caused_by"]:
            return AlertText(summary, "See the alerts that caused it.")
        if evidence["direction"] == "down" and evidence["idle"] >= LEAST_WAITING:
            return AlertText(
                summary, "Nothing yet. It becomes a warning if the jobs lose their slots for long."
            )
        return AlertText(
            summary, "Nothing, if a level of the workflow has just started or finished."
        )


def _rounded(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
