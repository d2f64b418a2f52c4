"""What all plots are made of: scales, marks, the time axis and the frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
from markupsafe import Markup
from rich.cells import cell_len, set_cell_size

from condorwatch.text import printable

WIDTH = 1100
MINUTE, HOUR, DAY = 60, 3600, 86400
ROUND_TIMES = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, *(n * HOUR for n in (1, 2, 6, 12, 24)))
_MOST_TICKS = 9  # more labels would overlap

leather.theme.margin = 0.028
leather.theme.background_color = "none"
leather.theme.tick_font_char_width = 7


class Mark(NamedTuple):
    """A point with a tooltip, and perhaps a link."""

    x: float
    y: float
    css: str
    title: str
    link: str | None = None
    key: str | None = None  # from `Pages.key`, so that a link keeps the focus through an update


@dataclass
class ExactScale:
    """An exact scale. leather's own round their ends outwards, and none is logarithmic."""

    low: float
    high: float
    transform: Callable[[float], float] = float

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    def project(self, value: float, start: float, end: float) -> float:
        low, high = self.transform(self.low), self.transform(self.high)
        return round(start + (end - start) * (self.transform(value) - low) / (high - low), 1)


class Marks(leather.Shape):  # type: ignore[misc]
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
            self.draw(group, mark, x, y, height)
        return group

    def draw(self, group: Element, mark: Mark, x: float, y: float, height: float) -> None:
        node = SubElement(group, "a" if mark.link else "g", {"class": f"mark {mark.css}"})
        SubElement(node, "title").text = printable(mark.title)
        if mark.link:
            node.set("href", mark.link)
        if mark.key:
            node.set("id", mark.key)
        if self._reach:
            top, bottom = max(0, y - self._reach), min(height, y + self._reach)
            SubElement(node, "path", d=f"M{x} {top}V{bottom}")
        SubElement(node, "circle", cx=str(x), cy=str(y), r="5.5" if mark.link else "3.5")


class Labels(Marks):
    """Marks as their titles, written from their points to the right."""

    def draw(self, group: Element, mark: Mark, x: float, y: float, height: float) -> None:
        text = SubElement(group, "text", {"class": mark.css}, x=str(x), y=str(y))
        text.text = printable(mark.title)


class Area(Marks):
    """The shape within a series of points, filled by the style sheet."""

    def __init__(self, css: str) -> None:
        self._css = css

    def to_svg(
        self, width: float, height: float, xs: Any, ys: Any, series: Any, palette: Any
    ) -> Element:
        corners = (
            f"{xs.project(point.x, 0, width)},{ys.project(point.y, height, 0)}"
            for point in series.data()
        )
        return Element("polygon", {"class": f"area {self._css}"}, points=" ".join(corners))


class Plot(leather.Chart):  # type: ignore[misc]
    """A chart without leather's legend, since the page's own can wrap and name marks too."""

    def add(self, rows: Sequence[tuple[Any, ...]], shape: Any) -> None:
        if rows:
            shape.legend_to_svg = lambda series, palette: []
            self.add_series(leather.Series(rows), shape)

    def draw(self, height: int, label: str) -> Markup:
        box = f"0 0 {WIDTH} {height}"
        svg = Element("svg", {"viewBox": box, "role": "group", "aria-label": label})
        svg.append(self.to_svg_group(WIDTH, height))
        return Markup(tostring(svg, encoding="unicode"))  # ElementTree has escaped all text


def shortened(name: str, cells: int) -> str:
    """Leaves out the middle, since long names tend to differ at one end."""
    name, half = printable(name), cells // 2
    if cell_len(name) <= cells:
        return name
    return f"{set_cell_size(name, half)}…{set_cell_size(name[::-1], half)[::-1]}"


def clock_axis(
    start: float, end: float, zone: tzinfo | None
) -> tuple[list[float], Callable[..., str]]:
    least = (end - start) / _MOST_TICKS
    gap = next((each for each in ROUND_TIMES if each >= least), math.ceil(least / DAY) * DAY)
    offset = datetime.fromtimestamp(start).astimezone(zone).utcoffset()
    first = start + -(start + (offset.total_seconds() if offset else 0)) % gap
    ticks = [first + gap * index for index in range(int((end - first) // gap) + 1)]
    form = "%b %d" if gap >= DAY else "%H:%M:%S" if gap < MINUTE else "%H:%M"
    if gap < DAY < end - start:
        form = "%a %H:%M"
    return ticks or [start], lambda tick, *_: f"{datetime.fromtimestamp(tick, zone):{form}}"
