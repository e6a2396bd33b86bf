"""A model's variables as its own software reports them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trivet.engine import Array

from .graphs import Values


class View:
    """PyMC reports its free variables as they are."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.means: Values = {}  # of the predictors at which the model has each intercept

    def shown(self, values: Values) -> Values:
        """From the free variables' values, in their order."""
        return values

    def own(self, shown: Values) -> Values:
        return shown

    def arranged(self, name: str, value: Array) -> Array:
        """With its axes in the order in which they are reported."""
        return value.transpose(self._axes(name, value.ndim))

    def labels(self, name: str, shape: tuple[int, ...]) -> list[Sequence[object]]:
        """Of each reported axis. One without coordinates is counted from 0."""
        dims = [None, *self.model.named_vars_to_dims.get(name, ()), *[None] * len(shape)]
        found = (self.model.coords.get(dims[axis]) for axis in self._axes(name, 1 + len(shape))[1:])
        return [
            own if len(own or ()) == size else range(size) for own, size in zip(found, shape, strict=True)
        ]

    def _axes(self, name: str, count: int) -> list[int]:
        return list(range(count))

    def log_jacobian(self, values: Values) -> Array | float:
        """Of `shown`."""
        return 0.0


class BambiView(View):
    """`fit` gives intercepts at zero, group effects in place of their offsets, and the groups' axis last."""

    def __init__(self, bambi: Any) -> None:
        from bambi.utils import get_aliased_name

        if not bambi.built:
            bambi.build()
        super().__init__(bambi.backend.model)
        self._slopes: dict[str, list[str]] = {}  # of each intercept
        self._scales: dict[str, str] = {}  # of each non-centred group effect
        for built in bambi.backend.distributional_components.values():
            component, design = built.component, built.design_matrix_without_intercept
            if design is not None:
                intercept = get_aliased_name(component.intercept_term)
                self._slopes[intercept] = list(map(get_aliased_name, component.common_terms.values()))
                self.means[intercept] = design.mean(axis=0)
            for term in component.group_specific_terms.values():
                self._scales |= self._non_centred(get_aliased_name(term), term)

    def _non_centred(self, name: str, term: Any) -> dict[str, str]:
        scale = f"{name}_{term.hyperprior_alias.get('sigma', 'sigma')}"
        return {name: scale} if {f"{name}_offset", scale} <= {rv.name for rv in self.model.free_RVs} else {}

    def shown(self, values: Values) -> Values:
        shown = {}
        for name, value in values.items():
            if (effect := name.removesuffix("_offset")) in self._scales:
                name, value = effect, value * values[self._scales[effect]][:, None]
            shown[name] = self.arranged(name, value - self._shift(name, values))
        return shown

    def own(self, shown: Values) -> Values:
        values = {
            name: value.transpose(np.argsort(self._axes(name, value.ndim))) for name, value in shown.items()
        }
        values |= {name: values[name] + self._shift(name, values) for name in self.means if name in values}
        with np.errstate(all="ignore"):
            return values | {
                f"{n}_offset": values[n] / values[scale][:, None] for n, scale in self._scales.items()
            }

    def log_jacobian(self, values: Values) -> Array | float:
        total: Array | float = 0.0
        for name, scale in self._scales.items():
            logs = np.log(abs(values[scale])).reshape(len(values[scale]), -1)
            total += values[f"{name}_offset"].shape[1] * logs.sum(axis=1)
        return total

    def _shift(self, name: str, values: Values) -> Array | float:
        if name not in self.means:
            return 0.0
        terms, means, shape = self._slopes[name], self.means[name], values[name].shape
        slopes = np.hstack([values[term].reshape(shape[0], -1, int(np.prod(shape[1:]))) for term in terms])
        return (means @ slopes).reshape(shape)

    def _axes(self, name: str, count: int) -> list[int]:
        dims, order = self.model.named_vars_to_dims.get(name, ()), list(self.model.coords)
        if len(dims) != count - 1:
            return list(range(count))
        ranks = [(dim.endswith("__factor_dim"), order.index(dim)) for dim in dims]
        return [0, *(1 + axis for axis in sorted(range(len(dims)), key=ranks.__getitem__))]
