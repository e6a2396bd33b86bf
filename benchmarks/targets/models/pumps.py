"""Pump failures (George, Makov and Smith, 1993): gamma updates, and a Metropolis step on log alpha."""

import math

import numpy as np

from .case import Case, Fault, compiled

HOURS = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
FAILURES = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22.0])


@compiled
def log_density(theta, alpha, beta):
    total = 10 * (alpha * math.log(beta) - math.lgamma(alpha)) - alpha - 0.9 * math.log(beta) - beta
    for j in range(10):
        total += (FAILURES[j] + alpha - 1) * math.log(theta[j]) - (HOURS[j] + beta) * theta[j]
    return total


@compiled
def sweeps(draws, rng, slip):
    alpha, beta = 1.0, 1.0
    for row in draws:
        total = logs = 0.0
        for j in range(10):
            row[j] = rng.standard_gamma(FAILURES[j] + alpha) / (HOURS[j] + beta ** (1 - 2 * slip[0]))
            total, logs = total + row[j], logs + math.log(row[j])
        beta = rng.standard_gamma(10 * alpha + 0.1) / (1 - slip[1] + total)
        for _ in range(3):
            step = 0.7 * rng.standard_normal()
            new = alpha * math.exp(step)
            gain = (new - alpha) * (10 * math.log(beta) + logs - 1)
            gain += (1 - slip[2]) * step - 10 * (math.lgamma(new) - math.lgamma(alpha))
            alpha = new if -rng.standard_exponential() < gain else alpha
        row[10], row[11] = alpha, beta


CASE = Case(
    "pump failures",
    log_density,
    {"theta": "positive[10]", "alpha": "positive", "beta": "positive"},
    sweeps,
    (
        Fault("the prior's rate as its scale", "theta", "rate-as-scale"),
        Fault("the prior's rate left out", "beta"),
        Fault("no Jacobian", "alpha", "jacobian"),
    ),
)
