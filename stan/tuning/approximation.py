"""A normal model for each predictor that is close to the real likelihood, and a typical point."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array

from trivet.engine import Array
from trivet.model import FAMILIES, Prior

from .. import bounds
from ..layout import Layout
from ..points import Points, Regression
from ..priors import PRIORS

STARTS = 32


def jitter(rng: np.random.Generator) -> Array:
    return rng.normal(0, 0.3, STARTS)


def spread(prior: Prior) -> tuple[float, float]:
    """A rough centre and width. The width is NaN where other parameters set it."""
    return (0.0, np.nan) if prior.kind == "horseshoe" else PRIORS[prior.kind].spread(*prior.args)


class Approximation(ABC):
    """The typical point is the pilot's, if there is one."""

    def __init__(self, layout: Layout, weights: Array | None, pilot: Points | None) -> None:
        self.layout, self.model, self.pilot = layout, layout.model, pilot
        model, rows = self.model, len(self.model.y)
        given = model.weights if weights is None else weights
        self.weights = np.ones(rows) if given is None else given
        self.regressions = {name: Regression(model, name, weights) for name in model.predictors}
        self.numbers = {name: self.allowed(name, first_guess(layout, name)) for name in model.auxiliary}
        self.effects = {term: np.zeros((len(term.levels), len(term.sds))) for term in model.terms}
        self.ar = np.array([self.allowed(name, 0, 0.1) for name in layout.vectors.get("ar", ())])
        self.cuts = np.linspace(-1, 1, len(model.thresholds))  # the thresholds, less their mean
        if pilot:
            self.numbers = {name: float(np.median(pilot.number(name))) for name in layout.numbers}
            self.ar = pilot[layout.vectors.get("ar", ())].mean(axis=0)
            if model.thresholds:
                cuts = pilot[model.thresholds].mean(axis=0)
                self.cuts = cuts - cuts.mean()

    @abstractmethod
    def working_rows(self, parameter: str) -> tuple[Array, Array]:
        """A response for the `filtered` predictor without its offset, and its precisions."""

    @abstractmethod
    def unit(self, parameter: str) -> float:
        """A large change in the linear predictor."""

    def scattered(self, parameter: str, fit: Array, steps: Array) -> Array:
        """Starting values of a regression's vector, given the normal model's fit and steps from it."""
        return bounds.inside(fit + steps, *self.regressions[parameter].bounds, abs(steps) / 4)

    def allowed(self, name: str, value: float, margin: float | None = None) -> float:
        """A value that a number can take, near this one."""
        if name in self.model.constants:
            return self.model.constants[name]
        support = self.model.scalars[name]
        if support.lower < value < support.upper:
            return value
        nearest = support.lower if value <= support.lower else support.upper
        return float(bounds.inside(value, support.lower, support.upper, margin or abs(nearest) / 10 or 0.1))

    def noise_variance(self, parameters: tuple[str, ...]) -> float:
        """What the program divides the rows' information and pull by."""
        return self.numbers["sigma"] ** 2 if self.layout.has_noise(parameters) else 1.0

    @cached_property
    def lags(self) -> csr_array:
        """Gives each row its sum of ar[k] times the value k steps before."""
        rows = len(self.model.y)
        previous = self.model.ar.previous if self.model.ar else np.empty((rows, 0), int)
        row, lag = np.nonzero(previous >= 0)
        return csr_array((self.ar[lag], (row, previous[row, lag])), (rows, rows))

    def filtered(self, parameter: str, columns: Any) -> Any:
        """Columns of a linear predictor, as they reach the likelihood where ar() acts on residuals."""
        if parameter != "mu" or not self.model.ar or self.model.ar.latent:
            return columns
        return (eye_array(len(self.model.y)) - self.lags) @ columns


def first_guess(layout: Layout, name: str) -> float:
    support = FAMILIES[layout.model.family].parameter(name).support
    return 0.25 if isfinite(support.upper) else 10.0 if support.lower else 1.0
