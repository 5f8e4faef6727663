"""Charts as SVG that needs no script or style sheet, so that a page and a PDF show the same picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo
from math import ceil, floor, log10

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 680, 56, 50, 8, 20
INK, GRID, SOFT = "#1a5dbe", "#dde2e9", "#566274"
TONES = {"bad": "#b3211a", "warn": "#b97300", "plain": SOFT}
MOST_TICKS = 8
GAP_STEPS = 3
"""A line is broken where values are this many of their usual steps apart."""

_LABEL = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}" font-size="10" fill="{}">{}</text>')
_RULE = Markup('<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}" stroke-dasharray="{}"/>')
_LINE = Markup('<path d="{}" fill="none" stroke="{}" stroke-linejoin="round" stroke-linecap="round"/>')
_DOT = Markup('<circle cx="{:.1f}" cy="{:.1f}" r="1.4" fill="{}"/>')
_BAR = Markup('<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>')
_FRAME = Markup('<svg viewBox="0 0 {0} {1}" width="{0}" height="{1}" role="img" aria-label="{2}">{3}</svg>')


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def share(self, value: ArrayLike) -> np.ndarray:
        return (np.asarray(value, float) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Level:
    """A dashed line across a chart, such as a limit, with one word beside it. `tone` is a key of TONES."""

    value: float
    label: str
    tone: str = "plain"


def number_axis(low: float, high: float, most_ticks: int = MOST_TICKS) -> Axis:
    """With ticks at round numbers."""
    if high - low <= 1e-9 * abs(high):
        low, high = low - (half := abs(high) / 100 or 1), high + half
    power = 10.0 ** floor(log10((high - low) / most_ticks))
    step = next(each * power for each in (1, 2, 5, 10) if (high - low) / (each * power) <= most_ticks)
    style = f"z,.{max(0, -floor(log10(step)))}f" if step > 1e-6 and max(-low, high) < 1e7 else "z.4g"
    values = (count * step for count in range(ceil(low / step), floor(high / step) + 1))
    return Axis(low, high, [(value, format(value, style).replace("-", "−")) for value in values])


def day_axis(start: datetime, end: datetime, zone: tzinfo) -> Axis:
    """In seconds since 1970, with ticks at midnights in the zone."""
    first, days = start.astimezone(zone).date(), max(1, round((end - start) / timedelta(days=1)))
    marked = (first + timedelta(days=day) for day in range(0, days, ceil(days / MOST_TICKS)))
    style = "%b" if days <= 366 else "%b %Y"
    ticks = [(datetime.combine(day, time(), zone).timestamp(), f"{day.day} {day:{style}}") for day in marked]
    return Axis(start.timestamp(), end.timestamp(), ticks)


def line_chart(
    title: str,
    x: ArrayLike,
    y: ArrayLike,
    across: Axis,
    *,
    levels: Sequence[Level] = (),
    height: int = 120,
    least_span: float = 0,
    has_gaps: bool = True,
) -> Markup:
    """Values in order of `x`. However many there are, the least and greatest at each place are drawn.

    Args:
        title: For those who cannot see it.
        least_span: Of the vertical axis.
        has_gaps: An unusually long step is a gap in the data, which the line does not cross.
    """
    x, y = np.asarray(x, float), np.asarray(y, float)
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    shown = [*([y.min(), y.max()] if y.size else []), *(level.value for level in levels)] or [0.0]
    span = max(shown) - min(shown)
    margin = max(span / 8, (least_span - span) / 2)
    plot = _Plot(across, number_axis(min(shown) - margin, max(shown) + margin, 4), height)
    marks = _strokes(plot.x(x), plot.y(y), has_gaps) if y.size else []
    for level in levels:
        at, colour = plot.y(level.value), TONES[level.tone]
        marks.append(_RULE.format(LEFT, at, WIDTH - RIGHT, at, colour, "5 3"))
        marks.append(_LABEL.format(WIDTH - RIGHT + 4, at + 3.5, "start", colour, level.label))
    return plot.drawn(title, marks)


def bar_chart(title: str, edges: ArrayLike, percents: ArrayLike, across: Axis, *, height: int = 90) -> Markup:
    """A bar from 0 to 100 between each two edges."""
    plot = _Plot(across, number_axis(0, 100, 2), height)
    sides, tops = plot.x(edges), plot.y(percents)
    bars = zip(sides, tops, np.diff(sides) * 0.85, plot.y(0) - tops, strict=False)
    return plot.drawn(title, [_BAR.format(*bar, INK) for bar in bars])


@dataclass(frozen=True)
class _Plot:
    across: Axis
    up: Axis
    height: int

    def x(self, value: ArrayLike) -> np.ndarray:
        return LEFT + (WIDTH - LEFT - RIGHT) * self.across.share(value)

    def y(self, value: ArrayLike) -> np.ndarray:
        return self.height - BOTTOM - (self.height - BOTTOM - TOP) * self.up.share(value)

    def drawn(self, title: str, marks: Sequence[Markup]) -> Markup:
        foot = self.height - BOTTOM
        grid = [_RULE.format(LEFT, foot, WIDTH - RIGHT, foot, SOFT, "none")]
        for value, label in self.up.ticks:
            grid.append(_RULE.format(LEFT, self.y(value), WIDTH - RIGHT, self.y(value), GRID, "none"))
            grid.append(_LABEL.format(LEFT - 5, self.y(value) + 3.5, "end", SOFT, label))
        for value, label in self.across.ticks:
            grid.append(_RULE.format(self.x(value), foot, self.x(value), foot + 4, SOFT, "none"))
            grid.append(_LABEL.format(self.x(value), foot + 15, "middle", SOFT, label))
        return _FRAME.format(WIDTH, self.height, title, Markup().join([*grid, *marks]))


def _strokes(x: np.ndarray, y: np.ndarray, has_gaps: bool) -> list[Markup]:
    """A line for each run of values, or a dot for one that stands alone, in the picture's own units."""
    firsts = np.flatnonzero(np.diff(np.floor(x), prepend=-np.inf))
    columns = zip(firsts, np.split(y, firsts[1:]), strict=True)
    kept = np.unique([first + pick(column) for first, column in columns for pick in (np.argmin, np.argmax)])
    longest_step = max(2, GAP_STEPS * np.median(steps)) if (steps := np.diff(np.unique(x))).size else 0
    marks = []
    for run in np.split(kept, np.flatnonzero(has_gaps & (np.diff(x[kept]) > longest_step)) + 1):
        path = "M" + "L".join(f"{x[each]:.1f} {y[each]:.1f}" for each in run)
        marks.append(_LINE.format(path, INK) if run.size > 1 else _DOT.format(x[run[0]], y[run[0]], INK))
    return marks
