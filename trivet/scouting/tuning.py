"""The metric and the step of NUTS, found once for each mode."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from trivet.engine import Array
from trivet.scouting.space import Space, Task

ACCEPTANCE = 0.8
MOST_CAUTION = 4
_CAUTIOUS = 0.6  # what each level of caution does to the step
MOST_DENSE = 250  # coordinates
_RIDGE = 1e-7


@dataclass(frozen=True)
class Tuning:
    metric: Array  # the continuous coordinates' variances or covariance
    step: float
    caution: int = 0  # how often divergences have called for smaller steps

    @property
    def variances(self) -> Array:
        return self.metric.diagonal() if self.metric.ndim == 2 else self.metric

    def task(self, start: Array, seed: int, samples: int, warmup: int, depth: int = 10) -> Task:
        shrunk = _CAUTIOUS**self.caution
        acceptance = 1 - (1 - ACCEPTANCE) * shrunk**2
        return Task(start, seed, samples, warmup, self.metric, self.step * shrunk, acceptance, depth)

    def stepped(self, acceptance: float) -> "Tuning":
        """Under a normal density, the acceptance is 2 Φ(-c step²)."""
        quantile = NormalDist().inv_cdf
        factor = np.sqrt(quantile(ACCEPTANCE / 2) / quantile(np.clip(acceptance, 1e-6, 0.999) / 2))
        return replace(self, step=self.step * (min(factor, 3) if acceptance > 0.01 else 0.1))


def first_tuning(space: Space, start: Array, rng: np.random.Generator) -> Tuning:
    """From how the gradient changes around the start, at ever more fitting distances."""
    free = ~space.whole
    variances = np.full(free.sum(), 1e-4)
    for _ in range(3 * bool(len(variances))):
        points = np.tile(start, (8, 1))
        points[:, free] += 0.3 * np.sqrt(variances) * rng.standard_normal((8, len(variances)))
        levels, gradients = space.evaluate(points)
        points, gradients = points[np.isfinite(levels)], gradients[np.isfinite(levels)]
        found = fitted_metric(points[:, free], gradients[:, free], variances)
        variances = found if len(points) > 3 else variances / 100
    return Tuning(variances, 0.7 * max(len(variances), 1) ** -0.25)


def fitted_metric(coordinates: Array, gradients: Array, before: Array) -> Array:
    """The geometric mean of the draws' covariance and the inverse of their gradients'.

    For a normal density it is exact, even from draws that haven't mixed. nutpie adapts in this way.
    It is dense where there are draws enough, and where that would save more than it costs.
    """
    usable = np.isfinite(gradients).all(axis=1)
    usable[1:] &= np.diff(coordinates, axis=0).any(axis=1)
    coordinates, gradients = coordinates[usable], gradients[usable]
    count, size = coordinates.shape
    if count < 3:
        return before
    with np.errstate(all="ignore"):
        spread = coordinates.var(axis=0)
        variances = np.sqrt(spread / gradients.var(axis=0))
        # On a level or evenly sloping stretch, the gradient says nothing.
        variances = np.where(
            variances > 0, np.minimum(variances, np.maximum(4 * spread, 100 * before)), before
        )
        variances = variances.clip(1e-60, 1e60)
        scales = np.sqrt(variances)
        if not 1 < size <= min(MOST_DENSE, (count - 8) / 2):
            return variances
        ridge = _RIDGE * np.eye(size)
        wide, steep = np.cov((coordinates / scales).T) + ridge, np.cov((gradients * scales).T) + ridge
        if not np.isfinite(wide + steep).all():
            return variances
        root, inverse = _power(steep, 0.5), _power(steep, -0.5)
        dense = _power(inverse @ _power(root @ wide @ root, 0.5) @ inverse, 1)
        sds = np.sqrt(dense.diagonal())
        pays = np.linalg.cond(dense / np.outer(sds, sds)) > 2 + size / 10 + 20 * size / count
    return dense * np.outer(scales, scales) if pays else variances


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    found = (vectors * np.maximum(values, 1e-13 * values.max()) ** exponent) @ vectors.T
    return (found + found.T) / 2
