"""A user's PyMC model run forwards, for calibration by simulation."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.logprob.basic import conditional_logp
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import reseed_rngs
from pytensor.graph import graph_inputs, graph_replace, rewrite_graph, vectorize_graph

from trivet.engine import Array
from trivet.errors import InputError, listing

from .graphs import INTERPRETED, Values, plain
from .views import View

_HARMLESS = (transforms.log, transforms.logodds, transforms.log_exp_m1)


def data_of(model: Any) -> dict[str, Any]:
    """Each `pm.Data` and each observed variable, by name."""
    values = [*model.data_vars, *(model.rvs_to_values[rv] for rv in model.observed_RVs)]
    found = compile_graph([], list(map(plain, values)), mode=INTERPRETED)() if values else []
    names = [one.name for one in (*model.data_vars, *model.observed_RVs)]
    return {
        name: np.array(value) if np.ndim(value) else value.item()
        for name, value in zip(names, found, strict=True)
    }


class PyMCSimulation:
    def __init__(self, view: View) -> None:
        self._view, model = view, view.model
        obstacles = [f"the Potential {one.name}" for one in model.potentials]
        obstacles += [f"the transform of {rv.name}" for rv in model.free_RVs if _is_reshaped(model, rv)]
        obstacles += [] if model.observed_RVs else ["its lack of an observed variable"]
        if obstacles:
            raise _refusal(listing(obstacles))
        try:
            self.data(self.parameters(rng := np.random.default_rng(0)), rng)
        except NotImplementedError as error:
            raise _refusal(f"a distribution that has no draws ({str(error).rstrip('.')})") from None
        except ValueError:
            pass  # these parameters were extreme

    def __getstate__(self) -> dict[str, Any]:
        return {"_view": self._view}

    def parameters(self, rng: np.random.Generator) -> dict[str, Any]:
        drawn = zip(self._view.model.free_RVs, self._draw_prior(rng), strict=True)
        shown = self._view.shown({rv.name: np.array(value, float)[None] for rv, value in drawn})
        return {name: value[0] for name, value in shown.items()}

    def data(self, parameters: Mapping[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        model = self._view.model
        own = self._own({name: np.asarray(value)[None] for name, value in parameters.items()})
        drawn = self._draw_data(rng, *(value[0] for value in own))
        data = {rv.name: np.array(value) for rv, value in zip(model.observed_RVs, drawn, strict=True)}
        return data | {holder: data[name] for name, holder in self._holders.items()}

    def log_densities(self, points: Values, data: Mapping[str, Any]) -> tuple[Array, Array]:
        observed = [np.asarray(data[rv.name], rv.dtype) for rv in self._view.model.observed_RVs]
        with np.errstate(all="ignore"):
            likelihood, prior = self._densities(*self._own(points), *observed)
        count = len(next(iter(points.values())))
        return np.broadcast_to(likelihood, count), np.broadcast_to(prior, count)

    def _own(self, shown: Values) -> list[np.ndarray]:
        own = self._view.own(shown)
        return [own[rv.name].astype(rv.dtype) for rv in self._view.model.free_RVs]

    @cached_property
    def _holders(self) -> dict[str, str]:
        """The `pm.Data` that holds an observed variable's values, where one does."""
        model, data = self._view.model, data_of(self._view.model)
        return {
            rv.name: one.name
            for rv in model.observed_RVs
            for one in model.data_vars
            if one in graph_inputs([model.rvs_to_values[rv]])
            and np.array_equal(data[one.name], data[rv.name])
        }

    @cached_property
    def _draw_prior(self) -> Callable[..., list[np.ndarray]]:
        return _seeded([], self._view.model.free_RVs)

    @cached_property
    def _draw_data(self) -> Callable[..., list[np.ndarray]]:
        model = self._view.model
        given = {rv: rv.type() for rv in model.free_RVs}
        return _seeded(list(given.values()), graph_replace(model.observed_RVs, given, strict=False))

    @cached_property
    def _densities(self) -> Callable[..., list[Array]]:
        model = self._view.model
        values = {rv: rv.type() for rv in (*model.free_RVs, *model.observed_RVs)}
        terms = conditional_logp(values)
        sums: list[Any] = [
            sum(plain(terms[values[rv]]).sum() for rv in rvs) for rvs in (model.observed_RVs, model.free_RVs)
        ]
        lowered: Any = rewrite_graph(sums, include=["lower_xtensor", "local_check_parameter_to_ninf_switch"])
        many = {values[rv]: pt.tensor(dtype=rv.dtype, shape=(None, *rv.type.shape)) for rv in model.free_RVs}
        inputs = [*many.values(), *(values[rv] for rv in model.observed_RVs)]
        return compile_graph(
            inputs, vectorize_graph(lowered, many), mode=INTERPRETED, on_unused_input="ignore"
        )


def _seeded(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[np.ndarray]]:
    function = compile_graph(inputs, list(map(plain, outputs)), mode=INTERPRETED, on_unused_input="ignore")
    generators = [
        one for one in function.get_shared() if isinstance(one.get_value(borrow=True), np.random.Generator)
    ]

    def draw(rng: np.random.Generator, *arguments: Any) -> list[np.ndarray]:
        reseed_rngs(generators, int(rng.integers(2**62)))
        return function(*arguments)

    return draw


def _is_reshaped(model: Any, rv: Any) -> bool:
    """A transform such as `ordered` confines a variable, and its forward draws know nothing of that."""
    transform, default = model.rvs_to_transforms.get(rv), transforms._default_transform(rv.owner.op, rv)
    return not (transform is None or type(transform) is type(default) or (default and transform in _HARMLESS))


def _refusal(reason: str) -> InputError:
    return InputError(
        f"The PyMC model can't simulate its own data, because of {reason}. "
        "Give a trivet.Simulator with --simulator (simulator= in Python)."
    )
