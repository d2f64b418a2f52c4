"""One execute host fails jobs that succeed elsewhere."""

from math import log
from shlex import quote
from typing import Final

from msgspec import Struct

from condorwatch.caches import drop_oldest
from condorwatch.models.alerts.causes import diagnosis_of
from condorwatch.models.alerts.lifecycle import Quota
from condorwatch.models.alerts.sharing import open_problem
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import FAILED, HELD, SUCCEEDED, Job, Problem, Workflow
from condorwatch.schema.transitions import Transition
from condorwatch.text import plural

LEAST_JOBS: Final = 5  # fewer failures in a row happen by chance
LEAST_SUCCESSES_ELSEWHERE: Final = 3  # these show that the jobs can succeed
EVIDENCE_NEEDED: Final = -log(1e-4)  # against the host being like the others
CHECK_S: Final = 5  # lets the results of other hosts arrive first
FORGET_S: Final = 2 * 3600  # a host with no failure for this long was fixed or drained
MOST_JOBS: Final = 200  # remembered for a host; the oldest makes room
MOST_TYPES: Final = 100  # remembered for a host, likewise
LISTED_OWNERS: Final = 20  # keeps the evidence short
# Causes that say nothing about the host.
THE_JOBS_OWN: Final = ("out_of_memory", "time_limit", "user", "script", "submit")


class TypeTotals(Struct, array_like=True):
    """The outcomes of one owner's job type on all hosts."""

    succeeded: int = 0
    failed: int = 0
    hosts: int = 0  # how many suspect hosts are compared with it


class FailureStreak(Struct):
    """One type's failures on a host since its last success there, and the totals before."""

    failed: int
    succeeded_before: int
    failed_before: int


class SuspectHost(Struct):
    """A host whose latest jobs have failed."""

    last: float
    streaks: dict[str, FailureStreak] = {}
    jobs: dict[str, Job] = {}  # by node, so that one node's retries count once
    owners: list[str] = []
    line: str | None = None
    cause: str | None = None
    check: float = 0.0


class SuspectHosts(Struct):
    """The site's suspect hosts, and the totals that they are compared with."""

    hosts: dict[str, SuspectHost] = {}
    tallies: dict[str, TypeTotals] = {}  # by owner and type, on all hosts


SUSPECTS = Memory("Suspects", SuspectHosts)


def open_alert_for(site: Workflow, host: str) -> Problem | None:
    return open_problem(site, BlackHole.name, host)


def _forget_streak(suspects: SuspectHosts, suspect: SuspectHost, kind: str) -> None:
    del suspect.streaks[kind]
    suspects.tallies[kind].hosts -= 1
    if not suspects.tallies[kind].hosts:
        del suspects.tallies[kind]


def _share(good: int, bad: int) -> float:
    return (bad + 0.5) / (good + bad + 1)


