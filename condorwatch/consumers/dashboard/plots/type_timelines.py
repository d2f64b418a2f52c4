"""When the jobs of each type waited, ran and were held."""

import math
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

from markupsafe import Markup

from condorwatch.consumers.dashboard.plots.drawing import (
    Area,
    ExactScale,
    Labels,
    Mark,
    Plot,
    clock_axis,
    shortened,
)
from condorwatch.consumers.live_state.workflow_jobs import WorkflowJobs

_MOST_TYPES = 24  # about two screenfuls
_LANE_HEIGHT = 19  # a type has a lane for its name, and one for each state
_GAP = 0.4  # of a lane, below each type
_LOWEST, _HIGHEST = 0.15, 0.9  # of a lane; one short job must still show


class TimelinePlot(NamedTuple):
    """The plot, and what its legend needs."""

    svg: Markup
    states: set[str]
    more_types: int  # that were left out


def timeline_plot(jobs: WorkflowJobs, zone: tzinfo | None) -> TimelinePlot | None:
    """Each lane has its own scale, or a long queue would hide the jobs that run."""
    if not (shown := jobs.timelines[:_MOST_TYPES]):
        return None
    chart, lane, names = Plot(), 0.0, []
    for each in shown:
        peaks = [f"{math.ceil(max(levels)):,} {state}" for state, levels in each.levels.items()]
        lane -= 1
        title = f"{shortened(each.type, 80)}: up to {', '.join(peaks)}"
        names.append(Mark(jobs.start, lane + 0.2, "name", title))
        for state, levels in each.levels.items():
            lane -= 1
            chart.add(list(_outline(levels, jobs.start, jobs.end, lane)), Area(state))
        lane -= _GAP
    chart.add(names, Labels())
    chart.set_x_scale(ExactScale(jobs.start, jobs.end))
    chart.set_y_scale(ExactScale(lane, 0))
    chart.add_x_axis(*clock_axis(jobs.start, jobs.end, zone))
    chart.add_y_axis([lane], lambda *_: " " * 6)  # as wide as the levels of the plot above
    svg = chart.draw(90 + round(-lane * _LANE_HEIGHT), "When each job type waited and ran")
    states = {state for each in shown for state in each.levels}
    return TimelinePlot(svg, states, len(jobs.timelines) - len(shown))


def _outline(
    levels: Sequence[float], start: float, end: float, base: float
) -> Iterator[tuple[float, float]]:
    step, peak, height = (end - start) / len(levels), max(levels), 0.0
    for index, level in enumerate([*levels, 0]):
        wanted = max(_LOWEST, round(_HIGHEST * level / peak, 2)) if level > 0 else 0
        if wanted != height:
            yield start + index * step, base + height
            yield start + index * step, base + (height := wanted)
