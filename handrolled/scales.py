"""The parameters above the coefficients: SDs, correlations, learnt prior scales, σ, ν and shape.

Each is sampled on the whole real line: as a log, as log(ν - 1), or as the atanh of a partial
correlation (Lewandowski, Kurowicka and Joe, 2009).
Derivation: docs/derivations.md, "Scales on the real line".
"""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import Model, Prior

from .jit import Indices, inline
from .priors import DF, log_prior, tabulate
from .vectors import copy

ONE, SIGMA, NU, SHAPE = -4, -3, -2, -1  # the last four scales, which every model has
CORRELATION = -1.0  # in place of a lower bound
_FURTHEST = 200.0  # on the real line. Much further, a variance would overflow.


class Scales(NamedTuple):
    constants: Array  # every scale, in the model's order; the learnt ones are overwritten
    learnt: Indices
    # The rest have one entry for each learnt scale.
    bounds: Array
    priors: Array  # for a partial correlation, DF holds its beta distribution's shape


def scale_names(model: Model) -> list[str]:
    sds = [name for term in model.groups for name in term.sds]
    cors = [name for term in model.groups for name in term.cors]
    return [*sds, *cors, *model.hyperscales, "1", "sigma", "nu", "shape"]


def describe_scales(model: Model) -> Scales:
    names = scale_names(model)
    constants = np.ones(len(names))
    constants[SIGMA] = 0 if model.se is not None else 1
    lkj_shapes: dict[str, float] = {}
    for term in model.groups:
        if term.cor_key is None:
            continue
        prior, width = model.priors[term.cor_key], len(term.coefficients)
        if prior.kind == "constant":
            first = names.index(term.cors[0])
            constants[first : first + len(term.cors)] = _partial_correlations(prior, width)
        else:
            conditioned_on = np.tril_indices(width, -1)[1]
            lkj_shapes |= dict(zip(term.cors, prior.args[0] + (width - 2 - conditioned_on) / 2, strict=True))
    learnt, bounds, priors = [], [], []
    for at, name in enumerate(names):
        if name in lkj_shapes:
            bounds.append(CORRELATION)
            priors.append([0, lkj_shapes[name], 0, 0])
        elif name not in model.priors or name.startswith("cor_"):
            continue
        elif model.priors[name].kind == "constant":
            constants[at] = model.priors[name].args[0]
            continue
        else:
            bounds.append(float(name == "nu"))
            priors.append(list(tabulate([model.priors[name]])[0]))
        learnt.append(at)
    return Scales(constants, np.array(learnt, np.uint32), np.array(bounds), np.array(priors).reshape(-1, 4))


def _partial_correlations(prior: Prior, width: int) -> Array:
    below = np.tril_indices(width, -1)
    matrix = np.eye(width)
    matrix[below] = prior.args
    root = np.linalg.cholesky(matrix)
    unexplained = np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1]
    return root[below] / np.sqrt(unexplained[below])


@inline
def constrain(scales: Scales, position: Array, values: Array) -> float:
    """Fill `values` with every scale, and return the log prior density of `position`, Jacobian included."""
    copy(scales.constants, values)
    log_density = 0.0
    for i in range(len(position)):
        x = position[i]
        if not abs(x) < _FURTHEST:
            return -math.inf
        if scales.bounds[i] == CORRELATION:
            value = math.tanh(x)
            log_density += scales.priors[i, DF] * math.log(1 - value**2)
        else:
            value = scales.bounds[i] + math.exp(x)
            log_density += log_prior(scales.priors, i, value) + x
        values[scales.learnt[i]] = value
    return log_density


@inline
def whiten_term(term: np.void, values: Array, whiteners: Array) -> float:
    """Store the lower triangle W that makes a level's effects standard normal, and return log det W.

    The term's partial correlations in `values` become its correlations.
    """
    width, matrix = term["width"], whiteners[term["matrix"] :]
    at = term["cors"]
    for i in range(width):  # the Cholesky factor of the correlation matrix
        unexplained = 1.0
        for j in range(i):
            matrix[i * width + j] = 0.0
            if term["cors"] >= 0:
                matrix[i * width + j] = values[at] * math.sqrt(unexplained)
                unexplained *= 1 - values[at] ** 2
                values[at] = 0.0
                for earlier in range(j + 1):
                    values[at] += matrix[i * width + earlier] * matrix[j * width + earlier]
                at += 1
        matrix[i * width + i] = math.sqrt(unexplained)
    log_determinant = 0.0
    for i in range(width):  # the inverse of diag(SDs) times that factor, in its place
        diagonal = matrix[i * width + i]
        for j in range(i):
            known = 0.0
            for between in range(j, i):
                known += matrix[i * width + between] * matrix[between * width + j]
            matrix[i * width + j] = -known / diagonal
        matrix[i * width + i] = 1 / (diagonal * values[term["sds"] + i])
        log_determinant += math.log(matrix[i * width + i])
    return log_determinant


@inline
def _standardised(term: np.void, whiteners: Array, effects: Array, first: int, i: int) -> float:
    result = 0.0
    for j in range(i + 1):
        result += whiteners[term["matrix"] + i * term["width"] + j] * effects[first + j]
    return result


@inline
def level_log_prior(term: np.void, whiteners: Array, effects: Array, first: int) -> float:
    """The log prior of the level whose effects start at `first`, without the determinant."""
    squares = 0.0
    for i in range(term["width"]):
        squares += _standardised(term, whiteners, effects, first, i) ** 2
    return -squares / 2


@inline
def add_level_slopes(term: np.void, whiteners: Array, effects: Array, first: int, slopes: Array) -> None:
    """Add the slopes of `level_log_prior`."""
    for i in range(term["width"]):
        standard = _standardised(term, whiteners, effects, first, i)
        for j in range(i + 1):
            slopes[first + j] -= standard * whiteners[term["matrix"] + i * term["width"] + j]
