"""A workflow's jobs a minute over time, with its alerts marked."""

import math
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from typing import NamedTuple

import leather
from markupsafe import Markup

from condorwatch.consumers.dashboard.plots.drawing import (
    MINUTE,
    ExactScale,
    Mark,
    Marks,
    Plot,
    clock_axis,
)
from condorwatch.schema.status import RATE_EVENTS, WorkflowStatus

_MOST_POINTS = 240  # about one for every five pixels
# Failures and holds have a plot of their own, since they are too few to show beside the rest.
_HEIGHTS = {RATE_EVENTS[:3]: 250, RATE_EVENTS[3:]: 190}


class RateSeries(NamedTuple):
    """The points of the rate chart."""

    window: float  # seconds that each point looks back
    times: list[float]
    by_event: dict[str, list[float]]  # jobs a minute


class RatePlots(NamedTuple):
    """The plots of one workflow, each with the events that it shows."""

    window: float
    figures: list[tuple[list[str], Markup]]


def rate_plots(
    workflow: WorkflowStatus, alerts: Sequence[Mark], zone: tzinfo | None
) -> RatePlots | None:
    """Each alert's `x` is when it started. The worst come first."""
    if not (rates := windowed_rates(workflow)):
        return None
    figures = []
    for events, height in _HEIGHTS.items():
        if seen := [event for event in events if any(rates.by_event[event])]:
            figures.append((seen, _rate_plot(rates, seen, alerts, zone, height)))
    return RatePlots(rates.window, figures)


def windowed_rates(workflow: WorkflowStatus) -> RateSeries | None:
    """Over the workflow's whole life, in a trailing window that suits its length."""
    rows = [row for row in workflow.series.rows if len(row) > len(RATE_EVENTS)]
    if not rows:
        return None
    start = min(row[0] for row in rows)
    span = max(workflow.time.timestamp(), *(row[0] for row in rows)) - start
    step = max(1, workflow.series.step)
    step *= math.ceil(max(1, span / step) / _MOST_POINTS)
    points = int(span // step) + 1
    reach = math.ceil(points / 30)
    # A step that has only begun would look like a fall.
    shown = points if workflow.state == "running" and reach > 1 else points + 1
    by_event = {}
    for column, event in enumerate(RATE_EVENTS, 1):
        counts = [0] * (points + 1)
        for row in rows:
            counts[(row[0] - start) // step + 1] += max(0, row[column])
        by_event[event] = [
            sum(counts[max(0, end - reach) : end]) * MINUTE / (reach * step)
            for end in range(1, shown + 1)
        ]
    return RateSeries(reach * step, [start + index * step for index in range(shown)], by_event)


def _rate_plot(
    rates: RateSeries,
    events: Sequence[str],
    alerts: Iterable[Mark],
    zone: tzinfo | None,
    height: int,
) -> Markup:
    start, end = rates.times[0], rates.times[-1]
    peak = max(1, *(max(rates.by_event[event]) for event in events))
    levels = [float(tick) for tick in leather.Linear(0, peak).ticks()]
    levels = levels[:: 2 if len(levels) > 5 and len(levels) % 2 else 1]
    top = levels[-1] * 1.12  # leaves the alerts a band of their own
    marks = [
        each._replace(x=min(max(each.x, start), end), y=top, key=each.key and each.key + events[0])
        for each in alerts
    ]
    chart = Plot()
    chart.set_x_scale(ExactScale(start, end))
    chart.set_y_scale(ExactScale(0, top))
    chart.add_x_axis(*clock_axis(start, end, zone))
    chart.add_y_axis(levels, lambda level, *_: f"{level:,.8g}".rjust(6))
    for event in events:
        points = list(zip(rates.times, rates.by_event[event], strict=True))
        chart.add(points, leather.Line(f"var(--{event})"))
    chart.add(marks[::-1], Marks(reach=height))  # the worst is drawn last, on top
    return chart.draw(height, f"Jobs a minute: {', '.join(events)}")
