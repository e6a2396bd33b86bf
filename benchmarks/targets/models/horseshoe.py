"""A horseshoe regression, by the auxiliary variables of Makalic and Schmidt (2016)."""

import math

import numpy as np

from .case import Case, Fault, block, compiled, regression, squares

ROWS, SIZE = 40, 4
GRAM, PROJECTED, TOTAL = regression(5, ROWS, [1.2, 0, -0.5, 0], 1.0)


@compiled
def log_density(beta, local, tau, sigma2):
    total = -(ROWS / 2 + 1) * math.log(sigma2) - squares(beta, GRAM, PROJECTED, TOTAL) / (2 * sigma2)
    for j in range(SIZE):
        total -= math.log(local[j] * tau * (1 + local[j] ** 2)) + (beta[j] / (local[j] * tau)) ** 2 / 2
    return total - math.log1p(tau**2)


@compiled
def sweeps(draws, rng, slip):
    local2, tau2, sigma2 = np.ones(SIZE), 1.0, 1.0
    for row in draws:
        weight = 1 + slip[0]
        beta = block(weight * GRAM / sigma2 + np.diag(1 / (local2 * tau2)), weight * PROJECTED / sigma2, rng)
        sigma2 = squares(beta, GRAM, PROJECTED, TOTAL) / 2 / rng.standard_gamma(ROWS / 2)
        for j in range(SIZE):
            nu = (1 + 1 / local2[j]) / rng.standard_exponential()
            local2[j] = (1 / nu + (1 + slip[1]) * beta[j] ** 2 / (2 * tau2)) / rng.standard_exponential()
        xi = (1 + 1 / tau2) / rng.standard_exponential()
        tau2 = (1 / xi + (beta**2 / local2).sum() / 2) / rng.standard_gamma((SIZE + 1 + slip[2]) / 2)
        row[:SIZE], row[SIZE : 2 * SIZE], row[-2], row[-1] = beta, np.sqrt(local2), math.sqrt(tau2), sigma2


CASE = Case(
    "horseshoe",
    log_density,
    {"beta": f"real[{SIZE}]", "local": f"positive[{SIZE}]", "tau": "positive", "sigma2": "positive"},
    sweeps,
    (
        Fault("the likelihood counted twice", "beta", "likelihood-weight"),
        Fault("a half dropped from the scale", "local"),
        Fault("a shape that is a half too large", "tau", "jacobian"),
    ),
)
