"""The engine `handrolled`, which picks the sampler that suits a model."""

from collections.abc import Sequence

from trivet.engine import Run
from trivet.model import Model
from trivet.runtime import serial_blas

from .chains import installed_versions
from .design import as_regression
from .general import GeneralSampler
from .linear import LinearSampler, is_proper_when_flat
from .priors import KIND, STUDENT
from .shrinkage import ShrinkageSampler, prior_widths


def _sampler_for(model: Model) -> LinearSampler | ShrinkageSampler | GeneralSampler:
    """The quickest that will mix well. Pilot runs have fixed seeds, so it depends on the model alone."""
    regression = as_regression(model)
    if regression is None:
        return GeneralSampler(model)
    if not (regression.priors[:, KIND] == STUDENT).any():
        return LinearSampler(regression)
    # A narrow prior can make a second peak, which only jumps are sure to find.
    if prior_widths(regression).min() < 0.65 or not is_proper_when_flat(regression):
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
        self.parameters = model.parameters
        self.versions = installed_versions()
        with serial_blas():
            self._sampler = _sampler_for(model)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        return self._sampler.sample(seeds, samples, warmup)
