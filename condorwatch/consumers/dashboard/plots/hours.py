"""A report's slot hours over time, and the part of them that was lost."""

from datetime import tzinfo

import leather
from markupsafe import Markup

from condorwatch.consumers.dashboard.plots.drawing import ExactScale, Plot, clock_axis
from condorwatch.consumers.report.rows import Report

_HEIGHT = 260


def hours_plot(report: Report, zone: tzinfo | None) -> Markup:
    start, step = report.since.timestamp(), report.step
    end = start + step * len(report.slot_hours)
    levels = [float(tick) for tick in leather.Linear(0, max(0.1, *report.slot_hours)).ticks()]
    chart = Plot()
    chart.set_x_scale(ExactScale(start, end))
    chart.set_y_scale(ExactScale(0, levels[-1]))
    chart.add_x_axis(*clock_axis(start, end, zone))
    chart.add_y_axis(levels, lambda level, *_: f"{level:,.8g}".rjust(6))
    for colour, hours in (("started", report.slot_hours), ("failed", report.slot_hours_lost)):
        # Each figure is the sum of a whole step, so it is drawn level across that step.
        points = [(start + step * (n + side), h) for n, h in enumerate(hours) for side in (0, 1)]
        chart.add(points, leather.Line(f"var(--{colour})"))
    return chart.draw(_HEIGHT, "Slot hours, and those that were lost")
