"""The engine `handrolled`, which picks the sampler that suits a model."""

from collections.abc import Sequence

from trivet.engine import Run
from trivet.model import Model

from .chains import installed_versions, serial_blas
from .general import GeneralSampler
from .linear import LinearSampler


class Handrolled:
    """Blocked Metropolis-within-Gibbs, with proposals fitted to the conditionals before any draw is kept."""

    installed_versions = staticmethod(installed_versions)

    def __init__(self, model: Model) -> None:
        self.parameters = model.parameters
        self.versions = installed_versions()
        with serial_blas():
            self._sampler = LinearSampler.suited_to(model) or GeneralSampler(model)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        return self._sampler.sample(seeds, samples, warmup)
