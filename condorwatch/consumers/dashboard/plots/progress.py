"""A workflow's progress over time, and the interval in which it should finish."""

from datetime import tzinfo
from itertools import accumulate

import leather
from markupsafe import Markup

from condorwatch.consumers.dashboard.plots.drawing import (
    Area,
    ExactScale,
    Mark,
    Marks,
    Plot,
    clock_axis,
)
from condorwatch.schema.status import RATE_EVENTS, WorkflowStatus

_HEIGHT = 260
_SUCCEEDED = 1 + RATE_EVENTS.index("succeeded")  # its column in a row of the series
_LEAST_ROOM = 0.15  # of the total, between the last level and the total's own label

Point = tuple[float, float]


def done_over_time(workflow: WorkflowStatus) -> list[Point]:
    """The series counts jobs, so it is fitted to end at the work that is done.

    A node may have several jobs, and a rescue run begins with nodes that are done already.
    """
    start, now = workflow.started.timestamp(), workflow.time.timestamp()
    step = workflow.series.step
    rows = [row for row in workflow.series.rows if len(row) > _SUCCEEDED and row[0] + step > start]
    successes = sum(row[_SUCCEEDED] for row in rows)
    before, scale = max(0, workflow.done - successes), min(1, workflow.done / max(1, successes))
    points: list[Point] = [(start, before)]
    for row, count in zip(rows, accumulate(row[_SUCCEEDED] for row in rows), strict=True):
        if row[_SUCCEEDED]:
            points.append((min(max(start, row[0]), now), points[-1][1]))
            points.append((min(row[0] + step, now), before + count * scale))
    return [*points, (now, workflow.done)]


def progress_plot(workflow: WorkflowStatus, zone: tzinfo | None) -> Markup | None:
    finish = workflow.finish if workflow.finish and workflow.finish.basis != "wait" else None
    total, points = max(workflow.total, workflow.done), done_over_time(workflow)
    start, now = points[0][0], points[-1]
    end = max(now[0], finish.latest.timestamp()) if finish else now[0]
    if end <= start or not total or not (workflow.done or finish):
        return None
    levels = [float(tick) for tick in leather.Linear(0, total).ticks()]
    levels = [each for each in levels if each % 1 == 0 and each <= total * (1 - _LEAST_ROOM)]
    chart = Plot()
    chart.set_x_scale(ExactScale(start, end))
    chart.set_y_scale(ExactScale(0, total))
    chart.add_x_axis(*clock_axis(start, end, zone))
    chart.add_y_axis([*levels, total], lambda level, *_: f"{level:,.0f}".rjust(6))
    chart.add([*points, (now[0], 0), (start, 0)], Area("done"))
    chart.add(points, leather.Line("var(--succeeded)"))
    if finish:
        earliest, expected, latest = (
            (max(now[0], time.timestamp()), total)
            for time in (finish.earliest, finish.expected, finish.latest)
        )
        title = f"Expected to finish at {finish.expected.astimezone(zone):%b %d, %H:%M}"
        chart.add([now, earliest, latest], Area("interval"))
        chart.add([now, expected], leather.Line("var(--started)", stroke_dasharray="5 5"))
        chart.add([Mark(*expected, "started", title)], Marks())
    return chart.draw(_HEIGHT, "Work done over time")
