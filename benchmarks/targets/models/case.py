"""A model, its hand-written sampler, and the slips that can be put into it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

import trivet
from trivet.engine import Array

compiled = numba.njit(cache=True, error_model="numpy")
_BURN = 300


@dataclass(frozen=True)
class Fault:
    """Its knob is 0 for the right update, and 1 for the whole slip."""

    name: str
    culprit: str
    cause: str | None = None  # of the whole slip


@dataclass(frozen=True)
class Case:
    name: str
    log_density: Callable[..., float]
    supports: Mapping[str, str]
    sweeps: Callable[[Array, np.random.Generator, Array], None]  # fills draws, given a knob for each fault
    faults: tuple[Fault, ...]
    ordered: Callable[[Array], Array] = np.asarray  # the draws under labels that mean the same in each

    @cached_property
    def density(self) -> trivet.Density:
        return trivet.Density(self.log_density, self.supports, name=self.name)

    def draw(self, count: int, rng: np.random.Generator, fault: int = 0, knob: float = 0.0) -> Array:
        draws, knobs = np.empty((_BURN + count, len(self.density.parameters))), np.zeros(len(self.faults))
        knobs[fault] = knob
        self.sweeps(draws, rng, knobs)
        return draws[_BURN:]


@compiled
def pick(logs: Array, rng: np.random.Generator) -> int:
    """An index, with chances in proportion to exp(logs)."""
    totals = np.cumsum(np.exp(logs - logs.max()))
    return int((totals < rng.random() * totals[-1]).sum())


@compiled
def block(precision: Array, shift: Array, rng: np.random.Generator, turned: bool = False) -> Array:
    """A normal with this precision, whose mean solves precision @ mean = shift.

    If `turned`, the noise goes through the wrong side of the Cholesky factor.
    """
    size = len(shift)
    factor, x = np.zeros((size, size)), shift.copy()
    for i in range(size):
        for j in range(i + 1):
            rest = precision[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(rest) if i == j else rest / factor[j, j]
    noise = np.zeros(size)
    for i in range(size):
        noise[i] = rng.standard_normal()
        for j in range(i):
            x[i] -= factor[i, j] * x[j]
            noise[i] -= factor[i, j] * noise[j] * turned
        x[i] /= factor[i, i]
        noise[i] /= factor[i, i] if turned else 1.0
    for i in range(size - 1, -1, -1):
        x[i] += 0.0 if turned else noise[i]
        for j in range(i + 1, size):
            x[i] -= factor[j, i] * x[j]
        x[i] /= factor[i, i]
    return x + noise if turned else x


@compiled
def squares(beta: Array, gram: Array, projected: Array, total: float) -> float:
    """The residual sum of squares, from XᵀX, Xᵀy and yᵀy."""
    for j in range(len(beta)):
        total -= 2 * beta[j] * projected[j]
        for k in range(len(beta)):
            total += beta[j] * gram[j, k] * beta[k]
    return total


def regression(seed: int, rows: int, beta: list[float], sd: float) -> tuple[Array, Array, float]:
    """XᵀX, Xᵀy and yᵀy, for simulated data with correlated predictors."""
    rng = np.random.default_rng(seed)
    design = rng.standard_normal((rows, len(beta))) + 0.7 * rng.standard_normal((rows, 1))
    y = design @ beta + sd * rng.standard_normal(rows)
    return design.T @ design, design.T @ y, float(y @ y)
