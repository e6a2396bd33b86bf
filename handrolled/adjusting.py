"""How pilot runs adjust their steps, from the share of proposals that were accepted, and their own length."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from trivet.engine import Array

from .chains import autocorrelation_times

FEW_SCALES = 12  # a proposal seldom fits more than these at once, and slices along each cost too much
_BLOCK_ACCEPTANCE = 0.25  # below which steps are shortened
_SLOW = 4.0  # sweeps for one independent draw
_MOST_STEPS = 30
_MOST_DOUBLINGS, _MOST_COST = 4, 5e9  # the cost is of one run, in rough nanoseconds


def _room(acceptance: float, wanted: float) -> float:
    """By what factor a proposal's error may grow. Acceptance is about 2Φ(-error)."""
    quantile = NormalDist().inv_cdf
    return min(quantile(wanted / 2) / quantile(acceptance / 2), 3)


def adjusted_step(step: float, acceptance: float, wanted: float) -> float:
    """Steps end at 1, which is an independence sampler."""
    return float(np.clip(step * _room(acceptance, wanted), 1e-3, 1))


def adjusted_block_step(step: float, acceptance: float, scales: int) -> float:
    """A block of many scales that has once fitted badly keeps to windows of a fifth of it, or less."""
    longest = 0.45 if scales > FEW_SCALES and (step < 1 or acceptance < 0.5) else 1.0
    return min(adjusted_step(step, acceptance, _BLOCK_ACCEPTANCE), longest)


def block_settings(step: float, caution: float, tries: int, scales: int) -> dict[str, Any]:
    """A plan's caution and steps, for a sweep that is worth `tries` independent proposals."""
    if scales > FEW_SCALES and step < 1:  # cautious windows are short enough to free a scale from its tail
        caution, tries = 0.4, 2
    return {"caution": caution, "steps": min(math.ceil(tries / step**2), _MOST_STEPS)}


def adjusted_leaps(leaps: int, acceptance: float, wanted: float) -> int:
    """A path's error goes as the square of its leaps' length."""
    if leaps == 2 and acceptance > 0.96:
        return 1
    return math.ceil(leaps / math.sqrt(_room(acceptance, wanted)))


def lengthened(
    trace: Array, block: slice, run: Callable[[Array, Array], Array], cost: float
) -> tuple[Array, Array]:
    """Go on while trace[draw, block] moves slowly and is worth too few draws to fit a proposal to.

    `run(trace, effective)` fits one, and returns as many draws again, at `cost` each. Returns all the
    draws, and the last run's.
    """
    last = trace
    for _ in range(_MOST_DOUBLINGS):
        effective = len(trace) / autocorrelation_times(trace)
        enough = effective[block].min(initial=np.inf) > 150 + 15 * len(effective[block])
        if enough or autocorrelation_times(last)[block].max() < _SLOW or cost * len(trace) > _MOST_COST:
            break
        last = run(trace, effective)
        trace = np.vstack([trace, last])
    return trace, last
