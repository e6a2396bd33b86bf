"""A formula model as a target."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from trivet import distributions
from trivet.draws.command import write_design
from trivet.engine import Array
from trivet.model import Model
from trivet.runner import Scores, Variable
from trivet.targets.protocol import Factory
from trivet.verdict.findings import Description
from trivet.verdict.parties import Likelihood

_LIKELIHOOD_TERMS = 2e7  # draws × rows


class FormulaTarget:
    derived: tuple[str, ...] = ()
    labels: Mapping[str, Sequence[Sequence[object]]] = MappingProxyType({})
    volatile = False
    unbounded_density: Callable[[Array], Array] | None = None
    scores: Callable[[Array], Scores] | None = None

    def __init__(self, model: Model) -> None:
        self.subject = self._model = model
        self.model: Model | None = model
        self.log_density: Callable[[Array], Array] | None = self._log_density
        self.name, self.parameters, self.fingerprint = model.name, model.parameters, model.fingerprint
        self.bounds: Mapping[str, tuple[float, float]] = {
            name: (support.lower, support.upper) for name, support in model.supports.items()
        }
        # The draws that it is evaluated at fall with the rows, unless their sums will do.
        draws = np.inf if distributions.has_sufficient_sums(model) else _LIKELIHOOD_TERMS / len(model.y)
        most = int(np.clip(draws, 400, 50_000))
        self.evaluations = int(min(2 * draws, 300_000))
        self.likelihood = None if model.prior_only else Likelihood(self._log_likelihood, most)

    @property
    def variables(self) -> Sequence[Variable]:
        """Each parameter by itself. Some, such as thresholds, constrain each other."""
        tied = self._model.tied
        return [
            Variable(name, (), "tied" if name in tied else "interval", *ends)
            for name, ends in self.bounds.items()
        ]

    def _log_likelihood(self, points: Array) -> Array:
        return distributions.log_likelihood(self._model, points)

    def describe(self) -> Description:
        return self._model.describe()

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self._model.settings(), self._model.arrays()

    def including(self, names: Sequence[str]) -> "FormulaTarget":
        return self

    def engines(self, starts: Array | None = None) -> Mapping[str, Factory]:
        return {}

    def write_data(self, folder: Path) -> Path:
        return write_design(self._model, folder)

    def _log_density(self, points: Array) -> Array:
        return self._log_likelihood(points) + distributions.log_prior(self._model, points)
