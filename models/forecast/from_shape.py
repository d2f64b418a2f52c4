"""The time that a run has left, from its shape and its own jobs so far."""

from collections.abc import Callable, Mapping, Sequence
from math import log, sqrt
from operator import attrgetter
from typing import Final, NamedTuple

from condorwatch.models.forecast.averages import median, weighted_mean
from condorwatch.models.forecast.progress import Progress, StageProgress
from condorwatch.models.forecast.time_left import SubDagsLeft, TimeLeft
from condorwatch.schema.shape import Stage

HANDOVER_S: Final = 10.0  # DAGMan takes about this long to notice an end and submit the children
TAIL: Final = 0.125  # the longest of n jobs takes about 1 + TAIL * ln(n) times their mean
MARGIN: Final = 1.3  # for what no assumption below varies, such as the pool's load
# Before any job has ended, the time so far is the only measure of the time to come.
WAIT_MARGIN: Final = 4.0
UNSEEN_JOB_S: Final = 1200.0  # the jobs may be long, however short the wait has been


class Assumptions(NamedTuple):
    """What to assume about the things that a first run cannot know yet."""

    running_rest: float  # the share of its age that a running job still needs
    unseen_type: float  # how long a type that has not run takes, against those that have
    sub_dag_left: Callable[[TimeLeft], float]  # which part of a sub-DAG's own forecast comes true


# The first and the last give the ends of the interval.
QUICK: Final = Assumptions(0.1, 0.3, attrgetter("least"))
MIDDLING: Final = Assumptions(0.5, 1.0, attrgetter("expected"))
SLOW: Final = Assumptions(2.0, 2.0, attrgetter("most"))


def time_left(
    stages: Sequence[Stage],
    limit: int,
    progress: Progress,
    known: Mapping[str, float],
    sub_dags: SubDagsLeft,
    now: float,
) -> TimeLeft:
    """The time left `now` seconds into a run, given the types' run times `known` from others."""
    if not (progress.done or progress.running or known):
        return TimeLeft(now, now / WAIT_MARGIN, now * WAIT_MARGIN + UNSEEN_JOB_S)
    seen = [progress.stages.get(stage.key) for stage in stages]
    handover = _handover(stages, seen)
    starved = progress.starved_for(now)
    lefts = []
    for assumed in (QUICK, MIDDLING, SLOW):
        run_times = _run_times(stages, seen, known, sub_dags, now, assumed)
        path = _longest_path(
            stages, seen, run_times, limit, progress, handover, sub_dags, now, assumed
        )
        lefts.append(path + assumed.running_rest * starved)
    most = max(lefts) * MARGIN
    if not (progress.done or known or sub_dags):
        most = max(most, now * WAIT_MARGIN)
    return TimeLeft(lefts[1], min(lefts) / MARGIN, most)


def _handover(stages: Sequence[Stage], seen: Sequence[StageProgress | None]) -> float:
    """The usual seconds from the end of a stage's parents to its first start."""
    waits = []
    for stage, own in zip(stages, seen, strict=True):
        if own and own.cohorts:
            ends = [parent.last_end for at in stage.parents if (parent := seen[at])]
            ready = min(own.first_submit, max(ends, default=own.first_submit))
            waits.append(own.cohorts[0].first_start - ready)
    return HANDOVER_S + median(waits)


def _run_times(
    stages: Sequence[Stage],
    seen: Sequence[StageProgress | None],
    known: Mapping[str, float],
    sub_dags: SubDagsLeft,
    now: float,
    assumed: Assumptions,
) -> list[float]:
    """Each stage's mean run time: from its own jobs, else its type's, else the other types'."""
    own_times, of_type, weighed = {}, dict(known), []
    for at, (stage, own) in enumerate(zip(stages, seen, strict=True)):
        if own and (started := own.done + own.running):
            # The quick jobs end first, so the running ones count too, with what they still need.
            growth = 1 + assumed.running_rest * own.running / started
            least = own.mean_run if own.done else known.get(stage.type, 0.0)
            running = [(max(least, age * growth), jobs) for age, jobs in own.ages(now)]
            if inner := sub_dags.get(own.key):
                running = [(each.age + assumed.sub_dag_left(each.left), 1) for each in inner]
            run_time = weighted_mean([(own.mean_run, own.done), *running])
            own_times[at] = of_type[stage.type] = run_time
            weighed.append((run_time, sqrt(started)))
    unseen = assumed.unseen_type * weighted_mean(weighed or [(time, 1) for time in known.values()])
    return [own_times.get(at, of_type.get(stage.type, unseen)) for at, stage in enumerate(stages)]


def _longest_path(
    stages: Sequence[Stage],
    seen: Sequence[StageProgress | None],
    run_times: Sequence[float],
    limit: int,
    progress: Progress,
    handover: float,
    sub_dags: SubDagsLeft,
    now: float,
    assumed: Assumptions,
) -> float:
    """The seconds until the last stage ends, held back by its parents or by the slots."""
    lefts: list[float] = []
    usable = progress.usable_slots()
    busy = 0.0  # the seconds for which the stages so far fill all the slots
    for stage, own, run_time in zip(stages, seen, run_times, strict=True):
        if (own.done if own else 0) >= stage.jobs:
            lefts.append(0.0)
            continue
        to_start = stage.jobs - (own.done + own.running if own else 0)
        # A run that has met no limit gets more slots than it has had, but hardly all it wants.
        slots = usable or max(1, progress.peak, sqrt(progress.peak * to_start))
        if own and own.done > progress.peak and not usable:
            slots = progress.peak  # it has had time to get more, so an unknown throttle holds it
        slots = min(slots, limit * stage.node_size or slots)
        longest, left = run_time * (1 + TAIL * log(stage.jobs)), 0.0
        if own and (inner := sub_dags.get(own.key)):
            rests = [assumed.sub_dag_left(each.left) for each in inner]
            left, busy = max(rests), busy + sum(rests) / slots
        for age, jobs in own.ages(now) if own and own.key not in sub_dags else ():
            left = max(left, longest - age, assumed.running_rest * age)
            busy += jobs * max(run_time - age, assumed.running_rest * age) / slots
        if to_start:
            busy += to_start * run_time / slots
            ready = 0.0
            if own is None or to_start > own.idle:
                ready = handover + max([lefts[parent] for parent in stage.parents], default=0.0)
            waves = to_start * run_time / min(slots, stage.limit or slots)
            chain = (stage.chain * to_start / stage.jobs - 1) * (run_time + handover) + run_time
            left = max(left, ready + max(longest, waves, chain), busy + longest / 2)
        lefts.append(left)
    return max(lefts)
