"""The group effects as the columns of one sparse design, in the order that they are eliminated."""

from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import Model
from trivet.model.groups import GroupTerm
from trivet.model.support import POSITIVE

from .jit import Indices, inline

# One for each group term. A term's effects take consecutive columns, a level at a time.
TERM = np.dtype(
    [
        ("first", np.int64),  # column
        ("levels", np.int64),
        ("width", np.int64),  # effects a level
        ("sds", np.int64),  # where its SDs start among the scales
        ("cors", np.int64),  # where its correlations do, or -1
        ("matrix", np.int64),  # where its width × width matrices start, in arrays of every term's
        ("reported", np.int64),  # where its effects start among the model's parameters
        ("power", np.float64),  # width + 2η - 2 under LKJ(η), if its columns are sheared, and else 0
    ]
)

# A column overlaps others if less than this share of its length is left once they are taken out of it.
OVERLAPPING = 0.4


class Effects(NamedTuple):
    """Row i of the design has values[:, i] in columns[:, i], which increase."""

    terms: np.ndarray
    columns: Indices
    values: Array
    shears: Array  # every term's matrix from `shear`


def separated(term: GroupTerm) -> Array:
    """Z with rows of their own for each predictor that it feeds, so that those never overlap."""
    feeds = np.array(term.feeds)
    return np.vstack([term.Z * (feeds == name) for name in dict.fromkeys(term.feeds)])


def shear(model: Model, term: GroupTerm) -> Array:
    """The upper triangle S for which the sampler's columns are Z·S. A level's effects are S times its own.

    Where columns overlap, as a year does with the intercept, S makes them orthogonal. That needs every SD
    and correlation to be free, and within its natural range alone.
    """
    width, supports = len(term.coefficients), model.supports
    free = all(supports.get(name) == POSITIVE for name in term.sds) and {*term.cors} <= supports.keys()
    if term.cors and len(term.Z) >= width and free and not model.prior_only:
        triangle = np.linalg.qr(separated(term), mode="r")
        left, lengths = abs(triangle.diagonal()), np.linalg.norm(triangle, axis=0)
        if (left < OVERLAPPING * lengths).any() and (left > 1e-13 * lengths).all():
            return np.triu(np.linalg.inv(triangle / triangle.diagonal()[:, None]))
    return np.eye(width)


def elimination_order(model: Model) -> list[int]:
    """Terms with the most levels go first, so that eliminating nested terms fills nothing in.

    Those whose levels are tied by a known covariance go last.
    """
    terms = model.terms
    return sorted(
        range(len(terms)), key=lambda at: (terms[at].covariance is not None, -len(terms[at].levels))
    )


def arrange(model: Model) -> Effects:
    groups = model.terms
    sds = np.cumsum([0, *(len(term.sds) for term in groups)])
    cors = sds[-1] + np.cumsum([0, *(len(term.cors) for term in groups)])
    reported = np.cumsum([0, *(len(term.effects) for term in groups)])
    reported += len(model.parameters) - reported[-1]
    terms, shears, first, matrix = [], [np.empty(0)], 0, 0
    columns, values = np.empty((sds[-1], len(model.y)), np.uint32), np.empty((sds[-1], len(model.y)))
    entry = 0
    for at in elimination_order(model):
        term = groups[at]
        levels, width = len(term.levels), len(term.coefficients)
        own = shear(model, term)
        sheared, own_cors = (own != np.eye(width)).any(), cors[at] if term.cors else -1
        power = width + 2 * model.priors[str(term.cor_key)].args[0] - 2 if sheared else 0
        terms.append((first, levels, width, sds[at], own_cors, matrix, reported[at], power))
        shears.append(own.ravel())
        columns[entry : entry + width] = first + width * term.index + np.arange(width)[:, None]
        values[entry : entry + width] = (term.Z @ own).T
        first, matrix, entry = first + levels * width, matrix + width**2, entry + width
    return Effects(np.array(terms, TERM), columns, values, np.concatenate(shears))


@inline
def report(terms: np.ndarray, shears: Array, theta: Array, draw: Array) -> None:
    """Write the model's own effects among its parameters."""
    for at in range(len(terms)):
        term = terms[at]
        width, shear = term["width"], shears[term["matrix"] :]
        own, reported = theta[term["first"] :], draw[term["reported"] :]
        for i in range(term["levels"] * width):
            reported[i] = own[i]
        for level in range(term["levels"] if term["power"] else 0):
            for i in range(width):
                for j in range(i + 1, width):
                    reported[level * width + i] += shear[i * width + j] * own[level * width + j]


def shear_of(effects: Effects, term: np.void) -> Array:
    return effects.shears[term["matrix"] :][: term["width"] ** 2].reshape(term["width"], -1)


def unreport(effects: Effects, point: Array) -> Array:
    """The inverse of `report`."""
    parts = [np.empty(0)]
    for term in effects.terms:
        own = point[term["reported"] :][: term["levels"] * term["width"]].reshape(term["levels"], -1)
        parts.append(np.linalg.solve(shear_of(effects, term), own.T).T.ravel())
    return np.concatenate(parts)


def count(effects: Effects) -> int:
    return int(effects.terms["levels"] @ effects.terms["width"])


def clusters(effects: Effects) -> Indices:
    """[term, column]: labels for the sets of effects that rows tie together, in that term and earlier ones.

    The first term's clusters are its levels. A term that others are nested in has a cluster for each
    of its own levels, and a crossed term usually has just one.
    """
    labels = np.zeros((len(effects.terms), count(effects)), np.uint32)
    lowest = np.arange(labels.shape[1])
    for at, term in enumerate(effects.terms):
        end = term["first"] + term["levels"] * term["width"]
        lowest[term["first"] : end] -= np.arange(end - term["first"]) % term["width"]
        # Each level stands for itself by its first column.
        levels = effects.columns[np.cumsum([0, *effects.terms["width"][:at]])]
        while ((roots := lowest[levels]) != (least := roots.min(axis=0))).any():
            np.minimum.at(lowest, roots.ravel(), np.tile(least, len(roots)))
            while (lowest != (shortened := lowest[lowest])).any():
                lowest = shortened
        labels[at, :end] = np.unique(lowest[:end], return_inverse=True)[1]
    return labels
