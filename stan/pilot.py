"""A rough fit by reweighted least squares. It places Stan's coordinates, and needn't be accurate."""

from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.model import Model

from .elimination import Evidence, eliminate
from .rows import Rows

_STEPS = 10
_ROBUST_DF = 5.0


@dataclass(frozen=True)
class Pilot:
    coefficients: Array
    prior_root: Array  # [coefficient]: 1 / SD of the normal that stands in for each prior
    table: Array  # [X, working response], weighted, with the effects integrated out
    evidence: list[Evidence]
    sds: Array  # [column]
    sigma: float
    shape: float


def prior_centres(model: Model) -> Array:
    return np.array([prior.loc if prior.proper else 0.0 for prior in model.coefficient_priors])


def rough_fit(model: Model, rows: Rows) -> Pilot:
    eta = _starting_predictor(model, rows)
    continuous = model.family in ("gaussian", "student")
    size = np.sqrt(np.sum((rows.y - rows.offset) ** 2) / len(model.y)) if rows.folded else np.std(eta)
    sigma = float(size) or 1.0 if continuous else 1.0
    shape = 5.0
    reach = np.array([np.sqrt(np.sum(column.z**2) / len(model.y)) or 1.0 for column in rows.columns])
    sds = sigma / reach
    effects = [np.zeros(column.levels) for column in rows.columns]
    centres = prior_centres(model)
    coefficients = None
    for _ in range(_STEPS):
        response, weight = _linearise(model, rows, eta, sigma, shape)
        table, evidence = eliminate(rows, response, weight, sds)
        table = np.linalg.qr(table, mode="r")
        prior_root = _prior_roots(model, coefficients)
        coefficients = least_squares(
            np.vstack([table[:, :-1], np.diag(prior_root)]), np.r_[table[:, -1], prior_root * centres]
        )
        pilot = Pilot(coefficients, prior_root, table, evidence, sds.copy(), sigma, shape)

        residual = response - rows.X @ coefficients
        spent = len(coefficients) + _fit_effects(rows, residual, weight, evidence, effects, sds)
        fitted = rows.offset + response - residual
        if continuous:
            eta = fitted
            misfit = np.sum(weight * residual**2) + min(spent, 0.9 * len(model.y))
            sigma *= float(np.sqrt(misfit / len(model.y)))
        else:
            eta = np.clip(eta + np.clip(fitted - eta, -2, 2), -25, 25)
        if model.family == "negbinomial":
            mean = np.exp(eta)
            excess = np.sum((rows.y - mean) ** 2 - mean) / np.sum(mean**2)
            shape = 1 / float(np.clip(excess, 1e-3, 20))
    return pilot


def least_squares(design: Array, response: Array) -> Array:
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1
    return (np.linalg.lstsq(design / lengths, response, rcond=1e-14)[0].T / lengths).T


def _starting_predictor(model: Model, rows: Rows) -> Array:
    if model.family in ("bernoulli", "binomial"):
        trials = 1 if model.trials is None else model.trials
        return np.log((rows.y + 0.5) / (trials - rows.y + 0.5))
    return np.log(rows.y + 0.5) if model.family in ("poisson", "negbinomial") else rows.y


def _linearise(model: Model, rows: Rows, eta: Array, sigma: float, shape: float) -> tuple[Array, Array]:
    """The working response, less the offset, and the weights of a Fisher scoring step from `eta`."""
    if model.family in ("gaussian", "student"):
        variance = np.full(len(eta), sigma**2 if "sigma" in model.priors else 0.0)
        if model.se is not None:
            variance += model.se**2
        if model.family == "student":
            variance = (_ROBUST_DF * variance + (rows.y - eta) ** 2) / (_ROBUST_DF + 1)
        return rows.y - rows.offset, 1 / variance
    if model.family in ("bernoulli", "binomial"):
        chance = 1 / (1 + np.exp(-eta))
        mean = chance * (1 if model.trials is None else model.trials)
        weight = rate = np.maximum(mean * (1 - chance), 1e-12)
    else:
        mean = rate = np.exp(eta)
        weight = mean / (1 + mean / shape) if model.family == "negbinomial" else mean
    return eta - rows.offset + (rows.y - mean) / rate, weight


def _prior_roots(model: Model, coefficients: Array | None) -> Array:
    """A heavy-tailed prior counts for less the further the last fit was from its centre."""
    roots = np.zeros(len(model.coefficients))
    priors = model.coefficient_priors
    for place, prior in enumerate(priors):
        if prior.scale_name:
            hyperprior = model.priors[prior.scale_name]
            if hyperprior.kind == "constant":
                roots[place] = 1 / hyperprior.args[0]
            elif coefficients is not None:
                sharing = [other.scale_name == prior.scale_name for other in priors]
                roots[place] = 1 / (np.std(coefficients[sharing]) + abs(coefficients[place] - prior.loc) or 1)
        elif prior.kind == "normal":
            roots[place] = 1 / prior.scale
        elif prior.proper:
            distance = 100 * prior.scale if coefficients is None else coefficients[place] - prior.loc
            roots[place] = np.sqrt((prior.df + 1) / ((prior.df + 1) * prior.scale**2 + distance**2))
    return roots


def _fit_effects(
    rows: Rows, residual: Array, weight: Array, evidence: list[Evidence], effects: list[Array], sds: Array
) -> float:
    """Update `effects` and `sds`, take the effects out of `residual`, and count the freedom spent."""
    for column, effect in zip(rows.columns, effects, strict=True):
        residual -= column.z * effect[column.index]
    for _ in range(4):
        for column, effect, sd in zip(rows.columns, effects, sds, strict=True):
            score = column.sums(weight * column.z * residual) - effect / sd**2
            change = score / (column.sums(weight * column.z**2) + 1 / sd**2)
            effect += change
            residual -= column.z * change[column.index]
    spent = 0.0
    for place, (effect, told) in enumerate(zip(effects, evidence, strict=True)):
        learnt = np.sum(1 - 1 / (1 + sds[place] ** 2 * told.information))
        if learnt > 0:
            least_seen = 1 / np.linalg.norm(told.information)  # the smallest variance the data could detect
            sds[place] = np.sqrt(max(effect @ effect / learnt, least_seen))
        spent += learnt
    return spent
