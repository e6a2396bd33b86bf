"""A user's model as graphs of one vector of coordinates. Only what is evaluated often is compiled."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from math import pi, prod
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import compile as compile_graph
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.gradient import NullTypeGradError
from pytensor.graph import graph_inputs, graph_replace, rewrite_graph, vectorize_graph
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor import as_xtensor

from trivet.engine import Array

from ..internals import numba_function

type Values = dict[str, Array]  # each with a first axis over points

INTERPRETED = Mode("py", "fast_compile")


class Graphs:
    """Shared data are read once, here, so that the density stays the one that the identity describes."""

    def __init__(self, model: Any) -> None:
        self.model, self.free = model, list(model.free_RVs)
        # An angle's own transform wraps round, and no chain in its coordinate would settle.
        self._transforms = {
            rv: transforms.Interval(-pi, pi) if getattr(transform, "name", "") == "circular" else transform
            for rv, transform in model.rvs_to_transforms.items()
        }
        self._held: dict[Any, Any] = {}
        self._values = [model.rvs_to_values[rv] for rv in self.free]
        initial = make_initial_point_expression(
            free_rvs=self.free, rvs_to_transforms={}, initval_strategies=model.rvs_to_initial_values
        )
        found = compile_graph([], list(map(plain, initial)), random_seed=0, mode=INTERPRETED)()
        self.initial = {rv.name: np.array(one, float)[None] for rv, one in zip(self.free, found, strict=True)}
        self.shapes = [one.shape[1:] for one in self._forward(*self.initial.values())]
        self.point = pt.vector("coordinates", shape=(sum(map(prod, self.shapes)),), dtype="float64")
        ends = np.cumsum([0, *map(prod, self.shapes)])
        self._pieces = {
            value: _like(value, self.point[start:stop].reshape(shape))
            for value, shape, start, stop in zip(self._values, self.shapes, ends, ends[1:], strict=False)
        }

    def of_values(self, graphs: Sequence[Any]) -> list[Any]:
        """Graphs of the model's variables, as graphs of their coordinates."""
        values = self.model.rvs_to_values
        return self._frozen(
            replace_rvs_by_values(graphs, rvs_to_values=values, rvs_to_transforms=self._transforms)
        )

    def terms(self, *, jacobian: bool) -> list[Any]:
        """The log density of each random variable, and then each potential."""
        terms = transformed_conditional_logp(
            self.model.basic_RVs,
            rvs_to_values=self.model.rvs_to_values,
            rvs_to_transforms=self._transforms,
            jacobian=jacobian,
        )
        return [term.sum() for term in (*self._frozen(terms), *self.of_values(self.model.potentials))]

    def log_density(self, *, jacobian: bool) -> Any:
        return pt.add(pt.constant(0.0, dtype="float64"), *self.terms(jacobian=jacobian))

    @cached_property
    def natural(self) -> Any:
        return self.log_density(jacobian=False)

    def with_gradient(self) -> list[Any] | None:
        """The log density and its gradient, or None if some part of it has no gradient."""
        level: Any = rewrite_graph(
            self.log_density(jacobian=True), include=["lower_xtensor", "canonicalize", "stabilize"]
        )
        continuous = [value for value in self._values if value.dtype.startswith("float")]
        try:
            found: Any = pt.grad(level, continuous, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None
        parts = dict(zip(continuous, found, strict=True))
        flat = [
            plain(parts[value]).ravel() if value in parts else pt.zeros(prod(shape))
            for value, shape in zip(self._values, self.shapes, strict=True)
        ]
        return [level, pt.concatenate(flat).astype("float64")]

    def compiled(self, outputs: Sequence[Any]) -> Any:
        """A Numba function of the coordinates. A parameter out of its range gives -inf."""
        graphs = graph_replace(list(outputs), self._pieces, strict=False)
        return numba_function(compile_graph([self.point], graphs, mode="NUMBA", on_unused_input="ignore"))

    def interpreted(self, outputs: Sequence[Any]) -> Callable[[Array], list[Array]]:
        """A NumPy function of one point's coordinates, which takes no time to make."""
        graphs = graph_replace(list(outputs), self._pieces, strict=False)
        return compile_graph([self.point], graphs, mode=INTERPRETED, on_unused_input="ignore")

    def constrain(self, coordinates: Array) -> Values:
        return dict(zip(self.initial, self._backward(coordinates), strict=True))

    def unconstrain(self, values: Values) -> Array:
        return end_to_end(self._forward(*(values[name] for name in self.initial)))

    @cached_property
    def _backward(self) -> Callable[..., list[Array]]:
        return _over_points(
            [self.point], graph_replace(self.of_values(self.free), self._pieces, strict=False)
        )

    @cached_property
    def _forward(self) -> Callable[..., list[Array]]:
        given = [pt.tensor(dtype="float64", shape=one.shape[1:]) for one in self.initial.values()]
        natural = {rv: _like(rv, one) for rv, one in zip(self.free, given, strict=True)}
        outputs = [
            transform.forward(natural[rv], *rv.owner.inputs)
            if (transform := self._transforms.get(rv))
            else one
            for rv, one in zip(self.free, given, strict=True)
        ]
        outputs = replace_rvs_by_values(outputs, rvs_to_values=self.model.rvs_to_values | natural)
        return _over_points(given, self._frozen(outputs))

    def _frozen(self, graphs: Iterable[Any]) -> list[Any]:
        graphs = list(map(plain, graphs))
        for one in graph_inputs(graphs):
            if (
                isinstance(one, SharedVariable)
                and not isinstance(one.type, RandomType)
                and one not in self._held
            ):
                self._held[one] = one.type.make_constant(one.get_value(), name=one.name)
        return graph_replace(graphs, self._held, strict=False) if graphs else []


def is_random(graph: Any) -> bool:
    return any(isinstance(one.type, RandomType) for one in graph_inputs([graph]))


def plain(graph: Any) -> Any:
    """Without the named dimensions that `pymc.dims` gives."""
    return pt.as_tensor(graph, allow_xtensor_conversion=True)


def end_to_end(arrays: Iterable[Array]) -> Array:
    return np.hstack([np.reshape(one, (len(one), prod(one.shape[1:]))) for one in arrays]).astype(float)


def _like(variable: Any, tensor: Any) -> Any:
    tensor = pt.specify_shape(tensor, variable.type.shape) if any(variable.type.shape) else tensor
    tensor = tensor.astype(variable.dtype)
    return as_xtensor(tensor, dims=variable.type.dims) if hasattr(variable.type, "dims") else tensor


def _over_points(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[Array]]:
    """A NumPy function of many points at once."""
    many = [pt.tensor(dtype="float64", shape=(None, *one.type.shape)) for one in inputs]
    lowered: Any = rewrite_graph(list(outputs), include=["lower_xtensor", "local_remove_check_parameter"])
    graphs = vectorize_graph(lowered, dict(zip(inputs, many, strict=True)))
    function = compile_graph(many, graphs, mode=INTERPRETED, on_unused_input="ignore")

    def call(*arguments: Array) -> list[Array]:
        with np.errstate(all="ignore"):
            return function(*arguments)

    return call
