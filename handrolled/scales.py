"""The parameters above the coefficients: SDs, correlations, learnt prior scales and the family's own.

Each is sampled on the whole real line: as the log of its distance from one bound, as a logit between two,
or as the atanh of a partial correlation (Lewandowski, Kurowicka and Joe, 2009).
Derivation: docs/derivations.md, "Scales on the real line".
"""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import FAMILIES, Model

from .effects import OVERLAPPING, Effects, shear, shear_of
from .jit import Indices, inline, inner
from .priors import DF, LOCATION, log_prior, tabulate
from .vectors import copy

MOST_AUXILIARY = 4
# Every model's scales end with a 1, and then the family's other parameters.
ONE, AUXILIARY = -MOST_AUXILIARY - 1, -MOST_AUXILIARY
CORRELATION = math.inf  # in place of a lower bound
_FURTHEST = 200.0  # on the real line. Much further, a variance would overflow.
_FURTHEST_CORRELATION = 15.0  # much further, rounding would make up a density


class Scales(NamedTuple):
    constants: Array  # every scale, in the model's order; the learnt ones are overwritten
    learnt: Indices
    # The rest have one entry for each learnt scale.
    bounds: Array
    uppers: Array
    priors: Array  # for a partial correlation, DF holds its beta distribution's shape
    relative: np.ndarray  # whether σ multiplies its prior's scale
    partners: Indices  # the next SD in its pool, or 0 if there is none
    log_sizes: Array  # of a pooled SD's column, and else 0


def scale_names(model: Model) -> list[str]:
    """A horseshoe's local scales are left out. The family's parameters after mu are padded with blanks."""
    names = [name for term in model.terms for name in term.sds]
    names += [name for term in model.terms for name in term.cors]
    names += [*model.hyperscales, *(smooth.sd for smooth in model.smooths)]
    names += [name for horseshoe in model.horseshoes.values() for name in (horseshoe.overall, horseshoe.slab)]
    if model.ar:
        names += [*model.ar.coefficients, *["sderr"] * model.ar.latent]
    auxiliary = [parameter.name for parameter in FAMILIES[model.family].parameters[1:]]
    return [*names, "1", *auxiliary, *[""] * (MOST_AUXILIARY - len(auxiliary))]


def describe_scales(model: Model) -> Scales:
    names = scale_names(model)
    constants = np.ones(len(names))
    constants[AUXILIARY:] = 0  # as σ is under se() alone
    lkj_shapes: dict[str, float] = {}
    for term in model.terms:
        if term.cor_key is None:
            continue
        prior, width = model.priors[term.cor_key], len(term.coefficients)
        if prior.kind == "constant":
            first = names.index(term.cors[0])
            matrix = np.eye(width)
            matrix[np.tril_indices(width, -1)] = prior.args
            constants[first : first + len(term.cors)] = partial_correlations(np.linalg.cholesky(matrix))
        else:
            conditioned_on = np.tril_indices(width, -1)[1]
            lkj_shapes |= dict(zip(term.cors, prior.args[0] + (width - 2 - conditioned_on) / 2, strict=True))
    learnt, bounds, priors = [], [], []
    for at, name in enumerate(names):
        if name in lkj_shapes:
            bounds.append(CORRELATION)
            priors.append([0, lkj_shapes[name], 0, 0, 1])
        elif name not in model.priors or name.startswith("cor_"):
            continue
        elif model.priors[name].kind == "constant":
            constants[at] = model.priors[name].args[0]
            continue
        else:
            bounds.append(model.supports[name].lower)
            priors.append(list(tabulate([model.priors[name]])[0]))
        learnt.append(at)
    table, pools = np.array(priors).reshape(-1, 5), _pools(model, [names[at] for at in learnt])
    uppers = np.array([model.supports[names[at]].upper for at in learnt], float)
    relative = np.array(
        [names[at] not in lkj_shapes and model.priors[names[at]].times_sigma for at in learnt], bool
    )
    return Scales(
        constants, np.array(learnt, np.uint32), np.array(bounds, float), uppers, table, relative, *pools
    )


