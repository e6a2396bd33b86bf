"""The Bayesian lasso of Park and Casella (2008). Its sampler has latent scales, which the density lacks."""

import math

import numpy as np

from .case import Case, Fault, block, compiled, regression, squares

ROWS, SIZE = 40, 5
GRAM, PROJECTED, TOTAL = regression(1, ROWS, [1.0, 0, -0.6, 0, 0.2], 1.3)


@compiled
def log_density(beta, sigma2, penalty):
    total = -((ROWS + SIZE) / 2 + 1) * math.log(sigma2) - squares(beta, GRAM, PROJECTED, TOTAL) / (2 * sigma2)
    for j in range(SIZE):
        total -= penalty * abs(beta[j]) / math.sqrt(sigma2)
    return total + (SIZE + 1) * math.log(penalty) - 0.5 * penalty**2


@compiled
def sweeps(draws, rng, slip):
    sigma2, penalty, weights = 1.0, 1.0, np.ones(SIZE)
    for row in draws:
        beta = block((GRAM + np.diag(weights)) / sigma2, PROJECTED / sigma2, rng, rng.random() < slip[0])
        residual = squares(beta, GRAM, PROJECTED, TOTAL) + (weights * beta**2).sum()
        sigma2 = residual / 2 / rng.standard_gamma((ROWS + SIZE * (1 - slip[1])) / 2)
        for j in range(SIZE):
            weights[j] = rng.wald(penalty * math.sqrt(sigma2) / abs(beta[j]), penalty**2)
        penalty = math.sqrt(rng.standard_gamma(SIZE + 1.0) / ((1 + slip[2]) * (1 / weights).sum() / 2 + 0.5))
        row[:SIZE], row[SIZE], row[SIZE + 1] = beta, sigma2, penalty


CASE = Case(
    "lasso",
    log_density,
    {"beta": f"real[{SIZE}]", "sigma2": "positive", "penalty": "positive"},
    sweeps,
    (
        Fault("a transposed Cholesky factor", "beta", "cholesky-transposed"),
        Fault("the prior's terms left out of the shape", "sigma2"),
        Fault("a half dropped from the rate", "penalty"),
    ),
)
