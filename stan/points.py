"""A model's parameters, arranged as its program has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trivet.engine import Array
from trivet.model import GroupTerm, Model, Predictor, Prior
from trivet.model.correlations import correlation_factor
from trivet.model.support import REAL


class Points:
    """Values of a model's parameters, with a row for each point."""

    def __init__(self, model: Model, points: Array) -> None:
        self._named, self._count = model.columns(points), len(points)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, names: Sequence[str]) -> Array:
        return np.reshape([self._named[name] for name in names], (len(names), self._count)).T

    def number(self, name: str) -> Array:
        return self[(name,)][:, 0]

    def correlation_factor(self, term: GroupTerm) -> Array:
        return correlation_factor(self[term.cors], len(term.sds))

    def effects(self, term: GroupTerm) -> Array:
        """As [point, level, column]."""
        return self[term.effects].reshape(self._count, len(term.levels), -1)

    def rotated_factor(self, term: GroupTerm, rotation: Array) -> Array:
        """The Cholesky factor of the covariance of a level's effects, after a rotation."""
        factor = rotation @ (self[term.sds][:, :, None] * self.correlation_factor(term))
        return np.linalg.cholesky(factor @ factor.mT)


@dataclass(frozen=True)
class Regression:
    """A predictor's population-level part as one vector: its intercept, b, and each smooth's effects.

    The intercept is at the predictors' means. In an ordinal model it is minus the thresholds' mean.
    """

    model: Model
    parameter: str
    weights: Array | None = None  # of folded rows

    @property
    def predictor(self) -> Predictor:
        return self.model.predictors[self.parameter]

    @property
    def first(self) -> int:
        """Where b starts."""
        return int(self.predictor.centred or bool(self.predictor.thresholds))

    @property
    def b(self) -> slice:
        return slice(self.first, len(self.predictor.coefficients) + bool(self.predictor.thresholds))

    @property
    def smooths(self) -> list[slice]:
        ends = np.cumsum([self.b.stop, *(len(smooth.effects) for smooth in self.predictor.smooths)])
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def _centres(self) -> Array:
        """What the program takes from each of b's columns."""
        predictor = self.predictor
        if self.weights is None:
            return predictor.centres[predictor.centred :]
        return self.first * self.weights @ predictor.X[:, self.first :] / self.weights.sum()

    @cached_property
    def X(self) -> Array:
        predictor = self.predictor
        slopes = predictor.X[:, predictor.centred :] - self._centres
        ones = np.ones((len(slopes), self.first))
        return np.column_stack([ones, slopes, *(smooth.Z for smooth in predictor.smooths)])

    @cached_property
    def priors(self) -> list[Prior]:
        predictor = self.predictor
        priors = [self.model.priors[key] for key in (*predictor.threshold_priors[:1], *predictor.prior_names)]
        for smooth in predictor.smooths:
            priors += [Prior("normal", (0, np.nan), smooth.sd)] * len(smooth.effects)
        return priors

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        supports = [self.model.prior_supports[key] for key in self.predictor.prior_names]
        supports = [REAL] * bool(self.predictor.thresholds) + supports
        supports += [REAL] * (len(self.priors) - len(supports))
        return np.array([one.lower for one in supports]), np.array([one.upper for one in supports])

    def thresholds(self, points: Points) -> Array:
        """At the predictors' means."""
        return (
            points[self.predictor.thresholds] - points[self.predictor.coefficients] @ self._centres[:, None]
        )

    def values(self, points: Points) -> Array:
        predictor = self.predictor
        values = points[predictor.coefficients]
        if predictor.centred:
            values[:, 0] += values[:, 1:] @ self._centres
        elif predictor.thresholds:
            values = np.column_stack([-self.thresholds(points).mean(axis=1), values])
        return np.column_stack([values, *(points[smooth.effects] for smooth in predictor.smooths)])

    def linear(self, points: Points) -> Array:
        """[point, row]: the whole linear predictor, before any ar() acts on its residuals."""
        offset, ar = self.predictor.offset, self.model.ar
        eta = self.values(points) @ self.X.T + (0 if offset is None else offset)
        for term, columns in self.model.terms_of(self.parameter):
            effects = points.effects(term)
            eta += sum(term.Z[:, column] * effects[:, term.index, column] for column in columns)
        if self.parameter == "mu" and ar and ar.latent:
            errors = points[ar.errors]
            eta += errors
            for name, previous in zip(() if ar.stationary else ar.coefficients, ar.previous.T, strict=False):
                eta += points[(name,)] * errors[:, previous] * (previous >= 0)
        return eta

    def named(self, values: Array, cuts: Array) -> dict[str, Array]:
        """The inverse of `values`, where `cuts` are the thresholds less their mean."""
        predictor, values = self.predictor, values.copy()
        values[:, : self.first] -= values[:, self.b] @ self._centres[:, None]
        names = [*predictor.coefficients, *(name for smooth in predictor.smooths for name in smooth.effects)]
        if predictor.thresholds:
            names, values = [*predictor.thresholds, *names], np.hstack([cuts - values[:, :1], values[:, 1:]])
        return dict(zip(names, values.T, strict=True))

    def learnt_sds(self, points: Points) -> Array:
        """[point, column]: the SD that other parameters give a column's prior, or NaN."""
        sds = np.full((len(points), len(self.priors)), np.nan)
        for at, prior in enumerate(self.priors):
            if prior.scale_name:
                sds[:, at] = points[(prior.scale_name, *["sigma"] * prior.times_sigma)].prod(axis=1)
        if horseshoe := self.model.horseshoes.get(self.parameter):
            own = points[(horseshoe.overall,)] * points[horseshoe.local]
            sds[:, self.b] = (own**-2 + 1 / (horseshoe.slab_scale**2 * points[(horseshoe.slab,)])) ** -0.5
        return sds
