"""A probit with a learnt ridge, by the latent variables of Albert and Chib (1993)."""

import math

import numpy as np

from .case import Case, Fault, block, compiled

ROWS, SIZE = 24, 3
_RNG = np.random.default_rng(4)
X = _RNG.standard_normal((ROWS, SIZE)) + 0.5 * _RNG.standard_normal((ROWS, 1))
SIGNS = np.sign(0.3 + X @ [0.6, -0.4, 0] + _RNG.standard_normal(ROWS))
GRAM = X.T @ X


@compiled
def log_density(alpha, beta, tau2):
    total = -((alpha - 1) ** 2) / 2 - (SIZE / 2 + 4) * math.log(tau2) - (1 + (beta**2).sum() / 2) / tau2
    for i in range(ROWS):
        eta = alpha + X[i, 0] * beta[0] + X[i, 1] * beta[1] + X[i, 2] * beta[2]
        total += math.log(math.erfc(-SIGNS[i] * eta / math.sqrt(2)))
    return total


@compiled
def beyond(bound, rng):
    """A standard normal above `bound`, by Robert's (1995) exponential proposals."""
    z, accepted, rate = 0.0, False, (bound + math.sqrt(bound**2 + 4)) / 2
    while not accepted:
        if bound < 0.2:
            z = rng.standard_normal()
            accepted = z > bound
        else:
            z = bound + rng.standard_exponential() / rate
            accepted = rng.standard_exponential() > (z - rate) ** 2 / 2
    return z


@compiled
def sweeps(draws, rng, slip):
    alpha, beta, tau2, z = 0.0, np.zeros(SIZE), 0.5, np.zeros(ROWS)
    for row in draws:
        total, shift = 0.0, np.zeros(SIZE)
        for i in range(ROWS):
            slopes = X[i, 0] * beta[0] + X[i, 1] * beta[1] + X[i, 2] * beta[2]
            z[i] = alpha + slopes + SIGNS[i] * beyond(-SIGNS[i] * (alpha + slopes), rng)
            total += z[i] - slopes
        alpha = (total + 1 - slip[0]) / (ROWS + 1) + rng.standard_normal() / math.sqrt(ROWS + 1)
        for i in range(ROWS):
            for j in range(SIZE):
                shift[j] += X[i, j] * (z[i] - (1 - slip[1]) * alpha)
        beta = block(GRAM + np.eye(SIZE) / tau2, shift, rng)
        tau2 = (1 + (beta**2).sum() / 2) / rng.standard_gamma(3 + SIZE * (1 + slip[2]) / 2)
        row[0], row[1 : SIZE + 1], row[SIZE + 1] = alpha, beta, tau2


CASE = Case(
    "probit",
    log_density,
    {"alpha": "real", "beta": f"real[{SIZE}]", "tau2": "positive"},
    sweeps,
    (
        Fault("the prior's mean dropped", "alpha", "prior-mean"),
        Fault("the intercept not subtracted", "beta", "offset-missing"),
        Fault("a half dropped from the shape", "tau2"),
    ),
)
