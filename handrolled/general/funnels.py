"""Find the coordinates whose spread follows another's value, as group effects follow their SD.

Derivation: docs/derivations.md, "Straightening the coordinates".
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from trivet.engine import Array

LEAST_LOGIT = -60.0
_POINTS, _MOST_COORDINATES = 1000, 80
_POWERS = (2, 1, -1, -2)  # for the log of an SD, a variance, a precision and an inverse SD
_OFFSETS = (-10.0, -7.0, -5.0, -3.5, -2.0, -0.7, 0.7, 2.0, 3.5)  # of the logit, at the draws' mean
_LEAST_GAIN, _LEAST_EVIDENCE = 0.05, 20.0  # in log density: at one draw, and over all effective ones


class Funnel(NamedTuple):
    """x is near w·free + (1 - w)·(x[centre], or else `level`), with an SD of sd·√w.

    The weight w of its own data has the logit `offset + power · x[scales].sum()`.
    """

    scales: tuple[int, ...]  # one or two
    centre: int  # or -1
    offset: float
    power: float
    free: float
    level: float
    sd: float
    misfit: float  # minus the mean log density

    @property
    def parents(self) -> set[int]:
        return {*self.scales, self.centre} - {-1}


def find_funnels(trace: Array, effective: float, whole: np.ndarray) -> tuple[dict[int, Funnel], list[int]]:
    """The funnel of each coordinate that has one, and an order in which parents come first."""
    size, points = trace.shape[1], trace[:: max(1, len(trace) // _POINTS)]
    usable = np.flatnonzero(~whole & (points.std(axis=0) > 0)).tolist() if size <= _MOST_COORDINATES else []
    scales = [one for one in usable if 0.1 < points[:, one].std() < 10]  # as the log of a vague scale is
    least = max(_LEAST_GAIN, _LEAST_EVIDENCE / min(effective, len(points)))
    best: dict[int, Funnel] = {}
    for child, funnel in (
        fit for scale in scales for fit in _fits(points, usable, usable, (scale,), _POWERS)
    ):
        best[child] = min(best.get(child, funnel), funnel, key=lambda one: one.misfit)
    gains = {child: _plain_misfit(points, child, one) - one.misfit for child, one in best.items()}

    found: dict[int, Funnel] = {}
    order = list(range(size))
    for child in sorted((one for one in gains if gains[one] > least), key=lambda one: -gains[one]):
        first = best[child]
        pairs = [(*first.scales, other) for other in scales if other not in (child, *first.parents)]
        centres = [first.centre] * (first.centre >= 0)
        seconds = [one for pair in pairs for _, one in _fits(points, [child], centres, pair, [first.power])]
        better = [one for one in seconds if one.misfit < first.misfit - least / 2]
        for funnel in (*sorted(better, key=lambda one: one.misfit)[:1], first):
            tried = found | {child: funnel}
            parents = {one: tried[one].parents if one in tried else () for one in range(size)}
            try:
                order = list(TopologicalSorter(parents).static_order())
            except CycleError:
                continue
            found[child] = _tidied(points, child, funnel)
            break
    return found, order


def _fits(
    points: Array, children: list[int], centres: list[int], scales: tuple[int, ...], powers: Sequence[float]
) -> Iterator[tuple[int, Funnel]]:
    """Each child's likeliest funnel in these scales. Given the weights, that is least squares."""
    total, rows = points[:, scales].sum(axis=1), np.arange(len(children))
    origin = points[:, children].mean()  # taken out, so that sums of squares keep their digits
    barred = np.equal.outer(children, [*centres, -1]) | np.isin([*centres, -1], scales)
    found = []
    for power, offset in ((power, offset - power * total.mean()) for power in powers for offset in _OFFSETS):
        w = expit(np.maximum(offset + power * total, LEAST_LOGIT))[:, None]
        root = np.sqrt(w)
        own = (points[:, children] - origin) / root
        pulls = np.column_stack([points[:, centres] - origin, np.ones(len(w))]) * (1 - w) / root
        own_free, pull_free = (root.T @ each / w.sum() for each in (own, pulls))
        own, pulls = own - root * own_free, pulls - root * pull_free
        cross, squares = own.T @ pulls, (pulls**2).sum(axis=0)
        slopes = np.column_stack(
            [np.ones((len(children), len(centres))), cross[:, -1] / (squares[-1] + 1e-300)]
        )
        before = (own**2).sum(axis=0)[:, None]
        left = before - 2 * slopes * cross + slopes**2 * squares
        left[barred | (left < 1e-11 * before + 1e-300)] = np.inf  # which would be rounding error
        at = left.argmin(axis=1)
        sds = np.sqrt(left[rows, at] / len(w))
        free = origin + own_free[0] - slopes[rows, at] * pull_free[0, at]
        constants = np.outer(np.ones(len(rows)), [offset, power])
        found.append(
            np.column_stack(
                [at, constants, free, origin + slopes[:, -1], sds, np.log(sds * np.exp(np.log(root).mean()))]
            )
        )
    table = np.array(found)
    for child, (at, *rest) in zip(children, table[table[..., -1].argmin(axis=0), rows].tolist(), strict=True):
        if child not in scales:
            yield child, Funnel(scales, [*centres, -1][int(at)], *rest)


def _tidied(points: Array, child: int, funnel: Funnel) -> Funnel:
    """Noise in either constant would be magnified at an end of the funnel, so a plain value is preferred."""
    w = expit(np.maximum(funnel.offset + funnel.power * points[:, funnel.scales].sum(axis=1), LEAST_LOGIT))
    mean, error = points[:, child].mean(), 4 * funnel.sd
    return funnel._replace(
        free=funnel.free if abs(funnel.free - mean) > error / np.sqrt(w.sum()) or w.max() > 0.9 else mean,
        level=funnel.level if abs(funnel.level) > error / np.sqrt(np.sum((1 - w) ** 2 / w)) else 0.0,
    )


def _plain_misfit(points: Array, child: int, funnel: Funnel) -> float:
    """That of a straight line in the same parents, which the mixture can follow by itself."""
    parents = points[:, sorted(funnel.parents)]
    parents, y = parents - parents.mean(axis=0), points[:, child] - points[:, child].mean()
    return float(np.log(np.std(y - parents @ np.linalg.lstsq(parents, y)[0]) + 1e-300))
