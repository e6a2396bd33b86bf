"""Variable selection with a normal spike and slab (George and McCulloch, 1993), and a learnt share."""

import math

import numpy as np

from .case import Case, Fault, block, compiled, regression, squares

ROWS, SIZE, SPIKE, SLAB = 30, 4, 0.2, 1.5
GRAM, PROJECTED, TOTAL = regression(6, ROWS, [0.8, 0, -0.5, 0.1], 1.2)


@compiled
def log_density(beta, gamma, share, sigma2):
    total = -(ROWS / 2 + 3) * math.log(sigma2) - (2 + squares(beta, GRAM, PROJECTED, TOTAL) / 2) / sigma2
    for j in range(SIZE):
        sd, chance = (SLAB, share) if gamma[j] else (SPIKE, 1 - share)
        total += math.log(chance / sd) - (beta[j] / sd) ** 2 / 2
    return total + math.log(share * (1 - share))


@compiled
def sweeps(draws, rng, slip):
    gamma, share, sigma2 = np.ones(SIZE), 0.5, 1.0
    for row in draws:
        variances = (SPIKE + gamma * (SLAB - SPIKE)) ** (2 - slip[0])
        beta = block(GRAM / sigma2 + np.diag(1 / variances), PROJECTED / sigma2, rng)
        for j in range(SIZE):
            against = (1 - slip[1]) * math.log(SLAB / SPIKE) + beta[j] ** 2 * (SLAB**-2 - SPIKE**-2) / 2
            gamma[j] = rng.random() * (1 + (1 - share) / share * math.exp(against)) < 1
        share = rng.beta(2 + gamma.sum() - slip[2], 2 + SIZE - gamma.sum() - slip[2])
        sigma2 = (2 + squares(beta, GRAM, PROJECTED, TOTAL) / 2) / rng.standard_gamma(ROWS / 2 + 2)
        row[:SIZE], row[SIZE : 2 * SIZE], row[-2], row[-1] = beta, gamma, share, sigma2


CASE = Case(
    "spike and slab",
    log_density,
    {
        "beta": f"real[{SIZE}]",
        "gamma": f"integer(0, 1)[{SIZE}]",
        "share": "interval(0, 1)",
        "sigma2": "positive",
    },
    sweeps,
    (
        Fault("the prior's SD as its variance", "beta", "prior-scale"),
        Fault("the normals' constants left out of the odds", "gamma"),
        Fault("both shapes one too small", "share", "jacobian"),
    ),
)
