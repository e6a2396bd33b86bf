"""The engine `handrolled`, which picks the sampler that suits a model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from trivet.engine import Array, Run
from trivet.model import Model
from trivet.system.runtime import serial_blas

from .chains import installed_versions
from .coverage import require_covered
from .design import Regression, as_regression, prior_widths
from .linear.sampler import LinearSampler, is_proper_when_flat
from .priors import KIND, STUDENT
from .shrinkage.sampler import ShrinkageSampler
from .standardised.sampler import StandardisedSampler, can_standardise


class Sampler(Protocol):
    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run: ...

    def log_posterior(self, point: Array) -> float:
        """At a point within the supports, through the density and coordinates that it samples."""


def _sampler_for(model: Model) -> Sampler:
    """The first fast path that accepts the model, or else the sampler for any."""
    plain = model
    if model.family == "lognormal":  # log y is Gaussian, and the Jacobian is a constant
        plain = model.replace(family="gaussian", y=np.log(model.y))
    if regression := as_regression(plain):
        return _regression_sampler(regression)
    if can_standardise(plain):
        return StandardisedSampler(plain)
    from .distributional.sampler import DistributionalSampler  # which alone needs SciPy

    return DistributionalSampler(model)


def _regression_sampler(regression: Regression) -> LinearSampler | ShrinkageSampler:
    """The quicker that will mix well. Pilot runs have fixed seeds, so it depends on the model alone."""
    if not (regression.priors[:, KIND] == STUDENT).any():
        return LinearSampler(regression)
    # A narrow prior can make a second peak, which only jumps are sure to find.
    widths = prior_widths(regression.priors, regression.factor / regression.unit)
    if widths.min() < 0.65 or not is_proper_when_flat(regression):
        return ShrinkageSampler(regression)
    if (flat := LinearSampler(regression)).typical_stay(200) < 1.5:
        return flat
    gibbs = ShrinkageSampler(regression)
    fitted = LinearSampler(regression, gibbs.pilot)
    return fitted if fitted.typical_stay(4000) < 3 else gibbs


class Handrolled:
    """Blocked Metropolis-within-Gibbs, with proposals fitted to the conditionals before any draw is kept."""

    installed_versions = staticmethod(installed_versions)

    def __init__(self, model: Model) -> None:
        require_covered(model)
        self.parameters = model.parameters
        self.versions = installed_versions()
        self._supports = list(model.supports.values())
        with serial_blas():
            self._sampler = _sampler_for(model)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        return self._sampler.sample(seeds, samples, warmup)

    def log_density(self, points: Array) -> Array:
        points = np.asarray(points, float)
        lower, upper = np.transpose([(support.lower, support.upper) for support in self._supports])
        inside, result = ((lower < points) & (points < upper)).all(axis=1), np.full(len(points), -np.inf)
        with serial_blas():
            result[inside] = [self._sampler.log_posterior(point) for point in points[inside]]
        return result
