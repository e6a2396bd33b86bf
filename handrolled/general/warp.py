"""A map from coordinates z, in which the posterior is nearly standard normal, to the coordinates x.

Each coordinate follows a broken line, which takes out its skew, and is then placed in its funnel, if any.
Derivation: docs/derivations.md, "Straightening the coordinates".
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from trivet.engine import Array

from ..jit import inner, kernel
from ..updates.mixture import covariance_of
from .funnels import LEAST_LOGIT, find_funnels

KNOTS = np.array([-2.6, -1.9, -1.2, -0.4, 0.4, 1.2, 1.9, 2.6])
_TRUSTED = 400  # effective draws, at which the quantiles count for as much as a straight line does


class Warp(NamedTuple):
    """Each array but the first has a row for each coordinate."""

    order: np.ndarray  # in which a coordinate's parents come before it
    lines: Array  # the broken line's value at each of KNOTS
    parents: np.ndarray  # a funnel's two scales and its centre, each of which may be -1
    funnels: Array  # its offset, power, free, level and sd


def no_warp(size: int) -> Warp:
    return Warp(np.arange(size), np.tile(KNOTS, (size, 1)), np.full((size, 3), -1), np.zeros((size, 5)))


def fit_warp(trace: Array, effective: float, whole: np.ndarray) -> Warp:
    """To trace[draw, coordinate], which is worth so many draws. An integer's coordinate is left as it is."""
    found, order = find_funnels(trace, effective, whole)
    warp = no_warp(len(whole))._replace(order=np.array(order))
    for child, one in found.items():
        warp.parents[child] = *(*one.scales, -1)[:2], one.centre
        warp.funnels[child] = one.offset, one.power, one.free, one.level, one.sd
    left = straighten(warp, trace)[0]
    quantiles = np.quantile(left, ndtr(KNOTS), axis=0).T
    sds = np.maximum(left.std(axis=0), 1e-9 * abs(left).max(axis=0) + 1e-100)
    straight = left.mean(axis=0)[:, None] + sds[:, None] * KNOTS
    # Noise in a line counts for more in a coordinate that the others pin down.
    freedom = 1 / np.linalg.inv(covariance_of(left) / np.outer(sds, sds)).diagonal()[:, None]
    lines = straight + (quantiles - straight) / (1 + _TRUSTED / (effective * freedom))
    return warp._replace(lines=np.ascontiguousarray(np.where(whole[:, None], KNOTS, lines)))


@inner
def _interpolate(sources: Array, targets: Array, value: float) -> tuple[float, float]:
    """The broken line through the knots, which runs straight on past the ends, and its slope."""
    at = 0
    while at < len(sources) - 2 and value > sources[at + 1]:
        at += 1
    slope = (targets[at + 1] - targets[at]) / (sources[at + 1] - sources[at])
    return targets[at] + slope * (value - sources[at]), slope


@inner
def _place(warp: Warp, i: int, x: Array) -> tuple[float, float]:
    """A coordinate's location and scale, given its parents."""
    parents, own = warp.parents[i], warp.funnels[i]
    if parents[0] < 0:
        return 0.0, 1.0
    total = x[parents[0]] + (x[parents[1]] if parents[1] >= 0 else 0.0)
    w = 1 / (1 + math.exp(-max(own[0] + own[1] * total, LEAST_LOGIT)))
    return w * own[2] + (1 - w) * (x[parents[2]] if parents[2] >= 0 else own[3]), own[4] * math.sqrt(w)


@inner
def bend(warp: Warp, z: Array, x: Array) -> float:
    """Write the x at z, and return the log Jacobian."""
    log_jacobian = 0.0
    for at in range(len(warp.order)):
        i = int(warp.order[at])
        location, scale = _place(warp, i, x)
        value, slope = _interpolate(KNOTS, warp.lines[i], z[i])
        x[i] = location + scale * value
        log_jacobian += math.log(scale * slope)
    return log_jacobian


@kernel
def _straighten(warp: Warp, xs: Array, zs: Array, log_jacobians: Array) -> None:
    for row in range(len(xs)):
        for at in range(len(warp.order)):
            i = int(warp.order[at])
            location, scale = _place(warp, i, xs[row])
            zs[row, i], slope = _interpolate(warp.lines[i], KNOTS, (xs[row, i] - location) / scale)
            log_jacobians[row] += math.log(scale / slope)


def straighten(warp: Warp, xs: Array) -> tuple[Array, Array]:
    """The z at each of xs[point, coordinate], and `bend`'s log Jacobian there."""
    zs, log_jacobians = np.empty(xs.shape), np.zeros(len(xs))
    _straighten(warp, np.ascontiguousarray(xs), zs, log_jacobians)
    return zs, log_jacobians
