"""A Poisson change point with gamma hyperpriors (Carlin, Gelfand and Smith, 1992), on simulated counts."""

import math

import numpy as np

from .case import Case, Fault, compiled, pick

YEARS = 40
COUNTS = np.random.default_rng(3).poisson(np.where(np.arange(YEARS) < 16, 3.2, 1.0))
TOTALS = np.concatenate([[0.0], np.cumsum(COUNTS)])  # of the first k years


@compiled
def log_density(k, early, late, b):
    total = (TOTALS[k] - 0.5) * math.log(early) - (k + b[0]) * early
    total += (TOTALS[YEARS] - TOTALS[k] - 0.5) * math.log(late) - (YEARS - k + b[1]) * late
    return total + 0.5 * math.log(b[0] * b[1]) - b[0] - b[1]


@compiled
def sweeps(draws, rng, slip):
    k, b, years = 20, np.ones(2), np.arange(1, YEARS)
    for row in draws:
        seen = max(k - int(rng.random() + slip[0]), 0)
        early = rng.standard_gamma(TOTALS[seen] + 0.5) / (seen + b[0])
        late = rng.standard_gamma(TOTALS[YEARS] - TOTALS[k] + 0.5 - slip[1]) / (YEARS - k + b[1])
        b[0], b[1] = rng.standard_gamma(1.5) / (1 + early), rng.standard_gamma(1.5) / (1 + late)
        k = 1 + pick(TOTALS[1:YEARS] * math.log(early / late) + years * (late - early), rng)
        k = min(k + int(rng.random() + slip[2]), YEARS - 1)
        row[0], row[1], row[2], row[3], row[4] = k, early, late, b[0], b[1]


CASE = Case(
    "change point",
    log_density,
    {"k": f"integer(1, {YEARS - 1})", "early": "positive", "late": "positive", "b": "positive[2]"},
    sweeps,
    (
        Fault("a range that stops one short", "early", "off-by-one"),
        Fault("a shape that is one too small", "late", "jacobian"),
        Fault("an index that is one too high", "k", "off-by-one"),
    ),
)
