"""A mixture of two normals with exchangeable priors. Its sampler allocates each point to one."""

import math

import numpy as np

from .case import Case, Fault, compiled

_RNG = np.random.default_rng(2)
Y = np.concatenate([_RNG.normal(-2.5, 0.8, 14), _RNG.normal(3, 1.2, 10)])


@compiled
def log_density(mu, variance, w):
    total, first, second = 0.0, w[0] / math.sqrt(variance[0]), w[1] / math.sqrt(variance[1])
    for y in Y:
        one, other = (y - mu[0]) ** 2 / (2 * variance[0]), (y - mu[1]) ** 2 / (2 * variance[1])
        total += math.log(first * math.exp(-one) + second * math.exp(-other))
    for c in range(2):
        total += math.log(w[c]) - mu[c] ** 2 / 18 - 5 * math.log(variance[c]) - 4 / variance[c]
    return total


@compiled
def sweeps(draws, rng, slip):
    side = 1.0 if rng.random() < 0.5 else -1.0
    mu, variance, w = np.array([-2.5, 2.5]) * side, np.ones(2), np.full(2, 0.5)
    for row in draws:
        sums = np.zeros((2, 3))
        for y in Y:
            logs = (y - mu[0]) ** 2 / (2 * variance[0]) - (y - mu[1]) ** 2 / (2 * variance[1])
            odds = w[1] / w[0] * math.sqrt(variance[0] / variance[1]) * math.exp(min(logs, 600))
            c = int(rng.random() * (1 + odds) > 1)
            sums[c, 0], sums[c, 1], sums[c, 2] = sums[c, 0] + 1, sums[c, 1] + y, sums[c, 2] + y * y
        for c in range(2):
            count, total, square = sums[c]
            w[c] = rng.standard_gamma(max(count + 2 * (1 - slip[0]), 0.1))
            precision = count / variance[c] + 9 ** (slip[1] / 2 - 1)
            mu[c] = total / variance[c] / precision + rng.standard_normal() / math.sqrt(precision)
            residual = square - 2 * mu[c] * total + count * mu[c] ** 2
            variance[c] = (4 + residual * (1 + slip[2]) / 2) / rng.standard_gamma(4 + count / 2)
        w /= w.sum()
        row[:2], row[2:4], row[4:] = mu, variance, w


CASE = Case(
    "mixture",
    log_density,
    {"mu": "real[2]", "variance": "positive[2]", "w": "simplex[2]"},
    sweeps,
    (
        Fault("the prior's counts left out", "w"),
        Fault("the prior's SD as its variance", "mu", "prior-scale"),
        Fault("a half dropped from the scale", "variance"),
    ),
    lambda draws: np.where(draws[:, :1] < draws[:, 1:2], draws, draws[:, [1, 0, 3, 2, 5, 4]]),
)
