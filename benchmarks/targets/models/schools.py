"""The hierarchical normal model of Hoff (2009), section 8.3, on simulated scores."""

import math

import numpy as np

from .case import Case, Fault, compiled

COUNTS = np.array([5, 8, 4, 12, 6, 9, 3, 7.0])
MEANS = np.array([51.2, 44.9, 57.3, 48.1, 40.6, 53.8, 61.0, 46.5])
WITHIN = 3900.0  # the sum of squares about the groups' means


@compiled
def log_density(theta, mu, sigma2, tau2):
    residual, spread = WITHIN, 0.0
    for j in range(8):
        residual += COUNTS[j] * (theta[j] - MEANS[j]) ** 2
        spread += (theta[j] - mu) ** 2
    total = -(COUNTS.sum() / 2 + 1.5) * math.log(sigma2) - (residual + 100) / (2 * sigma2)
    return total - 7 * math.log(tau2) - (spread + 100) / (2 * tau2) - (mu - 45) ** 2 / 50


@compiled
def sweeps(draws, rng, slip):
    mu, sigma2, tau2 = 50.0, 80.0, 25.0
    for row in draws:
        residual, total, spread = WITHIN, 0.0, 0.0
        for j in range(8):
            variance = 1 / (COUNTS[j] / sigma2 + 1 / tau2)
            mean = variance * (COUNTS[j] * MEANS[j] / sigma2 + (1 - slip[0]) * mu / tau2)
            row[j] = mean + math.sqrt(variance) * rng.standard_normal()
            residual += COUNTS[j] * (row[j] - MEANS[j]) ** 2
            total += row[j]
        sigma2 = (residual + 100) / 2 / rng.standard_gamma((1 + COUNTS.sum() - 8 * slip[1]) / 2)
        prior = 25 ** (1 - slip[3] / 2)
        variance = 1 / (8 / tau2 + 1 / prior)
        mu = variance * (total / tau2 + 45 / prior) + variance ** (0.5 + slip[2] / 2) * rng.standard_normal()
        for j in range(8):
            spread += (row[j] - mu) ** 2
        tau2 = (spread + 100) / 2 / rng.standard_gamma(6.0)
        row[8], row[9], row[10] = mu, sigma2, tau2


CASE = Case(
    "Hoff's hierarchical normal",
    log_density,
    {"theta": "real[8]", "mu": "real", "sigma2": "positive", "tau2": "positive"},
    sweeps,
    (
        Fault("the prior's mean dropped", "theta", "prior-mean"),
        Fault("a degree of freedom lost for each group", "sigma2"),
        Fault("the variance as the SD", "mu", "conditional-scale"),
        Fault("the prior's SD as its variance", "mu", "prior-scale"),
    ),
)
