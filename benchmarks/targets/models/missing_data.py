"""A bivariate normal with missing values, after Hoff (2009), section 7.5, on simulated data.

The covariance is kept as the first variance, the regression's slope and the residual variance.
"""

import math

import numpy as np

from .case import Case, Fault, block, compiled

ROWS, MISSING = 14, 3  # the second measurement is missing in the first rows
Y = np.random.default_rng(7).multivariate_normal([5, 6], [[4, 2.4], [2.4, 3]], ROWS)


@compiled
def sums(theta, imputed, slope):
    """Of the first deviations' squares, their products with the second, and the residuals' squares."""
    first = across = residual = 0.0
    for i in range(ROWS):
        one, other = Y[i, 0] - theta[0], (imputed[i] if i < MISSING else Y[i, 1]) - theta[1]
        first, across, residual = first + one**2, across + one * other, residual + (other - slope * one) ** 2
    return first, across, residual


@compiled
def log_density(theta, imputed, slope, first2, residual2):
    first, _, residual = sums(theta, imputed, slope)
    total = -(ROWS / 2 + 4) * math.log(first2 * residual2) - (6 + first / 2) / first2
    return total - (4 + residual / 2) / residual2 - slope**2 / 2 - ((theta - 4) ** 2).sum() / 8


@compiled
def sweeps(draws, rng, slip):
    imputed, slope, first2, residual2 = np.full(MISSING, 6.0), 0.5, 3.0, 2.0
    for row in draws:
        precision = np.array([[slope**2, -slope], [-slope, 1.0]]) / residual2
        precision[0, 0] += 1 / first2
        shift = precision[0] * Y[:, 0].sum() + precision[1] * (Y[MISSING:, 1].sum() + imputed.sum()) + 1
        theta = block(ROWS * precision + np.eye(2) / 4, shift, rng, rng.random() < slip[0])
        first, across, _ = sums(theta, imputed, slope)
        first2 = (6 + first / 2) / rng.standard_gamma(ROWS / 2 + 3)
        weight = first / residual2 + 1
        slope = across / residual2 / weight + rng.standard_normal() / math.sqrt(weight)
        rate = 4 + sums(theta, imputed, slope)[2] / 2
        residual2 = rate ** (1 - 2 * slip[1]) / rng.standard_gamma(ROWS / 2 + 3)
        for i in range(MISSING):
            mean = theta[1] + slope * (Y[i, 0] - theta[0])
            imputed[i] = mean + residual2 ** (0.5 - slip[2] / 4) * rng.standard_normal()
        row[:2], row[2 : 2 + MISSING], row[-3], row[-2], row[-1] = theta, imputed, slope, first2, residual2


CASE = Case(
    "Hoff's missing data",
    log_density,
    {
        "theta": "real[2]",
        "imputed": f"real[{MISSING}]",
        "slope": "real",
        "first2": "positive",
        "residual2": "positive",
    },
    sweeps,
    (
        Fault("a transposed Cholesky factor", "theta", "cholesky-transposed"),
        Fault("the rate as the scale", "residual2", "rate-as-scale"),
        Fault("the SD as the variance", "imputed", "conditional-scale"),
    ),
)
