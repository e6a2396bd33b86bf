"""mgcv's default basis for a smooth of one variable, split as brms splits it.

The method is Wood's (2003), "Thin plate regression splines". The scale of sds and the sign of each column
follow from conventions, such as where Lanczos's iteration starts and stops, so those are mgcv's too.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from trivet.model.r_random import sample
from trivet.model.variables import Floats

_MOST_KNOTS = 2000
_LINE = 2  # the columns that the penalty leaves alone: a constant and a slope


@dataclass(frozen=True)
class Split:
    """The coefficients of `free` have no penalty. Those of `penalised` are independent, with one SD."""

    free: Floats
    penalised: Floats


def smooth_bases(x: Floats, size: int, multipliers: list[Floats], sum_to_zero: bool) -> list[Split]:
    """A smooth of x times each multiplier. They share the first one's scaling, as in mgcv."""
    basis, penalty = _basis(x - x.mean(), size)
    penalty *= np.linalg.norm(basis, np.inf) ** 2 / np.linalg.norm(penalty, 1)
    if sum_to_zero:
        others = np.linalg.qr(basis.mean(axis=0)[:, None], mode="complete").Q[:, 1:]
        basis, penalty = basis @ others, others.T @ penalty @ others
    rank = size - _LINE
    values, vectors = _eigen(penalty)
    basis = basis @ vectors
    basis[:, :rank] /= np.sqrt(values[:rank])
    squares = np.square(basis * multipliers[0][:, None]).sum(axis=0)
    basis[:, rank:] /= np.sqrt(squares[rank:] / squares[:rank].mean())
    # brms diagonalises the penalty once more, which now only shuffles the columns.
    _, shuffle = _eigen(np.diag((np.arange(basis.shape[1]) < rank).astype(float)))
    basis = basis @ (-shuffle if shuffle[0, 0] < 0 else shuffle)
    return [Split(basis[:, rank:] * by[:, None], basis[:, :rank] * by[:, None]) for by in multipliers]


def _basis(x: Floats, size: int) -> tuple[Floats, Floats]:
    """The columns, each with a mean square of 1 and the line's last, and their coefficients' penalty."""
    distinct, index = np.unique(x, return_inverse=True)
    knots = _knots(distinct)
    radial = _radial(knots, knots)
    if len(knots) == size:
        vectors, reduced = np.eye(size), radial
    else:
        values, vectors = _lanczos(radial, size)
        reduced = np.diag(values)
    allowed = _null_space(np.array([np.ones(len(knots)), knots]) @ vectors)
    if len(knots) == len(distinct):
        curved = vectors @ reduced @ allowed
    else:
        blocks = np.array_split(distinct, len(distinct) // 1000)
        curved = np.vstack([_radial(block, knots) @ (vectors @ allowed) for block in blocks])
    basis = np.column_stack([curved[index], np.ones(len(x)), x])
    sizes = np.sqrt(np.square(basis).mean(axis=0))
    penalty = np.pad(allowed.T @ reduced @ allowed, (0, _LINE)) / np.outer(sizes, sizes)
    return basis / sizes, (penalty + penalty.T) / 2


def _knots(distinct: Floats) -> Floats:
    """Beyond 2,000 values, mgcv samples that many with the seed 1."""
    if len(distinct) <= _MOST_KNOTS:
        return distinct
    return np.sort(distinct[sample(len(distinct), _MOST_KNOTS, seed=1)])


def _radial(x: Floats, knots: Floats) -> Floats:
    distances = np.abs(x[:, None] - knots)
    return distances * distances * distances / 12


def _lanczos(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The `count` eigenvalues of greatest size, in falling order, and their eigenvectors."""
    size, state, start = len(matrix), 1, []
    for _ in range(size):
        state = (106 * state + 1283) % 6075
        start.append(state / 6075 - 0.5)
    directions = np.array([start]) / np.linalg.norm(start)
    diagonal, beside = [], []
    every = min(max(count // 2, 10), max(size // 10, 1))
    for step in range(size):
        product = matrix @ directions[-1]
        diagonal.append(product @ directions[-1])
        for _ in range(3):
            product -= (directions @ product) @ directions
        beside.append(np.linalg.norm(product))
        if (step >= count and step % every == 0) or step == size - 1:
            values, vectors, _ = linalg.lapack.dstevd(diagonal, beside[:-1])
            values, vectors = values[::-1], vectors[:, ::-1]
            chosen = np.sort(np.argsort(-np.abs(values), kind="stable")[:count])
            positive = int((values[chosen] > 0).sum())
            errors = np.abs(beside[-1] * vectors[-1, : max(positive, count - positive)])
            if step == size - 1 or errors.max() <= np.abs(values).max() * np.finfo(float).eps ** 0.7:
                break
        directions = np.vstack([directions, product / beside[-1]])
    return values[chosen], directions.T @ vectors[:, chosen]


def _null_space(constraints: Floats) -> Floats:
    """An orthonormal basis of it, from reflections that move each constraint onto the last free axis."""
    rotation = np.eye(constraints.shape[1])
    for constraint in constraints:
        normal = constraint @ rotation
        normal[-1] += np.copysign(np.linalg.norm(normal), normal[-1])
        rotation = (rotation - np.outer(rotation @ normal, normal) * (2 / (normal @ normal)))[:, :-1]
    return rotation


def _eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """As R's eigen() gives them: by the same routine, and in falling order."""
    values, vectors = linalg.eigh(matrix, driver="evr")
    return values[::-1], vectors[:, ::-1]
