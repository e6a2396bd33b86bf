"""A frozen SciPy distribution as a runner. Its reference is SciPy's own independent draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import InputError
from trivet.runner import Variable
from trivet.system.runtime import version

_TRIAL = 16  # draws that show its shape and identify it


class DistributionRunner:
    """It has one variable, `x`."""

    kind = "SciPy distribution"
    derived: Sequence[str] = ()
    engines: Sequence[str] = ("scipy",)
    volatile = True
    evaluations = 10_000  # some of SciPy's densities are integrals

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        family = getattr(distribution, "dist", None)
        self.name = getattr(family, "name", None) or type(distribution).__name__.removesuffix("_frozen")
        if callable(distribution) and not hasattr(distribution, "xk"):
            name = getattr(distribution, "name", self.name.removesuffix("_gen"))
            raise InputError(f"Freeze the distribution by calling it with its arguments, as in {name}(...).")
        try:
            self._shape = np.shape(distribution.support()[0]) if hasattr(distribution, "support") else None
            self._trial = self._draw(np.random.default_rng(0), _TRIAL)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"SciPy can't draw from {self.name}: {str(error).rstrip('.')}.") from error
        self.variables: Sequence[Variable] = (self._variable(),)
        self.parameters: Sequence[str] = self.variables[0].columns
        self.versions: Mapping[str, str] = self.installed_versions()

    def _draw(self, rng: np.random.Generator, count: int) -> Array:
        if hasattr(self._distribution, "sample"):
            return np.asarray(self._distribution.sample(count, rng=rng), float)
        return np.asarray(self._distribution.rvs(size=(count, *(self._shape or ())), random_state=rng), float)

    def _variable(self) -> Variable:
        shape = self._trial.shape[1:]
        whole = not (self._trial % 1).any()
        if self._shape is not None:
            lower, upper = self._distribution.support()
            same = np.all(lower == np.min(lower)) and np.all(upper == np.max(upper))
            kind: Any = "tied" if not same else "integer" if whole else "interval"
            return Variable("x", shape, kind, float(np.min(lower)), float(np.max(upper)))
        if self.name == "dirichlet":
            return Variable("x", shape, "simplex", 0, 1)
        return Variable("x", shape, "interval" if self.name.endswith(("_normal", "_t")) else "tied")

    @staticmethod
    def installed_versions() -> dict[str, str]:
        return {"scipy": version("scipy")}

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"distribution": self.name}, {"log density": self.log_density(self._trial)}

    def engine(self, name: str, columns: Sequence[str], starts: Array | None = None) -> "DistributionRunner":
        return self

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        chains = [self._draw(np.random.default_rng(seed), max(samples, 2))[:samples] for seed in seeds]
        return Run(np.reshape(chains, (len(seeds), samples, -1)))

    def log_density(self, points: Array) -> Array:
        discrete = not (self._trial % 1).any() and hasattr(self._distribution, "logpmf")
        density = getattr(self._distribution, "logpmf" if discrete else "logpdf")
        values = points.reshape(len(points), *self._trial.shape[1:])
        if self.variables[0].kind == "interval" or self._shape is not None:
            return np.reshape(density(values), (len(points), -1)).sum(axis=1)

        def at(value: Array) -> float:
            try:
                return float(density(value))
            except ValueError:  # outside its support
                return -np.inf

        return np.array([at(value) for value in values])
