"""A job that exited 0, but ended early, wrote next to nothing or used next to no CPU."""

from math import exp, inf, log
from typing import Any, Final, Literal, NamedTuple, Self, get_args

from river import base

from condorwatch.models.learners.river_estimators import EWMean, Min
from condorwatch.models.learners.statistics import quantile

MARGIN: Final = log(2.5)  # a job must fall this far below the lowest of its peers
SHORT_MARGIN: Final = log(6)  # for run time, where the output can show whether the work was done
ALSO_SHORT: Final = 0.6  # of the margins for output, where the job was far shorter than usual too
DOUBT: Final = 10  # a margin grows by DOUBT / peers of the gap from their lowest to their usual
FIRST_PEERS: Final = 10  # fewer say nothing about the least that is normal
ENOUGH_PEERS: Final = 20  # with fewer, only strong evidence counts
STRONG: Final = 3.0  # a score that few healthy jobs reach, about two in 10,000
GENERATION: Final = 128  # the lowest figures are those of the last 128 to 256 peers
USUAL_RATE: Final = 1 / 64  # the usual figures follow about 64 jobs
# Unusual jobs that keep coming are a new kind of work: RECURRING of the last LATELY jobs.
RECURRING: Final = 4
LATELY: Final = 8
# Added before figures are compared, as logs round to seconds and any job prints a few lines.
SLACK_S: Final = 2.0
CPU_SLACK_S: Final = 1.0
SLACK_BYTES: Final = 100.0
REAL_OUTPUT: Final = log(1000)  # jobs that usually send fewer bytes write their results elsewhere
LESS_OUTPUT: Final = log(1.5)  # a job nearer the usual bytes or CPU time than this did its work
NO_LOWEST: Final = -1000.0  # below any logarithm, and unlike infinity a JSON number

# Output for the run time and for the CPU time tell a large job's failure from a small job.
Signal = Literal["output", "cpu_share", "run_time", "output_rate", "output_for_cpu"]
SIGNALS: Final[tuple[Signal, ...]] = get_args(Signal)
OUTPUT, CPU_SHARE, RUN_TIME, OUTPUT_RATE, OUTPUT_FOR_CPU = range(len(SIGNALS))
SLACKS: Final = (SLACK_BYTES, 0.0, SLACK_S, 0.0, 0.0)  # of each signal
Figures = tuple[float, float | None, float | None]  # seconds, CPU seconds and bytes sent
Logarithms = tuple[float | None, ...]  # of each signal, or None where it is unknown


class Finding(NamedTuple):
    """A signal that was off. The units are bytes, CPUs, seconds, and bytes for a (CPU) second."""

    signal: Signal
    value: float
    usual: float  # the peers' geometric mean
    score: float  # over 1


class _Peers:
    """What is known of one signal."""

    __slots__ = ("lowest", "newer_lowest", "usual")

    def __init__(
        self, usual: float, lowest: float | None = None, newer: float | None = None
    ) -> None:
        self.usual = EWMean(USUAL_RATE)
        self.usual.update(usual)
        self.lowest = Min()
        self.lowest.update(inf if lowest is None else lowest)
        self.newer_lowest = Min()  # of this generation alone
        self.newer_lowest.update(inf if newer is None else newer)

    def update(self, value: float) -> None:
        self.usual.update(value)
        if value < self.newer_lowest.get():
            self.newer_lowest.update(value)
            self.lowest.update(value)

    def next_generation(self) -> None:
        self.lowest, self.newer_lowest = self.newer_lowest, Min()

    def to_state(self) -> list[float | None]:
        lows = self.lowest.get(), self.newer_lowest.get()
        return [self.usual.get(), *(low if low < inf else None for low in lows)]


