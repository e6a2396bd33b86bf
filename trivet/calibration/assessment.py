"""Whether the replications' mean gaps are zero, and how small a fault would have shown."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from trivet.calibration.scores import LEVELS
from trivet.engine import Array

# How each quantity's share of the false-alarm rate is divided among its scores.
_WEIGHTS = np.r_[0.4, 0.25, 0.15, np.full(len(LEVELS), 0.2 / len(LEVELS))]
_POWER = special.ndtri(0.95)
_HALVINGS = 20


@dataclass(frozen=True)
class Assessment:
    """Each array is [quantity, score], but for `resolution[quantity]`."""

    mean: Array
    band: Array  # about how far from zero a mean may be
    excess: Array  # the test statistic over its critical value: beyond 1 is an alarm
    resolution: Array


def assess(gaps: Array, slopes: Array, alpha: float) -> Assessment:
    """Test `gaps[replication, quantity, score]` at the rate `alpha` in all, by Bonferroni's rule.

    `slopes[quantity, 2]` are means over the replications.
    """
    count, quantities, _ = gaps.shape
    critical = critical_values(alpha, quantities)
    statistic = np.array([_likelihood_root(gaps[:, quantity]) for quantity in range(quantities)])
    variance = gaps.var(axis=0, dtype=float)
    error = np.sqrt(variance / count)
    # Where gaps vary little, it is the bound on the tilt that decides how large a mean must be.
    band = np.where(critical * error <= variance, critical * error, (critical**2 / count + variance) / 2)
    band = np.where(variance > 0, band, critical**2 / count / 2)
    with np.errstate(divide="ignore"):
        resolution = ((band + _POWER * error)[:, :2] / np.maximum(slopes, 0)).max(axis=1)
    return Assessment(gaps.mean(axis=0, dtype=float), band, statistic / critical, resolution)


def critical_values(alpha: float, quantities: int) -> Array:
    """The two-sided limit of each score's statistic."""
    return -special.ndtri(alpha * _WEIGHTS / quantities / 2)


def _likelihood_root(gaps: Array) -> Array:
    """For each column, the root of twice the empirical log likelihood ratio against a mean of zero.

    It is a z-score that allows for skew. Keeping the tilt within 1 also allows for gaps anywhere
    in ±1 that haven't yet been seen, so a rare event's absence raises no alarm.
    """
    gaps = gaps * np.sign(gaps.sum(axis=0, dtype=float))
    low, step = np.zeros(gaps.shape[1]), 1.0
    for _ in range(_HALVINGS):
        step /= 2
        low += step * ((gaps / (1 + (low + step) * gaps)).sum(axis=0) > 0)
    return np.sqrt(2 * np.maximum(np.log1p(low * gaps).sum(axis=0), 0))
