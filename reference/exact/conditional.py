"""The Gaussian posterior given the scales, and the scales' own density, for many scales at once.

The unknowns are eliminated in three blocks:

1. flat ones, by one QR factorisation;
2. those that share a prior scale, in the singular basis that makes them independent;
3. the few others, by a small least-squares problem at each point.

A point is [axis, point]. Its axes are those of sigma and of the learnt scale, and for each prior that is a
mixture of normals, the log of their SD. A model has only the axes that it needs.
"""

from dataclasses import dataclass

import numpy as np

from trivet.engine import Array

from .design import Design, refuse
from .scales import MIXTURES

_COLLINEAR = 1e-11  # of a column's length, what must be left once the earlier columns are removed
_MOST_STIFFNESS = 1e8  # rounding in the singular values is magnified by this ratio
_MOST_WORK = 20_000  # unknowns × others², which each node and each draw costs
_BLOCK = 1 << 16  # array entries worked on at once, to stay in the processor's cache


@dataclass(frozen=True)
class _Given:
    """What the scales settle. The last axis of each is the point."""

    sigma: Array
    scale: Array
    variance: Array  # [row, point], with the shared block integrated out
    triangle: Array  # [other, other + 1, point]
    log_evidence: Array


class Conditional:
    def __init__(self, design: Design) -> None:
        self._design = design
        self.scales = [scale for scale in (design.noise, design.learnt) if scale]
        self.dimensions = len(self.scales) + len(design.mixtures)
        self._eliminate("learnt" if design.learnt else "fixed")
        if not design.learnt and self._stiffness(self._typical_error, 1.0) > _MOST_STIFFNESS:
            self._eliminate(None)
        if len(design.kinds) * self._others**2 > _MOST_WORK:
            refuse(f"{self._others} coefficients need solving for at every node, too many to be quick")
        self.cost = self._rows.size + len(self._shift)  # array entries for one point

    def _eliminate(self, shared_kind: str | None) -> None:
        design = self._design
        kinds = np.array(design.kinds, dtype=object)
        flat, shared = np.flatnonzero(kinds == "flat"), np.flatnonzero(kinds == shared_kind)
        others = np.setdiff1d(np.arange(len(kinds)), [*flat, *shared])
        table = design.table[:, [*flat, *shared, *others, -1]]
        factor, lengths = np.linalg.qr(table, mode="r"), np.linalg.norm(table, axis=0)
        first, second, third = (
            slice(len(flat)),
            slice(len(flat), -len(others) - 1),
            slice(-len(others) - 1, None),
        )
        if (abs(factor.diagonal()[first]) <= _COLLINEAR * lengths[first]).any():
            refuse("columns with flat priors are collinear to within rounding")

        left, singular, right = np.linalg.svd(factor[second, second])
        self._largest = lengths[second].max(initial=0)
        singular[singular < 1e-14 * self._largest] = 0
        self._shared, self._others = len(shared), len(others)
        self._singular = np.pad(singular, (0, len(others) + 1))[:, None]
        self._rows = np.vstack([left.T @ factor[second, third], factor[third, third]])
        self._mixed = np.flatnonzero(kinds[others] == "mixed")
        self._spare_rows = design.rows - len(flat) - len(shared)
        spread = np.linalg.norm(factor[len(flat) :, -1])
        least = abs(factor[-1, -1]) if abs(factor[-1, -1]) > 1e-12 * spread else spread
        self._typical_error = (least / np.sqrt(design.rows) or 1.0) if design.noise else 1.0

        solved = design.basis[:, flat] @ np.linalg.solve(factor[first, first], factor[first, len(flat) :])
        self._shift = (design.shift + solved[:, -1])[:, None]
        self._from_flat = design.basis[:, flat] @ np.linalg.inv(factor[first, first])
        self._from_shared = (design.basis[:, shared] - solved[:, : len(shared)]) @ right.T
        self._from_others = design.basis[:, others] - solved[:, len(shared) : -1]

    def landmarks(self) -> list[list[float]]:
        """For each axis, the places around which the data or the prior could put a mode."""
        marks = [self._typical_error] * bool(self._design.noise)
        if self._design.learnt:
            marks.append((1.0 if self._design.relative else self._typical_error) / (self._largest or 1.0))
        own = [scale.landmarks(mark) for scale, mark in zip(self.scales, marks, strict=True)]
        return own + [[0.0]] * len(self._mixed)

    def values(self, points: Array) -> Array:
        """[scale, point]"""
        values = [scale.value(axis) for scale, axis in zip(self.scales, points, strict=False)]
        return np.reshape(values, (len(self.scales), points.shape[1]))

    def require_precision(self, points: Array) -> None:
        sigma, scale, _ = self._split(points)
        if np.max(self._stiffness(sigma, scale)) > _MOST_STIFFNESS:
            refuse("the columns that share a prior scale are too badly conditioned")

    def _stiffness(self, sigma: Array | float, scale: Array | float) -> Array:
        return self._largest / np.hypot(self._singular[: self._shared].min(initial=np.inf), sigma / scale)

    @np.errstate(all="ignore")
    def log_density(self, points: Array) -> Array:
        """[point]: the posterior density on the axes, up to a constant."""
        density = np.concatenate([self._given(block).log_evidence for block in self.blocks(points)])
        for scale, axis in zip(self.scales, points, strict=False):
            density += scale.log_density(axis)
        for prior, log_sd in zip(self._design.mixtures, points[len(self.scales) :], strict=True):
            density += MIXTURES[prior.kind](log_sd, prior.df)
        return np.where(np.isnan(density), -np.inf, density)

    def moments(self, points: Array) -> tuple[Array, Array]:
        """The mean and variance of each coefficient and effect, as [name, point]."""
        means, variances = zip(*map(self._moments, self.blocks(points)), strict=True)
        return np.hstack(means), np.hstack(variances)

    def _moments(self, points: Array) -> tuple[Array, Array]:
        given = self._given(points)
        others = _back_substitute(given.triangle, given.triangle[:, -1])
        mean = self._shift + self._combine(given, others, self._rows[:, -1:])
        variance = np.square(self._from_flat).sum(axis=1)[:, None] * given.sigma**2
        variance += np.square(self._from_shared) @ self._shared_sd(given) ** 2
        for unit in np.eye(self._others):
            variance += self._combine(given, _back_substitute(given.triangle, unit[:, None]), 0.0) ** 2
        return mean, variance

    def draw(self, points: Array, rng: np.random.Generator) -> Array:
        """[name, point]: one draw of the coefficients and effects at each point."""
        given, count = self._given(points), points.shape[1]
        others = given.triangle[:, -1] + rng.standard_normal((self._others, count))
        shared = self._shared_sd(given) * rng.standard_normal((self._shared, count))
        values = self._combine(given, _back_substitute(given.triangle, others), self._rows[:, -1:], shared)
        values += self._from_flat @ (given.sigma * rng.standard_normal((self._from_flat.shape[1], count)))
        return values + self._shift

    def blocks(self, points: Array) -> list[Array]:
        step = max(64, _BLOCK // self.cost)
        return [points[:, start : start + step] for start in range(0, points.shape[1], step)]

    def _split(self, points: Array) -> tuple[Array, Array, Array]:
        """Sigma, the shared block's SD, and the SD of each mixture's normal."""
        design, values, one = self._design, self.values(points), np.ones(points.shape[1])
        sigma, mixing = values[0] if design.noise else one, np.exp(points[len(values) :])
        mixing[[at for at, prior in enumerate(design.mixtures) if prior.times_sigma]] *= sigma
        return sigma, values[-1] * (sigma if design.relative else 1) if design.learnt else one, mixing

    def _given(self, points: Array) -> _Given:
        sigma, scale, mixing = self._split(points)
        variance = sigma**2 + (self._singular * scale) ** 2
        others, rows = self._others, len(self._rows)
        # [column, row, point]: the weighted rows, with one more for each of the others' priors.
        columns = np.zeros((others + 1, rows + others, len(sigma)))
        np.divide(self._rows.T[:, :, None], np.sqrt(variance), out=columns[:, :rows])
        columns[range(others), range(rows, rows + others)] = 1
        columns[self._mixed, rows + self._mixed] = 1 / mixing

        triangle = np.zeros((others, others + 1, len(sigma)))
        log_evidence = -self._spare_rows * np.log(sigma) - np.log(mixing).sum(axis=0)
        log_evidence -= 0.5 * np.log(variance[: self._shared]).sum(axis=0)
        for j, column in enumerate(columns[:-1]):  # modified Gram-Schmidt
            products = np.einsum("rp,crp->cp", column, columns[j:])
            columns[j + 1 :] -= (products[1:] / products[0])[:, None] * column
            triangle[j, j:] = products / np.sqrt(products[0])
            log_evidence -= np.log(triangle[j, j])
        log_evidence -= 0.5 * np.einsum("rp,rp->p", columns[-1], columns[-1])
        return _Given(sigma, scale, variance, triangle, log_evidence)

    def _shared_sd(self, given: _Given) -> Array:
        return given.scale * given.sigma / np.sqrt(given.variance[: self._shared])

    def _combine(
        self, given: _Given, others: Array, response: Array | float, noise: Array | float = 0.0
    ) -> Array:
        """The reported values for these `others`, with the shared block at its mean plus `noise`."""
        block = slice(self._shared)
        residual = (response - self._rows[:, :-1] @ others)[block]
        shared = given.scale**2 * self._singular[block] / given.variance[block] * residual + noise
        return self._from_shared @ shared + self._from_others @ others


def _back_substitute(triangle: Array, right: Array) -> Array:
    solution = np.zeros((len(triangle), triangle.shape[2]))
    for j in reversed(range(len(triangle))):
        solution[j] = (right[j] - np.einsum("cp,cp->p", triangle[j, :-1], solution)) / triangle[j, j]
    return solution
