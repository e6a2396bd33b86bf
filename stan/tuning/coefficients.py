"""Tuning that makes a predictor's coefficients uncorrelated in the normal model, and of one size."""

from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.model.support import REAL

from .. import bounds
from .approximation import STARTS, Approximation, spread

_SOFTNESS = 0.5  # of a wall, in SDs of the least certain thing that it limits
_FREE_PRECISION = 0.4  # of a bounded number's free form, where the rows say nothing


class CoefficientTuner:
    def __init__(self, near: Approximation, parameter: str, left: Array) -> None:
        """`left` are whitened rows [X, response], as the effects leave them in their sampled form."""
        self._near, self._parameter, self._regression = near, parameter, near.regressions[parameter]
        response, precision = near.working_rows(parameter)
        table = np.column_stack([near.filtered(parameter, self._regression.X), response])
        self._guess = self._solve(table * np.sqrt(precision)[:, None])[0]
        self._fit, self._spread = self._solve(left, self._guess)
        # Every coordinate gets an SD of about 1 / sqrt(rows), which is that of log(sigma).
        self._size = np.sqrt(near.weights.sum())

    def _solve(self, rows: Array, guess: Array | None = None) -> tuple[Array, Array]:
        """The fit of whitened rows and the priors, and a square root of its covariance."""
        priors = self._regression.priors
        location, scale = np.reshape([spread(prior) for prior in priors], (-1, 2)).T.astype(float)
        scale *= [self._near.numbers["sigma"] if prior.times_sigma else 1 for prior in priors]
        # A heavy tail lets a coefficient go far, and a first guess shows how far.
        heavy = np.array([prior.kind != "normal" for prior in priors], bool)
        scale[heavy] = (100 * scale if guess is None else np.hypot(scale, guess - location))[heavy]
        self._learnt = self._learnt_sds(rows[:, :-1])
        scale = np.where(np.isnan(self._learnt), scale, self._learnt)
        lower, upper = self._regression.bounds
        narrow = upper - lower < scale
        location[narrow], scale[narrow] = (upper[narrow] + lower[narrow]) / 2, (upper - lower)[narrow]
        stacked = np.vstack([rows, np.column_stack([np.diag(1 / scale), location / scale])])
        R = np.linalg.qr(stacked, mode="r")[: len(priors)]
        root = np.linalg.inv(R[:, :-1])
        return root @ R[:, -1], root

    def _learnt_sds(self, X: Array) -> Array:
        """Before the pilot, each is the size at which its whitened predictors would match the noise."""
        near, regression = self._near, self._regression
        horseshoe = near.model.horseshoes.get(self._parameter)
        if near.pilot:
            sds = np.median(regression.learnt_sds(near.pilot), axis=0)
            if horseshoe:  # whose SDs are far from their medians where it matters
                sds[regression.b] = np.sqrt(np.mean(near.pilot[horseshoe.coefficients] ** 2, axis=0))
            return sds
        sds, sets = (
            np.full(X.shape[1], np.nan),
            [(one.scale_name, one.times_sigma) for one in regression.priors],
        )
        for name, times_sigma in dict.fromkeys(sets):
            if name:
                under = [one == (name, times_sigma) for one in sets]
                factor = near.numbers["sigma"] if times_sigma else 1
                sds[under] = factor * near.allowed(name, self._matching(X[:, under]) / factor)
        if horseshoe:
            sds[regression.b] = self._matching(X[:, regression.b])
        return sds

    def _matching(self, X: Array) -> float:
        return np.sqrt(self._near.weights.sum() / (np.sum(X**2) or 1))

    def scales(self) -> dict[str, float]:
        """A typical value for each parameter that sets these coefficients' SDs."""
        scales = {}
        for prior, sd in zip(self._regression.priors, self._learnt, strict=True):
            if prior.scale_name:
                scales[prior.scale_name] = sd / (self._near.numbers["sigma"] if prior.times_sigma else 1)
        if horseshoe := self._near.model.horseshoes.get(self._parameter):
            sd = self._learnt[self._regression.first]
            scales |= dict.fromkeys(horseshoe.local, 1.0)
            scales |= {horseshoe.overall: sd, horseshoe.slab: max(1, (sd / horseshoe.slab_scale) ** 2)}
        return scales

    def starts(self, rng: np.random.Generator) -> dict[str, Array]:
        steps = rng.normal(0, 2, (STARTS, len(self._guess))) @ self._spread.T
        return self._regression.named(
            self._near.scattered(self._parameter, self._guess, steps), self._near.cuts
        )

    def data(self) -> dict[str, Any]:
        """Those under a learnt scale are only turned, which their prior allows. The rest follow them."""
        layout, regression = self._near.layout, self._regression
        end, first, places = layout.suffix(self._parameter), regression.first, np.arange(len(self._fit))
        smooths = {
            f"s_{j}": places[at]
            for j, at in zip(layout.smooths(self._parameter), regression.smooths, strict=True)
        }
        blocks = {stem: np.add(at, first) for stem, at in layout.centred_blocks(self._parameter).items()}
        data: dict[str, Any] = {}
        turn, leading = np.eye(len(places)), []
        for stem, at in (blocks | smooths).items():
            turn[np.ix_(at, at)], information, pull = self._turned(at)
            data |= {f"{stem}_information": information, f"{stem}_pull": pull}
            leading += list(at)
        if bounded := [first + at for at in layout.bounded(f"b{end}")]:
            data[f"rotation_bounded_b{end}"] = self._freed_root(bounded)
        factor, b = self._following([*leading, *bounded]), regression.b
        data[f"rotation_b{end}"] = factor[b, b] @ turn[b, b]
        for stem, at in smooths.items():
            data |= {f"rotation_{stem}": turn[np.ix_(at, at)], f"shift_{stem}": factor[b][:, at]}
        if first:
            learnt = regression.priors[0].scale_name
            data[f"Intercept{end}_unit"] = np.linalg.norm(self._spread[0]) * (1 if learnt else self._size)
        if layout.is_walled(self._parameter):
            limited = (
                regression.X if layout.intercept_walls(self._parameter) != REAL else np.eye(1, len(places))
            )
            data[f"Intercept{end}_softness"] = (
                _SOFTNESS * np.linalg.norm(limited @ self._spread, axis=1).max()
            )
        return data

    def _turned(self, at: np.ndarray) -> tuple[Array, Array, Array]:
        """Directions in which these coefficients are independent, and the information and pull on each."""
        if self._regression.priors[at[0]].kind == "horseshoe":
            directions, sds = np.eye(len(at)), np.linalg.norm(self._spread[at], axis=1)
        else:
            directions, sds, _ = np.linalg.svd(self._spread[at], full_matrices=False)
        departure = self._fit[at] - [self._regression.priors[place].loc for place in at]
        unit = self._near.noise_variance((self._parameter,))
        information = np.maximum(sds**-2 - self._learnt[at] ** -2, 0)
        if self._near.model.prior_only:  # where the difference is only rounding
            information = 0 * information
        return directions, unit * information, unit * departure @ directions / sds**2

    def _following(self, leading: list[int]) -> Array:
        """A triangular root of the covariance, `leading` first, gives the rest their regression on those."""
        first, count, total = self._regression.first, len(leading), len(self._fit)
        order = leading + [at for at in range(first, total) if at not in leading]
        factor = np.linalg.qr(self._spread[order].T, mode="r").T if order else np.eye(0)
        factor[:, :count] = factor[:, :count] @ np.linalg.inv(factor[:count, :count])
        factor[:, count:] *= self._size
        factor[:count] = np.eye(count, len(order))
        placed = np.zeros((total, total))
        placed[np.ix_(order, order)] = factor
        return placed

    def _freed_root(self, at: list[int]) -> Array:
        """A root of the covariance of bounded coefficients' free forms."""
        (lower, upper), pilot, root = self._regression.bounds, self._near.pilot, self._spread[at]
        sds = np.linalg.norm(root, axis=1)
        typical = bounds.inside(self._guess[at], lower[at], upper[at], sds / 2)
        if pilot:
            typical = np.median(self._regression.values(pilot)[:, at], axis=0)
        slopes = np.exp(bounds.log_slope(typical, lower[at], upper[at])) * np.where(
            np.isinf(lower[at]), -1, 1
        )
        whitened = np.linalg.solve(np.linalg.qr(root.T, mode="r").T, np.diag(slopes))
        stacked = np.vstack([whitened, np.sqrt(_FREE_PRECISION) * np.eye(len(at))])
        R = np.linalg.qr(stacked, mode="r")
        return self._size * np.linalg.inv(R * np.sign(np.diag(R))[:, None])