class UnusualJob(base.AnomalyDetector):
    """Compares a job that exited 0 with the lowest figures of its type's recent jobs.

    A job is a dict of `run` and `cpu` in seconds and `sent` in bytes; the last two may be missing.
    A score over 1 is unusual. Such a job is not learned from, unless its like keep coming.

    Examples
    --------
    >>> model = UnusualJob()
    >>> for seconds in range(290, 320):
    ...     model.learn_one({"run": seconds, "cpu": seconds - 10, "sent": 5_000_000})
    >>> model.score_one({"run": 250, "cpu": 240, "sent": 6_000_000}) > 1
    False
    >>> [found] = model.findings({"run": 300, "cpu": 1, "sent": 5_000_000})
    >>> found.signal, round(found.value, 3), round(found.usual, 2), round(found.score, 1)
    ('cpu_share', 0.003, 0.96, 5.4)
    """

    def __init__(self) -> None:
        self.n = 0  # peers learned from
        self._lately = 0  # a bit for each of the last jobs, set if it was unusual
        self._first: list[Figures] = []  # kept until there are enough to judge one another
        self._peers: list[_Peers | None] = [None] * len(SIGNALS)

    @property
    def usual_seconds(self) -> float:
        return self._usual(RUN_TIME)

    @property
    def usual_bytes(self) -> float:
        return self._usual(OUTPUT)

    def _usual(self, signal: int) -> float:
        peers = self._peers[signal]
        return max(exp(peers.usual.get()) - SLACKS[signal], 0.0) if peers else 0.0

    def score_one(self, x: dict[Any, Any]) -> float:
        return max(self._scores(_logarithms(*_figures(x))).values(), default=0.0)

    def learn_one(self, x: dict[Any, Any]) -> None:
        self.judge(*_figures(x))

    def findings(self, x: dict[Any, Any]) -> list[Finding]:
        """What is unusual about the job, with the plainest signal first."""
        figures = _figures(x)
        return self._findings(figures, self._scores(_logarithms(*figures)))

    def judge(
        self, run: float, cpu: float | None, sent: float | None, *, learn_normal: bool = True
    ) -> list[Finding]:
        """Gives the job's findings and then learns from it, in one pass."""
        if not self.n:
            self._first.append((run, cpu, sent))
            if len(self._first) >= FIRST_PEERS:
                self._learn_first()
            return []
        values = _logarithms(run, cpu, sent)
        scores = self._scores(values)
        found = self._findings((run, cpu, sent), scores) if scores else []
        self._lately = (self._lately << 1 | bool(found)) % (1 << LATELY)
        if self._lately.bit_count() >= RECURRING if found else learn_normal:
            self._learn(values)
        return found

    def _scores(self, values: Logarithms) -> dict[int, float]:
        """For each signal below its peers' lowest, the shortfall as a share of its margin."""
        scores = {}
        for signal, (value, peers) in enumerate(zip(values, self._peers, strict=True)):
            if value is None or peers is None or not value < (lowest := peers.lowest.get()) < inf:
                continue
            output, outputs = values[OUTPUT], self._peers[OUTPUT]
            usual_output = outputs.usual.get() if outputs and output is not None else 0.0
            if signal >= OUTPUT_RATE and (output or 0.0) > usual_output - LESS_OUTPUT:
                continue  # it wrote about as much as the others, and was only slower
            if signal == CPU_SHARE and self._did_usual_work(value, values[RUN_TIME], peers):
                continue  # likewise
            margin = SHORT_MARGIN if signal == RUN_TIME and usual_output > REAL_OUTPUT else MARGIN
            margin += max(0.0, peers.usual.get() - lowest) * DOUBT / min(self.n, GENERATION)
            if signal not in (CPU_SHARE, RUN_TIME) and self._was_short(values):
                margin *= ALSO_SHORT
            scores[signal] = (lowest - value) / (margin * (STRONG if self.n < ENOUGH_PEERS else 1))
        return scores

    def _did_usual_work(self, share: float, time: float | None, shares: _Peers) -> bool:
        times = self._peers[RUN_TIME]
        usual = shares.usual.get() + (times.usual.get() if times else 0.0)
        return share + (time or 0.0) > usual - LESS_OUTPUT

    def _was_short(self, values: Logarithms) -> bool:
        time, times = values[RUN_TIME], self._peers[RUN_TIME]
        return time is not None and times is not None and time < times.usual.get() - MARGIN

    def _findings(self, figures: Figures, scores: dict[int, float]) -> list[Finding]:
        run, cpu, sent = (figure or 0.0 for figure in figures)
        seconds = max(run, 1.0)
        values = sent, cpu / seconds, run, sent / seconds, sent / max(cpu, 1.0)
        return [
            Finding(SIGNALS[signal], values[signal], self._usual(signal), score)
            for signal, score in scores.items()
            if score > 1
        ]

    def _learn(self, values: Logarithms) -> None:
        self.n += 1
        for signal, value in enumerate(values):
            if value is None:
                continue
            if peers := self._peers[signal]:
                peers.update(value)
            else:
                # Too few peers have this figure, so it has no lowest until the next generation.
                self._peers[signal] = _Peers(value, NO_LOWEST, value)
        if not self.n % GENERATION:
            for peers in filter(None, self._peers):
                peers.next_generation()

    def _learn_first(self) -> None:
        """Failed jobs end soonest, so the first few must not set the lowest figures unchecked."""
        jobs = [_logarithms(*figures) for figures in self._first]
        self._first = []
        floors = [-inf] * len(SIGNALS)
        for signal, column in enumerate(zip(*jobs, strict=True)):
            values = [value for value in column if value is not None]
            if 2 * len(values) >= len(jobs):
                quartile, median = quantile(values, 0.25), quantile(values, 0.5)
                self._peers[signal] = _Peers(median)
                floors[signal] = quartile - STRONG * (MARGIN + median - quartile)
        for job in jobs:
            if all(v is None or v >= floor for v, floor in zip(job, floors, strict=True)):
                self._learn(job)

    def to_state(self) -> list[Any]:
        peers = [one.to_state() if one else None for one in self._peers]
        return [self.n, self._lately, [list(figures) for figures in self._first], peers]

    @classmethod
    def from_state(cls, state: list[Any]) -> Self:
        new = cls()
        new.n, new._lately, first, peers = state
        new._first = [tuple(figures) for figures in first]
        new._peers = [_Peers(*one) if one else None for one in peers]
        return new


def _figures(x: dict[Any, Any]) -> Figures:
    return x["run"], x.get("cpu"), x.get("sent")


def _logarithms(run: float, cpu: float | None, sent: float | None) -> Logarithms:
    time = log(run + SLACK_S)
    work = None if cpu is None else log(cpu + CPU_SLACK_S)
    share = None if work is None else work - time
    if sent is None:
        return None, share, time, None, None
    output = log(sent + SLACK_BYTES)
    return output, share, time, output - time, None if work is None else output - work
