"""A formula model as a target."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trivet import distributions
from trivet.engine import Array
from trivet.errors import InputError
from trivet.model import Model, ModelLike, as_model
from trivet.targets.protocol import Target
from trivet.verdict.findings import Description
from trivet.verdict.parties import Likelihood

if TYPE_CHECKING:
    from trivet.diagnosis.hypothesis import Hypothesis

_LIKELIHOOD_TERMS = 2e7  # draws × rows


class FormulaTarget:
    def __init__(self, model: Model) -> None:
        self.subject = self.model = model
        self.name, self.parameters, self.fingerprint = model.name, model.parameters, model.fingerprint
        self.bounds: Mapping[str, tuple[float, float]] = {
            name: (support.lower, support.upper) for name, support in model.supports.items()
        }
        # The draws that it is evaluated at fall with the rows, unless their sums will do.
        draws = np.inf if distributions.has_sufficient_sums(model) else _LIKELIHOOD_TERMS / len(model.y)
        most = int(np.clip(draws, 400, 50_000))
        self.likelihood: Likelihood | None = Likelihood(self._log_likelihood, most)

    def _log_likelihood(self, points: Array) -> Array:
        return distributions.log_likelihood(self.model, points)

    def describe(self) -> Description:
        return self.model.describe()

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self.model.settings(), self.model.arrays()

    def probes(self, rng: np.random.Generator, count: int) -> Array:
        return distributions.spread_of_points(self.model, rng, count)

    def log_density(self, points: Array) -> Array:
        return self._log_likelihood(points) + distributions.log_prior(self.model, points)

    def faults(self, names: Sequence[str], chains: Sequence[Array], seed: int) -> "list[Hypothesis] | None":
        from trivet.diagnosis.fitting import explain

        return explain(self.model, names, chains, seed)


def as_targets(models: ModelLike | Sequence[ModelLike]) -> list[Target]:
    """The targets of one call, with a number added to any name that repeats."""
    several: Any = models if isinstance(models, list | tuple) else [models]
    resolved = [as_model(one) for one in several]
    if not resolved:
        raise InputError("There are no models to check.")
    names = [model.name for model in resolved]
    return [
        FormulaTarget(model.replace(name=f"{model.name}-{number}") if names.count(model.name) > 1 else model)
        for number, model in enumerate(resolved, 1)
    ]
