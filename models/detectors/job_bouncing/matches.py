"""`job_bouncing`, as the negotiator sees it: one job is given a slot in cycle after cycle."""

from typing import Final

from msgspec import Struct

from condorwatch.models.alerts.wording import AlertText, fetch_log_command, with_optional_command
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Event, JobFacts, Transition
from condorwatch.text import plural

SAME_CYCLE_S: Final = 2  # the NegotiatorLog and the MatchLog both have each match
LONGEST_GAP_S: Final = 900  # a job that stayed away for longer did run, and was preempted
LISTED_SLOTS: Final = 5  # keeps the summary short
MOST_JOBS: Final = 10_000  # bounds the memory


class MatchStreak(Struct, array_like=True):
    """One job's matches in consecutive negotiation cycles."""

    user: str
    last: float
    matches: int = 0
    slots: list[str] = []
    error: str | None = None
    raised: bool = False


class Rematches(Struct):
    """The jobs that the negotiator has matched recently."""

    streaks: dict[str, MatchStreak] = {}  # by job, the stalest first


REMATCHES = Memory("Rematches", Rematches)


class Rematched(Detector):
    """Reports jobs that are matched again and again, from the negotiator's logs alone."""

    name = "rematched"
    kind = "job_bouncing"
    events = (Event.MATCHED, Event.DAEMON_FAULT)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        if transition.job is None:
            return
        site = self.site_at(workflow)
        streaks = REMATCHES.of(site).streaks
        if transition.event == Event.MATCHED:
            self._matched(site, streaks, transition.job, transition)
        elif transition.diagnosis and (streak := streaks.get(transition.job)):
            streak.error = transition.diagnosis.line

    def _matched(
        self, site: Workflow, streaks: dict[str, MatchStreak], job: str, match: Transition
    ) -> None:
        user = str((match.detail or {}).get("user", ""))
        streak = streaks.get(job)
        if streak and streak.user != user and streak.raised:
            return  # the same id at another schedd
        if streak is None or streak.user != user or match.time > streak.last + LONGEST_GAP_S:
            streak = MatchStreak(user, match.time)
        elif match.time <= streak.last + SAME_CYCLE_S:
            return
        streaks.pop(job, None)
        streaks[job] = streak
        streak.last = match.time
        streak.matches += 1
        if match.slot and match.slot not in streak.slots and len(streak.slots) < LISTED_SLOTS:
            streak.slots.append(match.slot)
        if streak.matches == max(2, self.settings.bounce_limit) and not self._explained(job):
            streak.raised = True
            self.schedule(site, match.time + LONGEST_GAP_S, job)
        if streak.raised:
            self._fire(site, job, streak)
        while streaks:
            stalest = next(iter(streaks))
            if len(streaks) <= MOST_JOBS and streaks[stalest].last + LONGEST_GAP_S >= match.time:
                break
            del streaks[stalest]

    def _explained(self, job_id: str) -> bool:
        """Whether an event log shows what became of the matches, and so gives a better alert."""
        jobs = (workflow.jobs.get(job_id) for workflow in self.workflows.values())
        return any(job and (job.starts or job.alerts) for job in jobs)

    def _fire(self, site: Workflow, job: str, streak: MatchStreak) -> None:
        problem = self.firing(site, streak.user)
        known = problem.evidence if problem else {}
        slots = list(dict.fromkeys([*known.get("slots", ()), *streak.slots]))
        evidence = {
            "user": streak.user,
            "matches": max(streak.matches, known.get("matches", 0)),
            "slots": slots[:LISTED_SLOTS],
            "starter_error": streak.error or known.get("starter_error"),
        }
        self.fire(site, streak.user, job=Job(job, None, JobFacts(), site.now), evidence=evidence)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        streak = REMATCHES.of(workflow).streaks.get(key)
        if streak and streak.raised and workflow.now < streak.last + LONGEST_GAP_S:
            self.schedule(workflow, streak.last + LONGEST_GAP_S, key)
        else:
            self.leave(workflow, key, "the negotiator has stopped matching it")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence, count = problem.evidence, len(problem.jobs)
        summary = (
            f"{plural(count, 'job')} of {evidence['user']} got a slot in "
            f"{'up to ' * (count > 1)}{evidence['matches']} negotiation cycles, and came back "
            f"each time, from {', '.join(evidence['slots'])}"
        )
        if evidence["starter_error"]:
            summary += f": {evidence['starter_error']}"
        commands = dict.fromkeys(filter(None, map(fetch_log_command, evidence["slots"][:3])))
        advice = "The job looks idle, but fails as it starts. The slot's StarterLog says why"
        return with_optional_command(summary, advice, "; ".join(commands) or None)
