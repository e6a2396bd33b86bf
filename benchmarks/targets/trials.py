"""One run through `trivet.check`, and the knob that gives a fault its tested size."""

import time
from functools import cache

import numpy as np

import trivet
from trivet.verdict.differences import differences
from trivet.verdict.summary import summarise

from .models import CASES
from .rivals import furthest_off, kernel_stein

ALPHA = 0.001
_RIGHT_DRAWS, _ROUGH_ESS, _FINE_ESS = 500_000, 60, 900  # ESS is in units of 1 / size²


def checked(case, fault, knob, resolution, seed):
    """The result, and the chains that it was reached on or after."""
    chains = []

    def sampler(_density, samples, rng):
        chains.append(case.draw(samples, rng, fault, knob))
        return chains[-1]

    return trivet.check(case.density, sampler=sampler, resolution=resolution, alpha=ALPHA, seed=seed), chains


def trial(name, fault, knob, resolution, seed, *, stein):
    case, start = CASES[name], time.process_time()
    try:
        result, chains = checked(case, fault, knob, resolution, seed)
    except trivet.errors.TrivetError as error:
        return {"verdict": "error", "error": str(error)}
    record = {
        "verdict": result.verdict,
        "culprits": result.culprits,
        "causes": [cause.id for cause in result.causes],
        "furthest": furthest_off(result),
        "seconds": round(time.process_time() - start, 2),
    }
    if stein:
        record["stein"] = kernel_stein(
            case.density, np.concatenate(chains), ALPHA, np.random.default_rng(seed)
        )
    return record


def _summary(name, draws, seed, fault=0, knob=0.0):
    case = CASES[name]
    chain = case.ordered(case.draw(int(draws), np.random.default_rng(seed), fault, knob))
    return summarise(case.density.parameters, [chain])


@cache
def _right(name):
    return _summary(name, _RIGHT_DRAWS, 0)


def effect(name, fault, knob, ess, seed):
    """The largest change that a fault makes to a statistic that sets the resolution, in its units."""
    right = _right(name)
    draws = np.clip(ess * _RIGHT_DRAWS / np.median(right.ess("bulk")), 5000, _RIGHT_DRAWS)
    tests = differences(_summary(name, draws, seed, fault, knob), right, further=False)
    return float((abs(tests.z) * np.sqrt(tests.blur.sum(axis=1))).max())


def sized(name, fault, size):
    """A knob whose effect is within 4% of `size`, as one long run measures it, and that effect."""
    knob = 0.3
    for seed in range(1, 7):  # roughly first, at twice the size, where less noise is needed
        found = effect(name, fault, knob, _ROUGH_ESS / size**2, seed)
        knob *= np.clip(2 * size / found, 0.15, 3)
        if 0.6 < found / (2 * size) < 1.6:
            break
    knob /= 2
    for seed in range(11, 15):
        found = effect(name, fault, knob, _FINE_ESS / size**2, seed)
        if abs(found / size - 1) < 0.04 or seed == 14:
            break
        knob *= size / found
    return {"knob": float(knob), "size": found}
