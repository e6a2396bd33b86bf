"""Binomial rates with a beta prior. Its sampler is collapsed: the prior moves with the rates summed out."""

import math

import numpy as np

from .case import Case, Fault, compiled

TRIALS = np.array([20, 19, 18, 25, 14, 22, 17, 24.0])
CASES = np.array([1, 4, 2, 9, 3, 12, 5, 6.0])


@compiled
def log_beta(a, b):
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@compiled
def log_prior(mean, size):
    return math.log(mean * (1 - mean)) + 2 * math.log(size) - 0.3 * size


@compiled
def log_density(rate, mean, size):
    a, b = mean * size, (1 - mean) * size
    total = log_prior(mean, size) - 8 * log_beta(a, b)
    for j in range(8):
        total += (a + CASES[j] - 1) * math.log(rate[j]) + (b + TRIALS[j] - CASES[j] - 1) * math.log1p(
            -rate[j]
        )
    return total


@compiled
def collapsed(mean, size):
    a, b = mean * size, (1 - mean) * size
    total = log_prior(mean, size) - 8 * log_beta(a, b)
    for j in range(8):
        total += log_beta(a + CASES[j], b + TRIALS[j] - CASES[j])
    return total


@compiled
def sweeps(draws, rng, slip):
    mean, size = 0.3, 10.0
    level = collapsed(mean, size)
    for row in draws:
        for _ in range(2):
            new = 1 / (1 + (1 - mean) / mean * math.exp(0.6 * rng.standard_normal()))
            there, gain = (
                collapsed(new, size),
                (1 - slip[0]) * math.log(new * (1 - new) / (mean * (1 - mean))),
            )
            if -rng.standard_exponential() < there - level + gain:
                mean, level = new, there
            step = 1.1 * rng.standard_normal()
            there = collapsed(mean, size * math.exp(step))
            if -rng.standard_exponential() < there - level + (1 - slip[1]) * step:
                size, level = size * math.exp(step), there
        for j in range(8):
            row[j] = rng.beta(
                mean * size + CASES[j], (1 - mean) * size + TRIALS[j] - (1 - slip[2]) * CASES[j]
            )
        row[8], row[9] = mean, size


CASE = Case(
    "collapsed beta-binomial",
    log_density,
    {"rate": "interval(0, 1)[8]", "mean": "interval(0, 1)", "size": "positive"},
    sweeps,
    (
        Fault("no Jacobian", "mean", "jacobian"),
        Fault("no Jacobian", "size", "jacobian"),
        Fault("the trials in place of the failures", "rate"),
    ),
)