def _pools(model: Model, learnt: list[str]) -> tuple[Indices, Array]:
    """Chain together the SDs of a factor whose columns are nearly parallel. The data see only their total."""
    partners, log_sizes = np.zeros(len(learnt), np.uint32), np.zeros(len(learnt))
    ends: list[tuple[object, Array, int]] = []  # each pool's factor and predictor, direction and last member
    for term in model.terms:
        for name, feed, column in zip(term.sds, term.feeds, (term.Z @ shear(model, term)).T, strict=True):
            if name not in learnt or not (length := np.linalg.norm(column)):
                continue
            if model.supports[name].upper < math.inf or model.prior_only:
                continue
            at = learnt.index(name)
            log_sizes[at] = math.log(length / math.sqrt(len(column)))
            for pool, (factor, direction, last) in enumerate(ends):
                if factor == (term.factor, feed) and 1 - (direction @ column / length) ** 2 < OVERLAPPING**2:
                    partners[last], ends[pool] = at, (factor, direction, at)
                    break
            else:
                ends.append(((term.factor, feed), column / length, at))
    pooled = partners > 0
    pooled[partners[pooled]] = True
    return partners, log_sizes * pooled


def _log_room(scales: Scales, own: Array) -> Array:
    """[below or above, learnt scale]: the log of its distance from that bound, or 0 if there is none."""
    room = np.array([own - scales.bounds, scales.uppers - own])
    return np.log(np.where(np.isfinite(room) & (scales.bounds != CORRELATION), room, 1))


def brought_within(lower: Array, upper: Array, guesses: Array) -> Array:
    """Guesses, with any that break their bounds moved a little way inside."""
    margin = np.minimum(np.where(guesses == 0, 0.1, abs(guesses)), upper - lower) / 4
    return np.where(guesses <= lower, lower + margin, np.where(guesses >= upper, upper - margin, guesses))


def position_of_guess(scales: Scales, values: Array) -> Array:
    values, lower = values.copy(), np.where(scales.bounds == CORRELATION, -1, scales.bounds)
    values[scales.learnt] = brought_within(lower, scales.uppers, values[scales.learnt])
    return _unconstrain(scales, values)


def position_of_point(scales: Scales, effects: Effects, values: Array) -> tuple[Array, float]:
    """The coordinates of the model's own scales, and the log Jacobian from those to these.

    Raises LinAlgError if no correlation matrix has their correlations.
    """
    values, log_jacobian = values.copy(), 0.0
    for term in effects.terms:
        width = term["width"]
        if term["cors"] not in scales.learnt:
            continue
        below = np.tril_indices(width, -1)
        sds, cors = values[term["sds"] :][:width], values[term["cors"] :][: len(below[0])]
        correlations = np.eye(width)
        correlations[below] = cors
        root = np.linalg.solve(shear_of(effects, term), sds[:, None] * np.linalg.cholesky(correlations))
        triangle = np.linalg.qr(root.T, mode="r")
        root = triangle.T * np.sign(triangle.diagonal())
        own_sds = np.linalg.norm(root, axis=1)
        log_jacobian += width * np.log(own_sds / sds).sum()
        sds[:], cors[:] = own_sds, partial_correlations(root)
        log_jacobian += (width - below[1]) / 2 @ np.log1p(-(cors**2))
    return _unconstrain(scales, values), log_jacobian + _log_room(scales, values[scales.learnt]).sum()


def _unconstrain(scales: Scales, values: Array) -> Array:
    """The inverse of `constrain`."""
    own, is_correlation = values[scales.learnt], scales.bounds == CORRELATION
    below, above = _log_room(scales, own)
    position = np.where(
        np.isinf(scales.bounds) & np.isinf(scales.uppers), own, below - above + scales.log_sizes
    )
    position[is_correlation] = np.arctanh(own[is_correlation])
    for i in np.flatnonzero(scales.partners)[::-1]:
        first, rest = position[i], position[scales.partners[i]]
        position[i], position[scales.partners[i]] = np.logaddexp(2 * first, 2 * rest) / 2, rest - first
    return position


def partial_correlations(root: Array) -> Array:
    """From a covariance's Cholesky factor."""
    below = np.tril_indices(len(root), -1)
    unexplained = np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1]
    return root[below] / np.sqrt(unexplained[below])


