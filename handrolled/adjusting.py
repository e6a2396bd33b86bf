"""How pilot runs lengthen or shorten steps, from the share of proposals that were accepted."""

import math
from statistics import NormalDist

import numpy as np


def _room(acceptance: float, wanted: float) -> float:
    """By what factor a proposal's error may grow. Acceptance is about 2Φ(-error)."""
    quantile = NormalDist().inv_cdf
    return min(quantile(wanted / 2) / quantile(acceptance / 2), 3)


def adjusted_step(step: float, acceptance: float, wanted: float) -> float:
    """Steps end at 1, which is an independence sampler."""
    return float(np.clip(step * _room(acceptance, wanted), 1e-3, 1))


def adjusted_leaps(leaps: int, acceptance: float, wanted: float) -> int:
    """A path's error goes as the square of its leaps' length."""
    return math.ceil(leaps / math.sqrt(_room(acceptance, wanted)))
