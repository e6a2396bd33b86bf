"""Plots for a page, as data that the page's template draws in SVG. See `trivet.report.page` for an example.

Marks stretch with the page while text and strokes keep their size, so one drawing suits any screen.
A `colour` is a series' number from 0, or `GREY` or `RED`.
"""

from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trivet.engine import Array

GREY, RED = -1, -2
_SIDE = 1000  # marks are drawn at whole coordinates in a square this wide


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    log: bool = False

    @classmethod
    def covering(cls, values: ArrayLike, log: bool = False) -> Self:
        """An axis that holds the finite values, with a small margin."""
        found = _floats(values)
        found = found[np.isfinite(found) & (found > 0 if log else np.abs(found) < 1e300)]
        found = np.log10(found) if log else found
        low, high = (float(found.min()), float(found.max())) if found.size else (0.0, 1.0)
        margin = max(0.04 * (high - low), 1e-12 * abs(high)) if high - low > 1e-290 else 0.1 * abs(high) + 0.5
        low, high = low - margin, high + margin
        return cls(10**low, 10**high, log) if log else cls(low, high)

    def place(self, values: ArrayLike) -> Array:
        """Positions from 0 to 1. Infinities go to the ends."""
        with np.errstate(all="ignore"):
            value, low, high = (np.log(v) if self.log else _floats(v) for v in (values, self.low, self.high))
            return np.clip((value - low) / (high - low), -0.01, 1.01)

    def ticks(self) -> list[tuple[float, str]]:
        """A few round values: each one's position in percent, and its label."""
        low, high = self.low, self.high
        if self.log and high > 30 * low:
            first, last = ceil(log10(low)), floor(log10(high))
            values = [10.0**power for power in range(first, last + 1, 1 + (last - first) // 5)]
            labels = [f"{value:g}" for value in values]
        else:
            power = floor(log10((high - low) / 5))
            step = next(m * 10.0**power for m in (1, 2, 5, 10) if m * 10.0**power >= (high - low) / 5)
            values = [n * step for n in range(ceil(low / step), floor(high / step) + 1)]
            labels = [f"{value:z,.12g}" if step < 1e5 else f"{value:z.12g}" for value in values]
            if max(map(len, labels)) > 7:
                digits = 1 + floor(log10(max(abs(low), abs(high)))) - power
                labels = [f"{value:z.{digits}g}" for value in values]
            if len(labels) > 3 and sum(map(len, labels)) > 28:  # too many letters for a phone's width
                values, labels = values[::2], labels[::2]
        return [
            (round(100 * at, 1), label) for at, label in zip(self.place(values).tolist(), labels, strict=True)
        ]


@dataclass(frozen=True)
class _Mark:
    kind: str  # its class in the style sheet
    x: Array
    y: Array
    colour: int
    label: str


@dataclass
class Strip:
    """Marks with no axes, which fit in a table's cell. Each method adds a mark and returns the plot."""

    title: str = ""
    x_range: tuple[float, float] | None = None  # by default, whatever holds the marks
    y_range: tuple[float, float] | None = None
    log_x: bool = False
    log_y: bool = False
    height: int = 20  # in pixels
    marks: list[_Mark] = field(default_factory=list)

    def line(self, x: ArrayLike, y: ArrayLike, colour: int = 0, label: str = "", style: str = "line") -> Self:
        """A curve, broken at NaN. Its style is "line", "dashed", "thin" or "faint"."""
        return self._add(style, x, y, colour, label)

    def points(self, x: ArrayLike, y: ArrayLike, colour: int = 0, label: str = "") -> Self:
        return self._add("points", x, y, colour, label)

    def band(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: int = GREY, label: str = ""
    ) -> Self:
        """Shade between two curves."""
        x, low, high = np.broadcast_arrays(_floats(x), _floats(low), _floats(high))
        return self._add("area", np.r_[x, x[::-1]], np.r_[low, high[::-1]], colour, label)

    def rule(
        self, x: float | None = None, y: float | None = None, colour: int = GREY, label: str = ""
    ) -> Self:
        """A dashed line right across the plot, at `x` or at `y`."""
        across = [-np.inf, np.inf]
        return self._add("dashed", across if x is None else x, across if y is None else y, colour, label)

    def shade(self, left: float, right: float, colour: int = GREY, label: str = "") -> Self:
        """Shade the plot's whole height between two values of x."""
        return self.band([left, right], -np.inf, np.inf, colour, label)

    def bar(self, length: float, colour: int = 0) -> Self:
        """A thick line from the origin along x."""
        return self._add("bar", [0, length], 0, colour, "")

    def _add(self, kind: str, x: ArrayLike, y: ArrayLike, colour: int, label: str) -> Self:
        x, y = np.broadcast_arrays(_floats(x), _floats(y))
        self.marks.append(_Mark(kind, x, y, colour, label))
        return self

    def axes(self) -> tuple[Axis, Axis]:
        xs, ys = (np.concatenate([[], *(getattr(mark, side) for mark in self.marks)]) for side in "xy")
        x, y = (
            Axis(*ends, log) if ends and -np.inf < ends[0] < ends[1] < np.inf else Axis.covering(values, log)
            for ends, values, log in ((self.x_range, xs, self.log_x), (self.y_range, ys, self.log_y))
        )
        return x, y

    def paths(self, x_axis: Axis, y_axis: Axis) -> list[tuple[str, int, str]]:
        """Each mark's kind, colour and SVG path."""
        return [
            (m.kind, m.colour, _path(m.kind, _place(x_axis, m.x), 1 - _place(y_axis, m.y)))
            for m in self.marks
        ]


@dataclass
class Plot(Strip):
    """Marks with a title, axes, and a legend of those that have a label."""

    height: int = 190
    x_label: str = ""
    y_label: str = ""
    x_ticks: bool = True
    y_ticks: bool = True

    def legend(self) -> dict[str, int]:
        return {mark.label: mark.colour for mark in self.marks if mark.label}


def _floats(values: ArrayLike) -> Array:
    return np.asarray(values, dtype=float).ravel()


def _place(axis: Axis, values: Array) -> Array:
    return np.where(values == -np.inf, 0.0, axis.place(values))  # which has no logarithm


def _path(kind: str, x: Array, y: Array) -> str:
    spots = np.rint(np.c_[x, y] * _SIDE)
    known = ~np.isnan(spots).any(axis=1)
    if kind == "points":  # a dot is a stroke of no length; those that would coincide are drawn once
        return "".join(f"M{a} {b}h0" for a, b in dict.fromkeys(map(tuple, spots[known].astype(int).tolist())))
    starts = ~np.r_[False, known[:-1]][known] if kind != "area" else np.arange(known.sum()) == 0
    steps = zip(starts.tolist(), spots[known].astype(int).tolist(), strict=True)
    return "".join(f"{'M' if start else ' '}{a} {b}" for start, (a, b) in steps)
