"""The approximation for any family: a few rounds of Newton's method on one part at a time.

Each row's slope and curvature are differences of its rough log likelihood, so no family needs derivatives.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from trivet.engine import Array
from trivet.errors import EngineError
from trivet.model import FAMILIES, LINKS, GroupTerm
from trivet.model.support import REAL

from .. import bounds
from ..layout import Layout
from ..points import Points
from .approximation import Approximation, first_guess, spread
from .least_squares import residual_sd
from .rough_density import rough_log_likelihood

_ROUNDS, _HALVINGS = 25, 20
_SETTLED = 0.05  # a round's gain in log likelihood
_STEP = 1e-3  # of the differences, in a parameter's free form
_LEASH = 3.0  # the SD of a ridge on a number's free form, which keeps one without a finite estimate near
_FURTHEST = 25  # of a probability's logit


class RoughFit(Approximation):
    def __init__(self, layout: Layout, weights: Array | None, pilot: Points | None) -> None:
        super().__init__(layout, weights, pilot)
        model = self.model
        self._record, self._links = (
            FAMILIES[model.family],
            {name: layout.link(name) for name in model.predictors},
        )
        y = np.log(model.y[model.y > 0]) if self._record.log_scale else model.y
        self._y = y if len(y) else np.zeros(1)
        self._size = residual_sd(np.ones((len(self._y), 1)), self._y, np.ones(len(self._y)))
        if model.thresholds and not pilot:
            counts = np.bincount(model.y.astype(int), minlength=len(model.categories) + 1)[1:] + 0.5
            cuts = self._links["mu"].predictor(np.cumsum(counts)[:-1] / counts.sum())
            self.cuts, self._middle = cuts - cuts.mean(), cuts.mean()
        with np.errstate(all="ignore"):
            if pilot:
                self._eta = {name: one.linear(pilot).mean(axis=0) for name, one in self.regressions.items()}
                return
            self.numbers = {name: self.allowed(name, self._first_value(name)) for name in self.numbers}
            self._vectors = {name: self._first_vector(name) for name in model.predictors}
            self._eta = {
                name: self.regressions[name].X @ vector + self._offset(name)
                for name, vector in self._vectors.items()
            }
            self._climb()

    def working_rows(self, parameter: str) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            slope = self._slope(parameter)
            score, curvature = self._derivatives(parameter)
            precision = np.nan_to_num(np.where(curvature > 0, curvature, score**2 / 10) * slope**2, posinf=0)
            step = np.nan_to_num(score * slope / precision, posinf=0, neginf=0)
        return self.filtered(parameter, self._eta[parameter] - self._offset(parameter)) + step, precision

    def unit(self, parameter: str) -> float:
        with np.errstate(all="ignore"):
            return 1 / (np.nanmedian(abs(self._slope(parameter))) or 1)

    def scattered(self, parameter: str, fit: Array, steps: Array) -> Array:
        """Around this fit's own point, and near enough that the rows still allow them."""
        vector, X = self._vectors[parameter], self.regressions[parameter].X
        with np.errstate(all="ignore"):
            lowest = self._total() - 10 * len(vector) - 100 * bool(self.model.terms)
            for _ in range(_HALVINGS):
                starts = super().scattered(parameter, vector, steps)
                moved = (self._eta[parameter] + X @ (start - vector) for start in starts)
                if all(self._total({parameter: eta}) >= lowest for eta in moved):
                    return starts
                steps = steps / 2
        return vector + 0 * steps

    def _offset(self, parameter: str) -> Any:
        offset = self.model.predictors[parameter].offset
        return 0 if offset is None else offset

    def _linear(self, parameter: str, eta: Array) -> Array:
        """What the link is applied to."""
        if parameter == "mu" and self.model.ar and not self.model.ar.latent:
            return eta + self.lags @ (self.model.y - eta)
        return eta

    def _value(self, parameter: str, linear: Array) -> Array:
        if self.layout.is_joint(parameter):
            return linear
        walls = self.layout.walls(parameter)
        return np.where(
            (walls.lower < linear) & (linear < walls.upper), self._links[parameter].mean(linear), np.nan
        )

    def _values(self, eta: dict[str, Array]) -> dict[str, Any]:
        values = {name: self._value(name, self._linear(name, one)) for name, one in eta.items()}
        return values | {name: self.numbers[name] for name in self.model.auxiliary}

    def _total(self, changed: dict[str, Array] | None = None, **numbers: float) -> float:
        values = self._values(self._eta | (changed or {})) | numbers
        total = rough_log_likelihood(self.layout, values, self.cuts).sum()
        return total if np.isfinite(total) and all(np.isfinite(v).all() for v in values.values()) else -np.inf

    def _ends(self, name: str) -> tuple[float, float]:
        support = REAL if self.layout.is_joint(name) else self._record.parameter(name).support
        return support.lower, support.upper

    def _scale(self, name: str) -> float:
        """That of a parameter's free form. Only a mean that may be any number has the response's units."""
        if self._record.parameter(name).support != REAL:
            return 1.0
        return self._size

    def _freed(self, name: str, value: Any) -> Array:
        free = bounds.freed(value, *self._ends(name)) / self._scale(name)
        return np.clip(free, -_FURTHEST, _FURTHEST) if np.isfinite(self._ends(name)[1]) else free

    def _slope(self, parameter: str) -> Array:
        """How fast a parameter's free form moves with its linear predictor, in each row."""
        linear = self._linear(parameter, self._eta[parameter])
        step = 1e-6 * np.where(linear, abs(linear), 1) if self._links[parameter].has_units else 1e-4
        ahead, behind = (self._freed(parameter, self._value(parameter, linear + h)) for h in (step, -step))
        return (ahead - behind) / (2 * step)

    def _derivatives(self, name: str) -> tuple[Array, Array]:
        """Each row's score, and minus its second derivative, in a parameter's free form."""
        values = self._values(self._eta)
        free = self._freed(name, values[name])
        moved = (
            bounds.bounded((free + h) * self._scale(name), *self._ends(name)) for h in (-_STEP, 0, _STEP)
        )
        low, mid, high = (rough_log_likelihood(self.layout, values | {name: one}, self.cuts) for one in moved)
        return (high - low) / (2 * _STEP), (2 * mid - low - high) / _STEP**2

    def _first_value(self, name: str) -> float:
        """A value for a parameter that is the same in every row."""
        model, y = self.model, self._y
        if name in ("sigma", "beta"):
            return self._size / (2 if name == "beta" else 1)
        if name == "shape" and model.family == "inverse.gaussian":  # which has the response's units
            return y.mean()
        if name != "mu":
            return first_guess(self.layout, name)
        mean = y.mean() if model.trials is None else y.sum() / max(model.trials.sum(), 1)
        reach = self._record.parameter(name).support & LINKS[model.link].support
        margin = (self._size if reach.lower == 0 and mean <= 0 else 1) / (2 * len(y))
        return (
            mean
            if reach.lower < mean < reach.upper
            else float(bounds.inside(mean, reach.lower, reach.upper, margin))
        )

    def _first_vector(self, parameter: str) -> Array:
        """A regression's vector that keeps its predictor nearly level, and within its walls."""
        regression, walls = self.regressions[parameter], self.layout.walls(parameter)
        if self.layout.is_joint(parameter):
            level = -self._middle if self.model.thresholds else 0.0
        else:
            level = float(self._links[parameter].predictor(np.array(self._first_value(parameter) or 1e-3)))
        X, wanted = regression.X, np.full(len(self.weights), level) - self._offset(parameter)
        lengths = np.sqrt(np.mean(X**2, axis=0))
        lengths[lengths == 0] = 1
        vector = np.zeros(X.shape[1])
        free = slice(regression.first or regression.b.stop)
        vector[free] = np.linalg.lstsq(X[:, free] / lengths[free], wanted)[0] / lengths[free]
        size = abs(level) if self._links[parameter].has_units and level else 1.0
        vector = bounds.inside(vector, *regression.bounds, 1e-3 * size / lengths)
        eta = X @ vector + self._offset(parameter)
        if ((walls.lower < eta) & (eta < walls.upper)).all():
            return vector
        return self._furthest_from_walls(parameter, size / lengths, size)

    def _furthest_from_walls(self, parameter: str, units: Array, size: float) -> Array:
        """By linear programming, with the distance capped at `size`."""
        regression, walls = self.regressions[parameter], self.layout.walls(parameter)
        rows = np.vstack([regression.X * units / size, 1e3 * np.eye(len(units))])
        offsets = np.zeros(len(regression.X)) + self._offset(parameter)
        lower, upper = (
            np.r_[(wall - offsets) / size, 1e3 * bound / units]
            for wall, bound in zip((walls.lower, walls.upper), regression.bounds, strict=True)
        )
        A, limits = np.column_stack([np.vstack([-rows, rows]), np.ones(2 * len(rows))]), np.r_[-lower, upper]
        kept, free = np.isfinite(limits), [(None, None)] * len(units)
        found = scipy.optimize.linprog(np.r_[0 * units, -1], A[kept], limits[kept], bounds=[*free, (None, 1)])
        if not found.success or found.x[-1] <= 0:
            raise EngineError(f"Stan found no coefficients that keep {parameter} in range in every row.")
        return found.x[:-1] * units

    def _climb(self) -> None:
        """The effects come last, and alone, since they could drive a scale to 0."""
        centres = {name: self._freed(name, value) for name, value in self.numbers.items()}

        def population() -> None:
            for parameter in self.model.predictors:
                self._improve_vector(parameter)
            for name in self.model.auxiliary:
                if name not in self.model.constants:
                    self._improve_number(name, float(centres[name]))

        def groups() -> None:
            for term in self.layout.terms.values():
                for column in range(len(term.sds)):
                    self._improve_effects(term, column)

        for improve in (population, groups):
            for _ in range(_ROUNDS):
                before = self._total()
                improve()
                if not abs(self._total() - before) > _SETTLED:
                    break

    def _share(self, gain: Callable[[float], float]) -> float:
        """The part of a step to take, which is halved until it does no harm."""
        before = gain(0)
        return next((share for share in 0.5 ** np.arange(_HALVINGS) if gain(share) > before), 0)

    def _move(self, parameter: str, change: Array, now: Array, step: Array) -> float:
        """Take a share of a change to a predictor. The ridge's standardised values are `now`, plus `step`."""
        eta = self._eta[parameter]
        share = self._share(
            lambda s: self._total({parameter: eta + s * change}) - np.sum((now + s * step) ** 2) / 2
        )
        self._eta[parameter] = eta + share * change
        return share

    def _residuals(self, parameter: str) -> tuple[Array, Array]:
        response, precision = self.working_rows(parameter)
        return response - self.filtered(parameter, self._eta[parameter] - self._offset(parameter)), precision

    def _improve_vector(self, parameter: str) -> None:
        regression, vector = self.regressions[parameter], self._vectors[parameter]
        if not len(vector):
            return
        residuals, precision = self._residuals(parameter)
        X, root = regression.X, np.sqrt(precision)
        natural = self.unit(parameter) / np.sqrt(np.mean(X**2, axis=0) + 1e-300)
        centre, width = np.array([spread(prior) for prior in regression.priors]).T
        width = np.where(np.isnan(width), natural, np.minimum(width, 1e3 * natural))
        width = np.hypot(width, (vector - centre) * [prior.kind != "normal" for prior in regression.priors])
        rows = np.vstack([self.filtered(parameter, X) * root[:, None], np.diag(1 / width)])
        lengths, now = np.linalg.norm(rows, axis=0), (vector - centre) / width
        step = np.linalg.lstsq(rows / lengths, np.r_[residuals * root, -now])[0] / lengths
        step = bounds.inside(vector + step, *regression.bounds, 0.5 / lengths) - vector
        self._vectors[parameter] = vector + step * self._move(parameter, X @ step, now, step / width)

    def _improve_effects(self, term: GroupTerm, column: int) -> None:
        parameter, z, effects = term.feeds[column], term.Z[:, column], self.effects[term][:, column]
        residuals, precision = self._residuals(parameter)
        sd = self.unit(parameter) / (np.sqrt(np.mean(z**2)) or 1)
        pull, information = (np.bincount(term.index, precision * z * v, len(effects)) for v in (residuals, z))
        step = (pull - effects / sd**2) / (information + sd**-2)
        effects += step * self._move(parameter, z * step[term.index], effects / sd, step / sd)

    def _improve_number(self, name: str, centre: float) -> None:
        free = float(self._freed(name, self.numbers[name]))
        score, curvature = (np.nansum(rows) for rows in self._derivatives(name))
        step = np.clip((score + (centre - free) / _LEASH**2) / (abs(curvature) + _LEASH**-2), -2, 2)

        def value(share: float) -> float:
            return self.allowed(name, float(bounds.bounded(free + share * step, *self._ends(name))))

        def gain(share: float) -> float:
            return (
                self._total(None, **{name: value(share)}) - ((free + share * step - centre) / _LEASH) ** 2 / 2
            )

        self.numbers[name] = value(self._share(gain))
