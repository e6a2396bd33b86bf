"""From a model's parameters to those that its program samples: the way back through the tuning."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from trivet.engine import Array
from trivet.model import GroupTerm, Model, Predictor
from trivet.model.exported import Variables, correlation_factor, suffix

from .emitter import coarse_first, has_noise, is_pivoted

LINK_PARTS = ("", "_columns", "_starts")  # of a sparse matrix in the data


class Points:
    """Values of a model's parameters, with a row for each point."""

    def __init__(self, model: Model, points: Array, weights: Array | None) -> None:
        self._named, self._count, self._weights = model.columns(points), len(points), weights

    def __getitem__(self, names: tuple[str, ...]) -> Array:
        return np.reshape([self._named[name] for name in names], (len(names), self._count)).T

    def coefficients(self, predictor: Predictor) -> Array:
        """As the program has them, with a centred intercept at the predictors' means."""
        values = self[predictor.coefficients]
        if predictor.centred:
            values[:, 0] += values @ centres(predictor, self._weights)
        return values

    def correlation_factor(self, term: GroupTerm) -> Array:
        return correlation_factor(self[term.cors], len(term.sds))

    def effects(self, term: GroupTerm) -> Array:
        """As [point, level, column]."""
        return self[term.effects].reshape(self._count, len(term.levels), -1)

    def rotated(self, term: GroupTerm, rotation: Array) -> tuple[Array, Array]:
        """The effects [point, level, column] after a rotation, and their covariance's Cholesky factor."""
        factor = rotation @ (self[term.sds][:, :, None] * self.correlation_factor(term))
        return self.effects(term) @ rotation.T, np.linalg.cholesky(factor @ factor.mT)


def centres(predictor: Predictor, weights: Array | None) -> Array:
    """What the program takes from each column of X."""
    centred = predictor.centred * (np.arange(len(predictor.coefficients)) > 0)
    return np.array([np.average(column, weights=weights) for column in predictor.X.T]) * centred


def sampled(model: Model, data: Mapping[str, Any], points: Array) -> tuple[dict[str, Array], Array]:
    """The program's `parameters` block at each point, and the log Jacobian of the way there.

    `data` are the program's. The Jacobian turns its density into one of the model's parameters.
    """
    variables, values = Variables(model), Points(model, points, data.get("weights"))
    free = {own: name for name, own in variables.scales.items() if name not in model.constants}
    taus = {variables.scales[name]: name for name in model.hyperscales}
    block = {own: values[(name,)][:, 0] for own, name in taus.items() if own in free}
    jacobian = np.zeros(len(points))
    for parameter, predictor in model.predictors.items():
        end, coefficients = suffix(parameter), values.coefficients(predictor)
        noise = values[("sigma",)] if has_noise(model, parameter) else np.ones((len(points), 1))
        b, shrunk = coefficients[:, predictor.centred :].copy(), variables.shrunk(f"b{end}")
        for own, at in shrunk.items():
            b[:, at] -= data[f"b{end}_{own}_location"]
        block[f"bQ{end}"] = bQ = np.linalg.solve(data[f"rotation_b{end}"], b.T).T
        for own, at in shrunk.items():
            stem, tau = f"b{end}_{own}", values[(taus[own],)]
            information, pull = data[f"{stem}_information"][:, None], data[f"{stem}_pull"][:, None]
            z, volume = _uncentred(bQ[:, at, None], tau[:, None], noise, information, pull)
            bQ[:, at], jacobian = z[..., 0], jacobian + volume
        if predictor.centred:
            block[f"Intercept{end}"] = coefficients[:, 0]
        earlier: dict[int, Array] = {}
        for term in coarse_first(predictor):
            t = model.terms.index(term) + 1
            sds, factor = values[term.sds], values.correlation_factor(term)
            if t in variables.correlation_priors:
                jacobian -= _correlations_volume(factor)
            if is_pivoted(variables, t):
                block[f"sdQ_{t}"], block[f"LQ_{t}"], volume = _unpivoted(sds, factor, data[f"pivot_{t}"])
                jacobian += volume
            else:
                sampled_sds = tuple(name for name in term.sds if name not in model.constants)
                block[f"sd_{t}" if sampled_sds == term.sds else f"par_sd_{t}"] = values[sampled_sds]
            effects, L = values.rotated(term, data[f"rotation_{t}"])
            pull = data[f"pull_{t}"] - coefficients @ data[f"overlap_{t}"].T
            for other, flat in earlier.items():
                weights, columns, starts = (data[f"links_{t}_{other}{part}"] for part in LINK_PARTS)
                pull -= flat @ csr_array((weights, columns - 1, starts - 1), (pull.shape[1], flat.shape[1])).T
            pull = pull.reshape(effects.mT.shape).mT
            block[f"z_{t}"], volume = _uncentred(effects, L, noise, data[f"information_{t}"], pull)
            jacobian += volume
            earlier[t] = values.effects(term).mT.reshape(len(points), -1)
            if t in variables.correlation_priors and not is_pivoted(variables, t):
                block[f"L_{t}"] = factor
    return block | {name: values[(name,)][:, 0] for name in model.auxiliary if name in free}, jacobian


def _uncentred(
    effects: Array, L: Array, noise: Array, information: Array, pull: Array
) -> tuple[Array, Array]:
    """The z of `centred_columns`, or with one column of `centred`, and the log Jacobian to it."""
    e = np.linalg.solve(L, effects.mT).mT
    z, volume, left = np.empty_like(e), np.zeros(len(e)), pull + np.zeros_like(e)
    for m in range(e.shape[-1]):
        moves, later = L[:, None, :, m], np.sum(L[:, None, :, m + 1 :] ** 2, axis=-1)
        gain = moves / (noise[:, None] ** 2 + later * information)
        root = np.sqrt(1 + np.sum(moves * gain * information, axis=-1))
        z[..., m] = e[..., m] * root - np.sum(gain * left, axis=-1) / root
        left -= moves * information * e[..., [m]]
        volume += np.log(root / L[:, [m], m]).sum(axis=1)
    return z, volume


def _unpivoted(sds: Array, L: Array, pivot: Array) -> tuple[Array, Array, Array]:
    """The sdQ and LQ of `pivoted`, and the log Jacobian to them."""
    if not pivot.any():
        return sds, L, np.zeros(len(sds))
    F = sds[..., None] * L
    lean = pivot @ F
    F[:, 0] += lean
    sdQ, size = np.linalg.norm(F, axis=-1), np.linalg.norm(lean, axis=-1)
    F /= sdQ[..., None]
    LQ = np.linalg.cholesky(F @ F.mT)
    ratio, neck = np.log(size / sdQ[:, 0]), np.linalg.norm(F[:, 0] - lean / size[:, None], axis=-1) / 2
    stretched = np.arcsinh(np.sinh(ratio) / neck)
    sdQ[:, pivot != 0] *= np.exp(stretched - ratio)[:, None]
    volume = np.count_nonzero(pivot) * (stretched - ratio) - np.log(
        neck * np.cosh(stretched) / np.cosh(ratio)
    )
    volume += len(pivot) * np.log(sds[:, 0] / sdQ[:, 0]) + _correlations_volume(L) - _correlations_volume(LQ)
    return sdQ, LQ, volume


def _correlations_volume(L: Array) -> Array:
    """The log Jacobian from a Cholesky factor to its correlations."""
    return np.log(np.linalg.diagonal(L)) @ np.arange(L.shape[-1])[::-1]