class BlackHole(Detector):
    """Compares a host with the others over the same period, so a broken job blames no host."""

    name = "black_hole"
    kind = "host_failing"

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.state == SUCCEEDED:
            if SUSPECTS.key in self.site_at(workflow).memory and job.host:
                self._succeeded(workflow, job, job.host)
        elif job.state == FAILED:
            self._failed(workflow, job, transition)

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        blamed = transition.diagnosis and job.state != HELD and transition.reason
        if blamed and (transition.reason or "").startswith("Error from"):
            self._failed(workflow, job, transition)

    def _succeeded(self, workflow: Workflow, job: Job, host: str) -> None:
        suspects = SUSPECTS.of(self.site_at(workflow))
        kind = f"{workflow.owner}/{job.facts.type}"
        if totals := suspects.tallies.get(kind):
            totals.succeeded += 1
            suspect = suspects.hosts.get(host)
            if suspect and kind in suspect.streaks:
                self._clear(self.site_at(workflow), host, "jobs succeed there again")

    def _failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        diagnosis = diagnosis_of(transition)
        if job.host is None or diagnosis.cause in THE_JOBS_OWN or job.facts.subdag is not None:
            return
        site = self.site_at(workflow)
        suspects = SUSPECTS.of(site)
        kind = f"{workflow.owner}/{job.facts.type}"
        totals = suspects.tallies.setdefault(kind, TypeTotals())
        suspect = suspects.hosts.setdefault(job.host, SuspectHost(site.now))
        if kind not in suspect.streaks:
            suspect.streaks[kind] = FailureStreak(0, totals.succeeded, totals.failed)
            totals.hosts += 1
            if len(suspect.streaks) > MOST_TYPES:
                _forget_streak(suspects, suspect, next(iter(suspect.streaks)))
        suspect.streaks[kind].failed += 1
        totals.failed += 1
        suspect.last, suspect.cause = site.now, diagnosis.cause
        suspect.line = diagnosis.line or suspect.line
        if workflow.owner not in suspect.owners:
            suspect.owners.append(workflow.owner)
        if self.firing(site, job.host):
            self._fire(site, job.host, suspect, job)
        else:
            suspect.jobs[f"{workflow.id}/{job.node or job.id}"] = job
            drop_oldest(suspect.jobs, MOST_JOBS)
        self._check_at(
            site, job.host, suspect, CHECK_S if len(suspect.jobs) >= LEAST_JOBS else FORGET_S
        )

    def _check_at(self, site: Workflow, host: str, suspect: SuspectHost, wait: float) -> None:
        if not suspect.check or site.now + wait < suspect.check:
            suspect.check = site.now + wait
            self.schedule(site, suspect.check, host)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        suspect = SUSPECTS.of(workflow).hosts.get(key)
        if suspect is None or suspect.check != workflow.now:
            return
        suspect.check = 0.0
        quiet = workflow.now - suspect.last
        if quiet >= FORGET_S:
            self._clear(workflow, key, "no job has failed there lately")
            return
        if len(suspect.jobs) >= LEAST_JOBS and self._is_black_hole(workflow, suspect):
            for job in suspect.jobs.values():
                self._fire(workflow, key, suspect, job)
            suspect.jobs = {}
        pending = len(suspect.jobs) >= LEAST_JOBS
        self._check_at(
            workflow, key, suspect, max(CHECK_S, quiet // 4 if pending else FORGET_S - quiet)
        )

    def _elsewhere(self, site: Workflow, suspect: SuspectHost) -> list[tuple[int, int, int]]:
        """For each type: its failures here, and its successes and failures elsewhere."""
        tallies = SUSPECTS.of(site).tallies
        return [
            (
                streak.failed,
                tallies[kind].succeeded - streak.succeeded_before,
                tallies[kind].failed - streak.failed_before - streak.failed,
            )
            for kind, streak in suspect.streaks.items()
        ]

    def _is_black_hole(self, site: Workflow, suspect: SuspectHost) -> bool:
        by_kind = zip(suspect.streaks, self._elsewhere(site, suspect), strict=True)
        counts = {kind: each for kind, each in by_kind if each[1]}
        here, good, bad = (sum(each[column] for each in counts.values()) for column in range(3))
        if good < LEAST_SUCCESSES_ELSEWHERE:
            return False
        # A node's retries count once, and jobs that succeed nowhere not at all.
        types = {kind.partition("/")[2] for kind in counts}
        compared = sum(job.facts.type in types for job in suspect.jobs.values())
        # A streak is no surprise if such jobs failed often before it began.
        earlier_good = sum(streak.succeeded_before for streak in suspect.streaks.values())
        earlier_bad = sum(streak.failed_before for streak in suspect.streaks.values())
        share = max(_share(good, bad), _share(good + earlier_good, bad + earlier_bad))
        surprise = -min(here, compared) * log(share)
        if surprise < EVIDENCE_NEEDED / self.settings.sensitivity:
            return False
        # Elsewhere most must succeed, leaving aside one other host that is just as bad.
        others = (each for each in SUSPECTS.of(site).hosts.values() if each is not suspect)
        streaks = (
            sum(streak.failed for kind, streak in other.streaks.items() if kind in suspect.streaks)
            for other in others
        )
        worst = max((streak for streak in streaks if 2 * streak >= here), default=0)
        return good >= 2 * (bad - worst)

    def _fire(self, site: Workflow, host: str, suspect: SuspectHost, job: Job) -> None:
        here, good, bad = map(sum, zip(*self._elsewhere(site, suspect), strict=True))
        evidence = {
            "failed_here": here,
            "succeeded_elsewhere": good,
            "failed_elsewhere": bad,
            "owners": suspect.owners[:LISTED_OWNERS],
            "line": suspect.line,
        }
        self.fire(
            site,
            host,
            job=job,
            severity="critical",
            cause=suspect.cause,
            host=host,
            evidence=evidence,
            quota=Quota(suspect.owners[0]),
        )

    def _clear(self, site: Workflow, host: str, why: str) -> None:
        suspects = SUSPECTS.of(site)
        suspect = suspects.hosts.pop(host)
        for kind in list(suspect.streaks):
            _forget_streak(suspects, suspect, kind)
        self.resolve(site, why, host)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        elsewhere = evidence["succeeded_elsewhere"] + evidence["failed_elsewhere"]
        return AlertText(
            f"{problem.host} has failed {plural(evidence['failed_here'], 'job')} in a row, while"
            f" {evidence['succeeded_elsewhere']:,} of {elsewhere:,} like them succeeded elsewhere",
            "Users can exclude it by Machine in their requirements. Its administrator should read"
            " its StarterLogs and drain it",
            f"condor_off -peaceful -startd -name {quote(str(problem.host))}",
        )
