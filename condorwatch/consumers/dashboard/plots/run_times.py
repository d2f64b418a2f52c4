"""The run times of each job type against its limits."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from condorwatch.consumers.dashboard.plots.drawing import (
    DAY,
    ROUND_TIMES,
    ExactScale,
    Labels,
    Mark,
    Marks,
    Plot,
    shortened,
)
from condorwatch.schema.status import TypeStatus
from condorwatch.text import duration

_MOST_TYPES = 24  # rows: about two screenfuls
_NAME_CELLS = 120  # what fits across the plot; a Japanese character takes two
_ROW_HEIGHT = 54
_NAME_ABOVE = 0.36  # of a row, between its middle and its name
_SPREAD = 0.32  # of a row, over which its dots lie


class RunTimePlot(NamedTuple):
    """The plot, and what its legend needs."""

    svg: Markup
    marks: set[str]  # the classes of those that it has
    more_types: int  # that were left out


def run_time_plot(types: Iterable[TypeStatus]) -> RunTimePlot | None:
    """A row of dots for each job type, on a logarithmic scale, with its limits as rules."""
    known = [each for each in types if each.recent or each.running or each.slow or each.limit]
    if not known:
        return None
    known.sort(key=lambda each: (not each.slow, -each.finished - len(each.running)))
    rows = known[:_MOST_TYPES][::-1]
    dots = [dot for row, each in enumerate(rows) for dot in _dots(each, row)]
    limits = [limit for row, each in enumerate(rows) for limit in _limits(each, row)]
    marks = {mark.css for mark in dots + limits}
    return RunTimePlot(_draw(rows, dots, limits), marks, len(known) - len(rows))


def _draw(rows: Sequence[TypeStatus], dots: list[Mark], limits: list[Mark]) -> Markup:
    low = min(mark.x for mark in dots + limits) / 1.6
    high = max(mark.x for mark in dots + limits) * 1.6
    ticks: list[float] = [tick for tick in (*ROUND_TIMES, 7 * DAY) if low <= tick <= high]
    names = [
        Mark(low, row + _NAME_ABOVE, "name", shortened(each.type, _NAME_CELLS))
        for row, each in enumerate(rows)
    ]
    chart = Plot()
    chart.set_x_scale(ExactScale(low, high, math.log))
    chart.set_y_scale(ExactScale(-0.4, len(rows) - 0.4))
    chart.add_x_axis(ticks or [high], lambda tick, *_: duration(tick))
    chart.add_y_axis(list(range(len(rows))), lambda *_: "")
    chart.add(limits, Marks(reach=12))
    chart.add(dots, Marks())
    chart.add(names, Labels())
    return chart.draw(100 + _ROW_HEIGHT * len(rows), "Run times by job type")


def _dots(status: TypeStatus, row: int) -> Iterator[Mark]:
    # A slow job that was learned from is among the recent ones too.
    slow = Counter(round(job.seconds) for job in status.slow if not job.running)
    times = []
    for seconds in status.recent:
        if slow[round(seconds)]:
            slow[round(seconds)] -= 1
        else:
            times.append((seconds, "run", f"ran {duration(seconds)}"))
    times += [(each, "ongoing", f"has been running {duration(each)}") for each in status.running]
    for job in status.slow:
        css, verb = ("over ongoing", "has been running") if job.running else ("over", "ran")
        times.append((job.seconds, css, f"{job.job} {verb} {duration(job.seconds)}"))
    for index, (seconds, css, title) in enumerate(times):
        # Equal run times would hide each other. The golden ratio spreads them evenly.
        spread = ((index * 0.618 + 0.5) % 1 - 0.5) * _SPREAD
        yield Mark(max(1, seconds), row + spread, css, title)


def _limits(status: TypeStatus, row: int) -> Iterator[Mark]:
    limits = [
        (status.limit, "limit", "The learned limit is"),
        (status.declared_limit, "declared", "The declared limit is"),
    ]
    lowest = min(status.limit or math.inf, status.declared_limit or math.inf)
    # A job is also compared with its own earlier runs, and the type's limit may have risen since.
    limits += [
        (job.limit, "limit", f"The limit for {job.job} was")
        for job in status.slow
        if job.seconds < lowest
    ]
    for seconds, css, words in limits:
        if seconds:
            yield Mark(max(1, seconds), row, css, f"{words} {duration(seconds)}")
