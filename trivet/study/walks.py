"""Random-walk Metropolis on targets that are no regression's: skewed, heavy-tailed and discrete."""

from collections.abc import Callable, Sequence

import numba
import numpy as np

from trivet.engine import Array

# Each target's independent draws. `_log_density` has the same targets, in this order.
TARGETS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "gamma": lambda rng, count: rng.gamma(1.5, size=count),
    "lognormal": lambda rng, count: rng.lognormal(0, 0.7, count),
    "student3": lambda rng, count: rng.standard_t(3, count),
    "cauchy": lambda rng, count: rng.standard_cauchy(count),
    "pareto": lambda rng, count: rng.pareto(1.5, count),
    "normal": lambda rng, count: rng.standard_normal(count),
    "poisson": lambda rng, count: rng.poisson(3, count).astype(float),
    "rare": lambda rng, count: (rng.random(count) < 0.02).astype(float),
    "coin": lambda rng, count: (rng.random(count) < 0.5).astype(float),
}
_POISSON = list(TARGETS).index("poisson")


def independent(names: Sequence[str], count: int, rng: np.random.Generator) -> dict[str, Array]:
    return {name: TARGETS[name](rng, count)[None] for name in names}


def walk(names: Sequence[str], chains: int, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """{name: [chain, draw]}. Each chain starts at a draw from its target, so it needs no warm-up."""
    step = rng.uniform(1, 4)
    return {
        name: np.array(
            [
                _walk(list(TARGETS).index(name), start, step, count, rng)
                for start in TARGETS[name](rng, chains)
            ]
        )
        for name in names
    }


@numba.njit
def _log_density(target: int, x: float) -> float:
    if target == 5:
        return -x * x / 2
    if target in (2, 3):
        return -2 * np.log1p(x * x / 3) if target == 2 else -np.log1p(x * x)
    if x < 0 or (target > _POISSON and x > 1):
        return -np.inf
    if target == 0:
        return 0.5 * np.log(x) - x
    if target == 1:
        return -np.log(x) - np.log(x) ** 2 / (2 * 0.7**2)
    if target == 4:
        return -2.5 * np.log1p(x)
    if target == _POISSON:
        return x * np.log(3) - np.log(np.arange(1.0, x + 1)).sum()
    return x * np.log(0.02 / 0.98) if target == _POISSON + 1 else 0.0


@numba.njit
def _walk(target: int, x: float, step: float, count: int, rng: np.random.Generator) -> Array:
    chain = np.empty(count)
    here = _log_density(target, x)
    for draw in range(count):
        move = step * rng.standard_normal()
        new = x + (np.sign(move) if target >= _POISSON else move)
        there = _log_density(target, new)
        if -rng.exponential() < there - here:
            x, here = new, there
        chain[draw] = x
    return chain