@inline
def constrain(scales: Scales, position: Array, values: Array) -> float:
    """Fill `values` with every scale, and return the log Jacobian plus the correlations' log prior."""
    copy(scales.constants, values)
    for i in range(len(position)):
        values[scales.learnt[i]] = position[i]
    log_density = 0.0
    for i in range(len(position)):
        x, partner = values[scales.learnt[i]], scales.partners[i]
        if not abs(x) < (_FURTHEST_CORRELATION if scales.bounds[i] == CORRELATION else _FURTHEST):
            return -math.inf
        if scales.bounds[i] == CORRELATION:
            value = math.tanh(x)
            log_density += scales.priors[i, DF] * math.log(1 - value**2)
        elif scales.bounds[i] == -math.inf:
            value = x if scales.uppers[i] == math.inf else scales.uppers[i] - math.exp(-x)
            log_density -= 0.0 if scales.uppers[i] == math.inf else x
        elif scales.uppers[i] < math.inf:
            value = scales.bounds[i] + (scales.uppers[i] - scales.bounds[i]) / (1 + math.exp(-x))
            log_density += math.log((value - scales.bounds[i]) * (scales.uppers[i] - value))
        else:
            if partner:  # x is the total of this SD and the later ones, and the partner's says how it splits
                x -= math.log(1 + math.exp(2 * position[partner])) / 2
                values[scales.learnt[partner]] = x + position[partner]
            value = scales.bounds[i] + math.exp(x - scales.log_sizes[i])
            log_density += x
        values[scales.learnt[i]] = value
    return log_density


@inline
def log_priors(scales: Scales, values: Array) -> float:
    """Of all but the correlations, whose rows of the table are flat."""
    result = 0.0
    for i in range(len(scales.learnt)):
        value = values[scales.learnt[i]]
        if scales.relative[i]:
            location, sigma = scales.priors[i, LOCATION], values[AUXILIARY]
            value, result = location + (value - location) / sigma, result - math.log(sigma)
        result += log_prior(scales.priors, i, value)
    return result


@inner
def _covariance(shear: Array, root: Array, width: int, i: int, j: int) -> float:
    """An entry of (S·root)(S·root)ᵀ."""
    result = 0.0
    for column in range(width):
        left, right = 0.0, 0.0
        for row in range(column, width):
            left += shear[i * width + row] * root[row * width + column]
            right += shear[j * width + row] * root[row * width + column]
        result += left * right
    return result


@inline
def _unshear(term: np.void, shear: Array, root: Array, values: Array) -> float:
    """Put the model's own SDs and correlations in `values`, and return what that adds to the log density."""
    width, sds, at = term["width"], values[term["sds"] :], term["cors"]
    log_ratio = 0.0
    for i in range(width):
        sd = math.sqrt(_covariance(shear, root, width, i, i))
        log_ratio += math.log(sds[i] / sd)
        sds[i] = sd
        for j in range(i):
            values[at] = _covariance(shear, root, width, i, j) / (sd * sds[j])
            at += 1
    return term["power"] * log_ratio


@inline
def whiten_term(term: np.void, shears: Array, values: Array, whiteners: Array) -> float:
    """Store the lower triangle W that makes a level's effects standard normal.

    The term's entries in `values` become the model's SDs and correlations. Returns the log of the
    normalising constant of its effects' prior, plus what a shear adds.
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
                values[at] /= values[term["sds"] + j]
                at += 1
        matrix[i * width + i] = math.sqrt(unexplained)
        for j in range(i + 1):  # and that of the covariance
            matrix[i * width + j] *= values[term["sds"] + i]
    result = _unshear(term, shears[term["matrix"] :], matrix, values) if term["power"] else 0.0
    for i in range(width):  # its inverse, in its place
        diagonal = matrix[i * width + i]
        for j in range(i):
            known = 0.0
            for between in range(j, i):
                known += matrix[i * width + between] * matrix[between * width + j]
            matrix[i * width + j] = -known / diagonal
        matrix[i * width + i] = 1 / diagonal
        result -= term["levels"] * math.log(diagonal)
    return result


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
