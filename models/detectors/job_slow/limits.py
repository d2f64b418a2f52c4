"""Run time limits, from the same work in earlier runs, a job's peers, or its type's history."""

from collections.abc import Collection
from typing import Final

from msgspec import Struct, field

from condorwatch.models.learners.repeats import Repeats
from condorwatch.models.learners.run_time import RunTime
from condorwatch.models.learners.statistics import MovingMean
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import NEVER

ENOUGH_JOBS: Final = 4  # fewer give no usable quantiles
SETTLED_JOBS: Final = 32  # with this many, further jobs hardly move the limit
SETTLED_MARGIN: Final = 1.2  # unless the running jobs raise it by more than this
SHORTEST_LIMIT_S: Final = 33  # below this, starting up and transfers outweigh the work
REPEATABLE: Final = 1.6  # earlier runs foretell a time if their errors' deciles are this close
UNTRIED_RATIO: Final = 4  # times the earlier run, until we know how well those foretell
OWN_MARGIN: Final = 1.5  # what took this long before is never too slow
WHOLE_RUN_MARGIN: Final = 2  # for a run that is slower throughout
OTHER_INPUT_MARGIN: Final = 3  # for a history from other work
OTHER_INPUT_S: Final = 300  # the least limit from such a history
# When many run long together, it is more likely their input than a fault, but not for ever.
CROWD: Final = 5
CROWD_MARGIN: Final = 10  # times the usual limit, after which even a crowd is slow
CROWD_S: Final = 1800
BUSY_SHARE: Final = 0.05  # of a CPU; below it, CPU time says nothing about the work
AS_BUSY: Final = 0.7  # a slow job with this much of the usual CPU share had more work
PATIENCE_S: Final = 3 * 86400  # then slowness that nothing explains is the new normal
CALM_JOBS: Final = 20  # in a row end a spell of slowness
ROUND_GAP_S: Final = 60  # a job submitted this long after all others ended begins a new round
TRIAL_ROUNDS: Final = 2  # people try their work once or twice
BY_HAND_JOBS: Final = 3  # in a round, at most, of work that someone starts by hand
TRIAL_JOBS: Final = 10  # and with few jobs, or fewer than they then submit


class RunningJob(Struct, array_like=True, gc=False):
    """A running job. Its zeros are ints, which all jobs share; a million floats take 32 MB."""

    began: float
    before: int | float  # what the same work took in earlier runs, or 0
    set_limit: float
    allowed: int | float = 0  # for its host or its arguments


class TypeHistory(Struct):
    """One job type, over an owner's runs."""

    seconds: RunTime = field(default_factory=RunTime)
    ratios: RunTime = field(default_factory=RunTime)  # to what the same work took before
    cpu_share: MovingMean = field(default_factory=MovingMean)
    slow_since: float = 0.0  # the start of a spell of slow jobs that are not learned from
    calm: int = 0  # normal jobs since the last of those
    rounds: int = 0  # how many separate times its owner has run it
    last_end: float = 0.0

    def note_round(self, submitted: float, ended: float) -> None:
        self.rounds += self._begins_round(submitted)
        self.last_end = max(self.last_end, ended)

    def may_be_trial(self, submitted: float, live_jobs: int) -> bool:
        """Whether all that is known may come from trying out the work that is now live."""
        small = self.seconds.n <= max(TRIAL_JOBS, live_jobs)
        return small and self.rounds <= TRIAL_ROUNDS and self._begins_round(submitted)

    def is_from_other_submissions(self, submitted: float) -> bool:
        by_hand = self.rounds > 1 and self.seconds.n <= BY_HAND_JOBS * self.rounds
        return by_hand or self._begins_round(submitted)

    def _begins_round(self, submitted: float) -> bool:
        return submitted > self.last_end + ROUND_GAP_S

    def admits(self, seconds: float, cpu: float | None, slow: bool, now: float) -> bool:
        """Whether to learn from a job. A slow one that was as busy as usual had more to do."""
        share = cpu / seconds if cpu and seconds else 0.0
        if not slow:
            if not self.seconds.n:
                self.cpu_share = MovingMean(share)
            self.cpu_share.update(share)
            self.calm += 1
            return True
        if share >= max(BUSY_SHARE, AS_BUSY * self.cpu_share.value):
            return True
        if self.calm >= CALM_JOBS or not self.slow_since:
            self.slow_since = now
        self.calm = 0
        return now - self.slow_since >= PATIENCE_S


class OwnerRunTimes(Struct):
    """An owner's run times."""

    types: dict[str, TypeHistory] = {}
    identities: Repeats = field(default_factory=Repeats)
    arguments: Repeats = field(default_factory=lambda: Repeats(capacity=2000))

    def forget_unused(self, sweep: Sweep) -> bool:
        sweep.drop_unused(self.types, TypeHistory())
        sweep.drop_unused(self.identities.recent, [])
        sweep.drop_unused(self.arguments.recent, [])
        return bool(self.types)


RUN_TIMES = Memory("History", OwnerRunTimes)


class RunTimeLimits(Struct):
    """The limits for one type in one workflow, as last worked out."""

    peers: int = -1  # how many had finished then
    settled: bool = False  # further ends will hardly lower it
    jobs: int = 0  # behind the figures, which are the peers' or else the history's
    low: float = 0.0
    median: float = 0.0
    high: float = 0.0
    seconds: float = NEVER
    shortest: float = 0.0
    ratio: float = 0.0  # the limit over what the same work took before; 0 if that tells little

    def limit(self, before: float) -> float:
        if not before:
            return self.seconds
        if self.ratio:
            return max(self.ratio * before, self.shortest)
        return max(self.seconds, OWN_MARGIN * before)


def measure(
    peers: RunTime,
    history: TypeHistory,
    running: Collection[RunningJob],
    now: float,
    sensitivity: float,
) -> RunTimeLimits:
    limits = RunTimeLimits(peers.n, shortest=SHORTEST_LIMIT_S / sensitivity)
    own_peers = peers.n >= ENOUGH_JOBS
    known = (peers if own_peers else history.seconds).get()
    if known.jobs >= ENOUGH_JOBS:
        limits.jobs, limits.low, limits.median, limits.high, _ = known
        limit = max(CROWD_MARGIN * known.limit, CROWD_S)
        if own_peers:
            censored = peers.get([now - job.began for job in running])
            limit = min(limit, censored.limit)
            limits.settled = peers.n >= SETTLED_JOBS and limit < SETTLED_MARGIN * known.limit + 1
        elif len(running) < CROWD:
            limit = max(OTHER_INPUT_MARGIN * known.limit, OTHER_INPUT_S)
        limits.seconds = max(_tightened(limit, known.median, sensitivity), limits.shortest)

    ratios = history.ratios.get()
    if ratios.jobs < ENOUGH_JOBS:
        if not limits.jobs:
            limits.ratio = _tightened(UNTRIED_RATIO, 1, sensitivity)
    elif ratios.high <= REPEATABLE * ratios.low:
        so_far = [(now - job.began) / job.before for job in running if job.before]
        ratio = min(history.ratios.get(so_far).limit, WHOLE_RUN_MARGIN * ratios.limit)
        limits.ratio = _tightened(ratio, ratios.median, sensitivity)
    return limits


def _tightened(limit: float, usual: float, sensitivity: float) -> float:
    return usual + (limit - usual) / sensitivity
