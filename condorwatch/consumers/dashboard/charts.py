"""The Workflow page's plots: SVG from leather, coloured by the pages' style sheet."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
from markupsafe import Markup

from condorwatch.consumers.alerts.grouping import cut
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import RATE_EVENTS, TypeStatus, WorkflowStatus
from condorwatch.text import duration, printable

WIDTH = 1100
_MOST_POINTS = 240  # about one for every five pixels
_MOST_TICKS = 9  # more labels would overlap
_LABEL_LENGTH = 28
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_ROUND_TIMES = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, *(n * _HOUR for n in (1, 2, 6, 12, 24)))

leather.theme.margin = 0.028
leather.theme.background_color = "none"
leather.theme.tick_font_char_width = 7


class RateSeries(NamedTuple):
    """The points of the rate chart."""

    window: float  # seconds that each point looks back
    times: list[float]
    by_event: dict[str, list[float]]  # jobs a minute


class Mark(NamedTuple):
    """A point with a tooltip, and perhaps a link."""

    x: float
    y: float
    css: str
    title: str
    link: str | None = None


@dataclass
class _Scale:
    """An exact scale. leather's own round their ends outwards, and none is logarithmic."""

    low: float
    high: float
    transform: Callable[[float], float] = float

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    def project(self, value: float, start: float, end: float) -> float:
        low, high = self.transform(self.low), self.transform(self.high)
        return round(start + (end - start) * (self.transform(value) - low) / (high - low), 1)


class _Marks(leather.Shape):  # type: ignore[misc]
    """Marks as dots; with a `reach`, as upright rules that long."""

    def __init__(self, reach: float | None = None) -> None:
        self._reach = reach

    def validate_series(self, series: Any) -> None:
        pass

    def to_svg(
        self, width: float, height: float, xs: Any, ys: Any, series: Any, palette: Any
    ) -> Element:
        group = Element("g")
        for point in series.data():
            mark: Mark = point.row
            x, y = xs.project(mark.x, 0, width), ys.project(mark.y, height, 0)
            node = SubElement(group, "a" if mark.link else "g", {"class": f"mark {mark.css}"})
            SubElement(node, "title").text = printable(mark.title)
            if mark.link:
                node.set("href", mark.link)
            if self._reach:
                top, bottom = max(0, y - self._reach), min(height, y + self._reach)
                SubElement(node, "path", d=f"M{x} {top}V{bottom}")
            SubElement(node, "circle", cx=str(x), cy=str(y), r="5.5" if mark.link else "3.5")
        return group


class _Chart(leather.Chart):  # type: ignore[misc]
    """A chart without leather's legend, since the page's own can wrap and name marks too."""

    def add(self, rows: Sequence[tuple[Any, ...]], shape: Any) -> None:
        if rows:
            shape.legend_to_svg = lambda series, palette: []
            self.add_series(leather.Series(rows), shape)

    def draw(self, height: int, label: str) -> Markup:
        svg = Element("svg", {"viewBox": f"0 0 {WIDTH} {height}", "aria-label": label})
        svg.append(self.to_svg_group(WIDTH, height))
        return Markup(tostring(svg, encoding="unicode"))  # ElementTree has escaped all text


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
            sum(counts[max(0, end - reach) : end]) * _MINUTE / (reach * step)
            for end in range(1, shown + 1)
        ]
    return RateSeries(reach * step, [start + index * step for index in range(shown)], by_event)


def rate_chart(
    rates: RateSeries,
    events: Sequence[str],
    alerts: Iterable[tuple[Alert, str]],
    zone: tzinfo | None,
    height: int,
) -> Markup:
    """Each alert comes with the link to its page."""
    start, end = rates.times[0], rates.times[-1]
    peak = max(1, *(max(rates.by_event[event]) for event in events))
    levels = [float(tick) for tick in leather.Linear(0, peak).ticks()]
    levels = levels[:: 2 if len(levels) > 5 and len(levels) % 2 else 1]
    top = levels[-1] * 1.12  # leaves the alerts a band of their own
    marks = []
    for alert, link in alerts:
        when = min(max(alert.started.timestamp(), start), end)
        marks.append(Mark(when, top, alert.severity, alert.summary, link))
    chart = _Chart()
    chart.set_x_scale(_Scale(start, end))
    chart.set_y_scale(_Scale(0, top))
    chart.add_x_axis(*_clock_axis(start, end, zone))
    chart.add_y_axis(levels, lambda level, *_: f"{level:,.8g}".rjust(6))
    for event in events:
        points = list(zip(rates.times, rates.by_event[event], strict=True))
        chart.add(points, leather.Line(f"var(--{event})"))
    chart.add(marks[::-1], _Marks(reach=height))  # the worst is drawn last, on top
    return chart.draw(height, "Jobs a minute")


def _clock_axis(
    start: float, end: float, zone: tzinfo | None
) -> tuple[list[float], Callable[..., str]]:
    least = (end - start) / _MOST_TICKS
    gap = next((each for each in _ROUND_TIMES if each >= least), math.ceil(least / _DAY) * _DAY)
    offset = datetime.fromtimestamp(start).astimezone(zone).utcoffset()
    first = start + -(start + (offset.total_seconds() if offset else 0)) % gap
    ticks = [first + gap * index for index in range(int((end - first) // gap) + 1)]
    form = "%b %d" if gap >= _DAY else "%H:%M:%S" if gap < _MINUTE else "%H:%M"
    if gap < _DAY < end - start:
        form = "%a %H:%M"
    return ticks or [start], lambda tick, *_: f"{datetime.fromtimestamp(tick, zone):{form}}"


def run_time_chart(types: Sequence[TypeStatus]) -> Markup:
    """A row of dots for each job type, on a logarithmic scale, with its limit as a rule."""
    dots, limits = [], []
    for row, each in enumerate(reversed(types)):
        for index, seconds in enumerate(each.recent):
            # Equal run times would hide each other. The golden ratio spreads them evenly.
            spread = ((index * 0.618 + 0.5) % 1 - 0.5) * 0.5
            css = "over" if each.limit and seconds > each.limit else "run"
            dots.append(Mark(max(1, seconds), row + spread, css, f"ran {duration(seconds)}"))
        if each.limit:
            title = f"{each.type} is slow past {duration(each.limit)}"
            limits.append(Mark(max(1, each.limit), row, "limit", title))
    low = min(mark.x for mark in dots + limits) / 1.6
    high = max(mark.x for mark in dots + limits) * 1.6
    ticks: list[float] = [tick for tick in (*_ROUND_TIMES, 7 * _DAY) if low <= tick <= high]
    names = [cut(printable(each.type), _LABEL_LENGTH) for each in reversed(types)]
    chart = _Chart()
    chart.set_x_scale(_Scale(low, high, math.log))
    chart.set_y_scale(_Scale(-0.5, len(types) - 0.5))
    chart.add_x_axis(ticks or [high], lambda tick, *_: duration(tick))
    chart.add_y_axis(list(range(len(types))), lambda row, *_: names[row])
    chart.add(dots, _Marks())
    chart.add(limits, _Marks(reach=13))
    return chart.draw(100 + 36 * len(types), "Run times by job type")
