"""mgcv's default basis for a smooth of one variable, split as brms splits it.

The method is Wood's (2003), "Thin plate regression splines". The scale of sds follows from conventions, such
as how constraints are absorbed and the penalty is normalised, so those are mgcv's too. The signs of the
penalised columns can't be: in R they turn on rounding, and change with the order of the rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import eigsh

from trivet.model.r_random import sample
from trivet.model.variables import Floats

_MOST_KNOTS = 2000
_LINE = 2  # the columns that the penalty leaves alone: a constant and a slope
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Split:
    """The coefficients of `free` have no penalty. Those of `penalised` are independent, with one SD."""

    free: Floats
    penalised: Floats


def smooth_bases(x: Floats, size: int, multipliers: list[Floats], sum_to_zero: bool) -> list[Split]:
    """A smooth of x times each multiplier. They share the first one's scaling, as in mgcv."""
    basis, penalty = _basis(x - x.mean(), size)
    penalty *= np.linalg.norm(basis, np.inf) ** 2 / np.linalg.norm(penalty, 1)
    rank = size - _LINE
    if sum_to_zero:
        others = np.linalg.qr(basis[:, :-1].mean(axis=0)[:, None], mode="complete").Q[:, 1:]
        curved, free = basis[:, :-1] @ others, basis[:, -1:]
        penalty = others.T @ penalty[:-1, :-1] @ others
    else:
        curved, free, penalty = basis[:, :rank], basis[:, rank:], penalty[:rank, :rank]
    values, vectors = np.linalg.eigh(penalty)
    penalised = _signed(curved @ vectors / np.sqrt(values), np.argmin(x))[:, ::-1]
    # brms diagonalises the penalty again, which only shuffles the columns.
    shuffle = linalg.eigh(np.diag([1.0] * rank + [0.0] * free.shape[1]), driver="evr")[1][:, ::-1]
    penalised = penalised @ abs(shuffle[:rank, :rank])
    if rank > 1:  # the free columns get the penalised ones' mean size
        weights = np.square(multipliers[0])
        free = free * np.sqrt((weights @ penalised**2).mean() / (weights @ free**2))
    else:
        free = free[:, ::-1]
    return [Split(free * by[:, None], penalised * by[:, None]) for by in multipliers]


def other_scale(x: Floats, size: int) -> float:
    """How many times as large R's penalised columns may be.

    Where the distinct values are symmetric, as evenly spaced ones are, one reflection's sign turns on
    rounding. The other sign gives the basis of the mirror image.
    """
    distinct = np.unique(x)
    if np.ptp(distinct + distinct[::-1]) > _ROUNDING * np.ptp(distinct):
        return 1.0
    own, other = (smooth_bases(sign * x, size, [np.ones(len(x))], True)[0].penalised for sign in (1, -1))
    return float(np.linalg.norm(other) / np.linalg.norm(own))


def _basis(x: Floats, size: int) -> tuple[Floats, Floats]:
    """The columns, each with a mean square of 1 and the line's last, and their coefficients' penalty."""
    distinct, index = np.unique(x, return_inverse=True)
    knots = distinct
    if len(distinct) > _MOST_KNOTS:
        knots = np.sort(distinct[sample(len(distinct), _MOST_KNOTS, seed=1)])
    radial = _radial(knots, knots)
    vectors = np.eye(size) if len(knots) == size else _leading_eigenvectors(radial, size)
    weights = vectors @ _null_space(np.array([np.ones(len(knots)), knots]) @ vectors)
    blocks = np.array_split(distinct, 1 + len(distinct) // 1000)
    curved = np.vstack([_radial(block, knots) @ weights for block in blocks])
    basis = np.column_stack([curved[index], np.ones(len(x)), x])
    sizes = np.sqrt(np.square(basis).mean(axis=0))
    penalty = np.pad(weights.T @ radial @ weights, (0, _LINE)) / np.outer(sizes, sizes)
    return basis / sizes, (penalty + penalty.T) / 2


def _radial(x: Floats, knots: Floats) -> Floats:
    distances = np.abs(x[:, None] - knots)
    return distances * distances * distances / 12


def _leading_eigenvectors(matrix: Floats, count: int) -> Floats:
    """Those of the `count` eigenvalues of greatest size, from the highest eigenvalue to the lowest."""
    if len(matrix) <= max(300, 4 * count):
        values, vectors = np.linalg.eigh(matrix)
    else:
        values, vectors = eigsh(
            matrix / matrix.max(), count, v0=np.random.default_rng(0).normal(size=len(matrix))
        )
    chosen = np.argsort(np.abs(values))[-count:]
    return _signed(vectors[:, chosen[np.argsort(-values[chosen])]], 0)


def _signed(columns: Floats, row: int | np.intp) -> Floats:
    """Positive in this row, so that no machine's rounding decides their signs."""
    return columns * np.where(columns[row] < 0, -1, 1)


def _null_space(constraints: Floats) -> Floats:
    """An orthonormal basis of it, from reflections that move each constraint onto the last free axis."""
    rotation = np.eye(constraints.shape[1])
    for constraint in constraints:
        normal = constraint @ rotation
        length = np.linalg.norm(normal)
        normal[-1] += -length if normal[-1] < -_ROUNDING * length else length
        rotation = (rotation - np.outer(rotation @ normal, normal) * (2 / (normal @ normal)))[:, :-1]
    return rotation
