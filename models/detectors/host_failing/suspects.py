"""The failures in a row of each host and site, and whether they are more than chance."""

from math import log
from typing import Final

from msgspec import Struct

from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job

LEAST_JOBS: Final = 5  # fewer failures in a row happen by chance
LEAST_SUCCESSES_ELSEWHERE: Final = 3  # these show that the jobs can succeed
# A job that cannot start on one host and then starts on another is evidence enough for fewer.
LEAST_UNSTARTED: Final = 3
LEAST_STARTED_ELSEWHERE: Final = 2
EVIDENCE_NEEDED: Final = -log(1e-4)  # against the host being like the others
MOST_TYPES: Final = 100  # remembered for a host; the oldest makes room
SITE_PREFIX: Final = "site "  # of a site's key, as no host's name has a space


class TypeOutcomes(Struct, array_like=True):
    """The outcomes of one owner's job type on all hosts."""

    succeeded: int = 0
    failed: int = 0
    hosts: int = 0  # how many suspects are compared with it


class FailureStreak(Struct):
    """One type's failures on a host since its last success there, and the totals before."""

    failed: int
    succeeded_before: int
    failed_before: int


class SuspectHost(Struct):
    """A host, or a site of hosts, whose latest jobs have failed."""

    last: float
    streaks: dict[str, FailureStreak] = {}
    jobs: dict[str, Job] = {}  # by node, so that one node's retries count once
    owners: list[str] = []
    line: str | None = None
    cause: str | None = None
    check: float = 0.0
    only_restarts: bool = False  # each job went back to the queue, so none is lost
    site: str | None = None  # that of a glidein, or the site's own name
    hosts: dict[str, int] = {}  # of a site: the failures on each
    # Jobs that could not start there since one last did, and whether each then started elsewhere.
    unstarted: dict[str, bool] = {}
    first: float = 0.0  # when the first of its failures was

    def refuses_jobs(self) -> bool:
        elsewhere = sum(self.unstarted.values())
        return len(self.unstarted) >= LEAST_UNSTARTED and elsewhere >= LEAST_STARTED_ELSEWHERE

    def is_spread(self) -> bool:
        """Whether no one host explains a site's failures. It takes at least three hosts."""
        return not self.hosts or 2 * max(self.hosts.values()) < sum(self.hosts.values())


class SuspectHosts(Struct):
    """The suspect hosts and sites, and the totals that they are compared with."""

    hosts: dict[str, SuspectHost] = {}
    tallies: dict[str, TypeOutcomes] = {}  # by owner and type, on all hosts

    def add_failure(self, kind: str, suspects: list[SuspectHost]) -> None:
        """Counts one failure, against its host and its site."""
        totals = self.tallies.setdefault(kind, TypeOutcomes())
        for suspect in suspects:
            if kind not in suspect.streaks:
                suspect.streaks[kind] = FailureStreak(0, totals.succeeded, totals.failed)
                totals.hosts += 1
                if len(suspect.streaks) > MOST_TYPES:
                    self._forget_streak(suspect, next(iter(suspect.streaks)))
            suspect.streaks[kind].failed += 1
        totals.failed += 1

    def forget(self, key: str) -> None:
        suspect = self.hosts.pop(key)
        for kind in list(suspect.streaks):
            self._forget_streak(suspect, kind)

    def _forget_streak(self, suspect: SuspectHost, kind: str) -> None:
        del suspect.streaks[kind]
        self.tallies[kind].hosts -= 1
        if not self.tallies[kind].hosts:
            del self.tallies[kind]

    def compare(self, suspect: SuspectHost) -> list[tuple[int, int, int]]:
        """For each type: its failures here, and its successes and failures elsewhere."""
        return [
            (
                streak.failed,
                self.tallies[kind].succeeded - streak.succeeded_before,
                self.tallies[kind].failed - streak.failed_before - streak.failed,
            )
            for kind, streak in suspect.streaks.items()
        ]

    def is_failing(self, suspect: SuspectHost, sensitivity: float) -> bool:
        if suspect.refuses_jobs():
            return True
        return len(suspect.jobs) >= LEAST_JOBS and self._is_black_hole(suspect, sensitivity)

    def _is_black_hole(self, suspect: SuspectHost, sensitivity: float) -> bool:
        by_kind = zip(suspect.streaks, self.compare(suspect), strict=True)
        if not (counts := {kind: each for kind, each in by_kind if each[1]}):
            return False
        here, good, bad = map(sum, zip(*counts.values(), strict=True))
        if good < LEAST_SUCCESSES_ELSEWHERE or not suspect.is_spread():
            return False
        # A node's retries count once, and jobs that succeed nowhere not at all.
        types = {kind.partition("/")[2] for kind in counts}
        compared = sum(job.facts.type in types for job in suspect.jobs.values())
        # A streak is no surprise if such jobs failed often before it began.
        earlier_good = sum(streak.succeeded_before for streak in suspect.streaks.values())
        earlier_bad = sum(streak.failed_before for streak in suspect.streaks.values())
        share = max(_share(good, bad), _share(good + earlier_good, bad + earlier_bad))
        if -min(here, compared) * log(share) < EVIDENCE_NEEDED / sensitivity:
            return False
        # Elsewhere most must succeed, leaving aside one other host or site that is just as bad.
        others = (
            each
            for each in self.hosts.values()
            if each is not suspect and bool(each.hosts) == bool(suspect.hosts)
        )
        streaks = (
            sum(streak.failed for kind, streak in other.streaks.items() if kind in suspect.streaks)
            for other in others
        )
        worst = max((streak for streak in streaks if 2 * streak >= here), default=0)
        return good >= 2 * (bad - worst)


SUSPECTS = Memory("Suspects", SuspectHosts)


def _share(good: int, bad: int) -> float:
    return (bad + 0.5) / (good + bad + 1)
