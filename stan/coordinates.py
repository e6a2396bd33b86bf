"""From a model's parameters to those that its program samples: the way back through the tuning."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from trivet.engine import Array
from trivet.model import Model

from . import bounds
from .layout import Layout
from .points import Points, Regression

LINK_PARTS = ("", "_columns", "_starts")  # of a sparse matrix in the data


def sampled(model: Model, data: Mapping[str, Any], points: Array) -> tuple[dict[str, Array], Array]:
    """The program's `parameters` block at each point, and the log Jacobian of the way there.

    `data` are the program's. The Jacobian turns its density into one of the model's parameters.
    """
    way = _WayBack(model, data, points)
    return way.block, way.jacobian


class _WayBack:
    """Fills the block in the order in which the emitter declares it."""

    def __init__(self, model: Model, data: Mapping[str, Any], points: Array) -> None:
        self.model, self.layout, self.data, self.points = model, Layout(model), data, Points(model, points)
        self.block: dict[str, Array] = {}
        self.jacobian = np.zeros(len(points))
        self.coefficients: dict[str, Array] = {}
        for name, own in self.layout.numbers.items():
            if own in self.layout.held:
                self.block[own] = self.points.number(name)
        for parameter in model.predictors:
            self.regression(Regression(model, parameter, data["fold_weights"] if data["folded"] else None))
        for t in self.layout.terms:
            self.term(t)
        if model.ar:
            self.vector("ar")
            if model.ar.latent:
                self.errors(model.ar.errors, model.ar.previous[:, 0] if model.ar.stationary else None)

    def vector(self, name: str) -> None:
        name = name if name in self.layout.held else f"par_{name}"
        self.block[name] = self.points[self.layout.held[name].keys]

    def noise(self, parameters: Sequence[str]) -> Array:
        return (
            self.points[("sigma",)] if self.layout.has_noise(parameters) else np.ones((len(self.points), 1))
        )

    def uncentred(self, effects: Array, sd: Array, noise: Array, information: Array, pull: Array) -> Array:
        """The z of `centred`. All are [point, effect], or broadcast to that."""
        root = np.sqrt(sd**-2 + information / noise**2)
        self.jacobian += np.log(root).sum(axis=1)
        return effects * root - pull / noise**2 / root

    def regression(self, regression: Regression) -> None:
        parameter, data, layout = regression.parameter, self.data, self.layout
        end, noise = layout.suffix(parameter), self.noise([parameter])
        self.coefficients[parameter] = values = regression.values(self.points)
        b, sds = values[:, regression.b].copy(), regression.learnt_sds(self.points)
        for j, at in zip(layout.smooths(parameter), regression.smooths, strict=True):
            s, said = values[:, at], (data[f"s_{j}_information"], data[f"s_{j}_pull"])
            self.block[f"zs_{j}"] = self.uncentred(s @ data[f"rotation_s_{j}"], sds[:, at], noise, *said)
            b -= s @ np.reshape(data[f"shift_s_{j}"], (b.shape[1], s.shape[1])).T
        blocks = layout.centred_blocks(parameter)
        for stem, places in blocks.items():
            b[:, places] -= data.get(f"{stem}_location", 0)
        self.block[f"bQ{end}"] = bQ = np.linalg.solve(
            np.reshape(data[f"rotation_b{end}"], [b.shape[1]] * 2), b.T
        ).T
        for stem, places in blocks.items():
            said = data[f"{stem}_information"], data[f"{stem}_pull"]
            bQ[:, places] = self.uncentred(bQ[:, places], sds[:, regression.b][:, places], noise, *said)
        if places := layout.bounded(f"b{end}"):
            ends = [bound[regression.b][places] for bound in regression.bounds]
            x = values[:, regression.b][:, places]
            self.jacobian -= bounds.log_slope(x, *ends).sum(axis=1)
            bQ[:, places] = np.linalg.solve(data[f"rotation_bounded_b{end}"], bounds.freed(x, *ends).T).T
        if parameter in self.model.horseshoes:
            self.vector(f"hs_local{end}")
        if regression.predictor.thresholds:
            self.block["Intercept"] = regression.thresholds(self.points)
        elif layout.is_walled(parameter):
            self.block[f"InterceptQ{end}"] = values[:, 0] = self.unwalled(regression, values)
        elif regression.first:
            self.block[f"Intercept{end}"] = values[:, 0]

    def unwalled(self, regression: Regression, values: Array) -> Array:
        """The z of `walled`."""
        walls, eta = self.layout.intercept_walls(regression.parameter), regression.linear(self.points)
        softness = self.data[f"Intercept{self.layout.suffix(regression.parameter)}_softness"]
        lower, upper = regression.bounds
        gaps = [eta.min(axis=1) - walls.lower, walls.upper - eta.max(axis=1)]
        gaps = np.minimum(gaps, [values[:, 0] - lower[0], upper[0] - values[:, 0]]) / softness
        below, above, across = np.log(-np.expm1(-np.array([*gaps, gaps.sum(axis=0)])))
        self.jacobian += across - below - above
        return values[:, 0] + softness * (below - above)

    def pull(self, t: int | str, feeds: Sequence[str]) -> Array:
        """As [point, effect], a column at a time."""
        data = self.data
        pull = np.zeros((len(self.points), 1)) + data[f"pull_{t}"]
        for parameter in dict.fromkeys(feeds):
            pull -= self.coefficients[parameter] @ data[f"overlap_{t}{self.layout.suffix(parameter)}"].T
        for other in self.layout.earlier(t, feeds):
            flat = self.points.effects(self.layout.terms[other]).mT.reshape(len(pull), -1)
            weights, columns, starts = (data[f"links_{t}_{other}{part}"] for part in LINK_PARTS)
            pull -= flat @ csr_array((weights, columns - 1, starts - 1), (pull.shape[1], flat.shape[1])).T
        return pull

    def term(self, t: int) -> None:
        term, data, points = self.layout.terms[t], self.data, self.points
        factor, rotation = points.correlation_factor(term), data[f"rotation_{t}"]
        correlated, pivoted = t in self.layout.correlation_priors, self.layout.is_pivoted(t)
        if correlated:
            self.jacobian -= _correlations_volume(factor)
        if pivoted:
            sdQ, LQ, volume = _unpivoted(points[term.sds], factor, data[f"pivot_{t}"])
            self.block |= {f"sdQ_{t}": sdQ, f"LQ_{t}": LQ}
            self.jacobian += volume
        else:
            self.vector(f"sd_{t}")
        effects = points.effects(term) @ rotation.T
        if term.covariance is not None:
            effects = np.linalg.inv(data[f"Lcov_{t}"] @ data[f"turn_{t}"]) @ effects
        said = data[f"information_{t}"], self.pull(t, term.feeds).reshape(effects.mT.shape).mT
        L = points.rotated_factor(term, rotation)
        self.block[f"z_{t}"], volume = _uncentred_columns(effects, L, self.noise(term.feeds), *said)
        self.jacobian += volume
        if correlated and not pivoted:
            self.block[f"L_{t}"] = factor

    def errors(self, names: Sequence[str], previous: np.ndarray | None) -> None:
        """`previous` is given where the errors are a stationary series."""
        err, sd, noise = self.points[names], self.points[("sderr",)], self.noise(["mu"])
        pull = self.pull("err", ["mu"])
        if previous is not None:
            ar = self.points[self.layout.vectors["ar"]]
            sd = sd / np.sqrt(np.where(previous < 0, 1 - ar**2, 1))
            pull += np.where(previous < 0, 0, ar * err[:, previous]) * (noise / sd) ** 2
        self.block["zerr"] = self.uncentred(err, sd, noise, self.data["information_err"][:, 0], pull)


def _uncentred_columns(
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
