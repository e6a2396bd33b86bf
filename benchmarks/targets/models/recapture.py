"""Capture and recapture: an unknown population with a Poisson prior, and a capture rate for each occasion."""

import math

import numpy as np

from .case import Case, Fault, compiled

CAUGHT = np.array([11, 16, 9, 14.0])
SEEN = 38  # different animals


@compiled
def log_density(population, chance, expected):
    total = (population + 9) * math.log(expected) - 1.15 * expected - math.lgamma(population - SEEN + 1)
    for t in range(4):
        total += (CAUGHT[t] + 1) * math.log(chance[t]) + (population - CAUGHT[t] + 3) * math.log1p(-chance[t])
    return total


@compiled
def sweeps(draws, rng, slip):
    population, expected = 60, 60.0
    for row in draws:
        missed = 1.0
        for t in range(4):
            row[1 + t] = rng.beta(CAUGHT[t] + 2 - slip[0], population - CAUGHT[t] + 4 - slip[0])
            missed *= 1 - row[1 + t]
        population = SEEN + rng.poisson(expected * missed) + int(rng.random() + slip[1])
        expected = rng.standard_gamma(population + 10.0) / (1 + 0.15 ** (1 - 2 * slip[2]))
        row[0], row[5] = population, expected


CASE = Case(
    "capture and recapture",
    log_density,
    {"population": f"integer({SEEN}, inf)", "chance": "interval(0, 1)[4]", "expected": "positive"},
    sweeps,
    (
        Fault("both shapes one too small", "chance", "jacobian"),
        Fault("a count that is one too high", "population", "off-by-one"),
        Fault("the prior's rate as its scale", "expected", "rate-as-scale"),
    ),
)
