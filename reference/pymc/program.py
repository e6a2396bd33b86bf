"""The runner of a user's own PyMC or Bambi model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from math import prod
from threading import Event
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from trivet.engine import Array
from trivet.errors import InputError, TrivetError
from trivet.names import numbered, stem
from trivet.runner import columns_of, split
from trivet.scouting import SpaceRunner
from trivet.scouting.outline import Outline
from trivet.scouting.space import Sample
from trivet.scouting.supports import Block

from .engine import PyMC
from .kernel import require_numba
from .user import mixed
from .user.compiled import Compiled
from .user.describing import describe, integer
from .user.graphs import Graphs, Values, end_to_end, is_random
from .user.simulating import PyMCSimulation, data_of
from .user.views import BambiView, View


@contextmanager
def _explained() -> Iterator[None]:
    try:
        # Fast math would lose infinities, and a scan would compile C even where it is interpreted.
        with pytensor.config.change_flags(numba__fastmath=False, cxx=""):
            yield
    except TrivetError:
        raise
    except Exception as error:  # a user's graph can raise anything
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"PyMC can't evaluate the model ({type(error).__name__}: {reason}).") from error


class PyMCProgram(SpaceRunner):
    """Its columns are named by position from 1, as in `theta[1]`. `model` is the `pm.Model`."""

    kind, engines = "PyMC model", ("pymc",)
    installed_versions = staticmethod(PyMC.installed_versions)

    @_explained()
    def __init__(self, model: Any) -> None:
        if not isinstance(model, pm.Model) and not hasattr(model, "backend"):
            raise InputError(f"A PyMC model is needed, not {type(model).__name__}. Return the pm.Model.")
        self.view = View(model) if isinstance(model, pm.Model) else BambiView(model)
        self.model, self.kind = self.view.model, self.kind if isinstance(model, pm.Model) else "Bambi model"
        if not self.model.free_RVs:
            raise InputError("The PyMC model has no unobserved variables to compare.")
        graphs = self._graphs = Graphs(self.model)
        if is_random(graphs.natural):
            raise InputError("The PyMC model's density is random, as with a Minibatch or a Simulator.")
        self.centre = np.nan_to_num(graphs.unconstrain(graphs.initial)[0], posinf=0, neginf=0)
        shown = self.view.shown(graphs.initial)
        self._blocks = [
            Block(name, value.shape[1:], prod(shape))
            for (name, value), shape in zip(shown.items(), graphs.shapes, strict=True)
        ]
        discrete = [rv for rv in graphs.free if not rv.dtype.startswith("float")]
        self.read(
            self._blocks, [integer(rv, shown[rv.name].shape[1:], graphs, self.centre) for rv in discrete]
        )
        self.adapts = not discrete

        others = [one for one in self.model.deterministics if one.name not in shown]
        named = zip((one.name for one in others), graphs.of_values(others), strict=True)
        self._derived = {name: graph for name, graph in named if not is_random(graph)}
        with np.errstate(all="ignore"):
            shapes = graphs.interpreted([graph.shape for graph in self._derived.values()])(self.centre)
        self._shapes = dict(zip(self._derived, map(tuple, shapes), strict=True))
        arranged = {
            name: self.view.arranged(name, np.empty((0, *shape))).shape[1:]
            for name, shape in self._shapes.items()
        }
        self.derived = [column for one in arranged.items() for column in numbered(*one)]
        self.internal = [
            name for name in (*columns_of(self.variables), *self.derived) if stem(name).endswith("__")
        ]
        arranged |= {one.name: one.shape for one in self.variables}
        self.labels = {name: self.view.labels(name, shape) for name, shape in arranged.items() if shape}
        self._outline, self._reports = Outline(), dict[tuple[str, ...], Any]()
        self._outline.add(list(self._derived))
        outputs = [graphs.natural, *graphs.of_values(graphs.free), *self._derived.values()]
        self.volatile = describe(outputs, self._outline)
        for name, means in self.view.means.items():
            self._outline.add_values(means, f"the means of {name}'s predictors")
        self.data_size = self._outline.size

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self._outline.identity()

    @cached_property
    def data(self) -> dict[str, Any]:
        return data_of(self.model)

    @_explained()
    def simulation(self) -> PyMCSimulation:
        return PyMCSimulation(self.view)

    def constrain(self, coordinates: Array) -> Array:
        with np.errstate(all="ignore"):
            return end_to_end(self.view.shown(self._graphs.constrain(coordinates)).values())

    def unconstrain(self, points: Array) -> Array:
        return self.confirmed(self._unconstrain(split(self.variables, np.asarray(points, float))), points)

    def _unconstrain(self, shown: Values) -> Array:
        """A matrix that can't be factored raises, so the points are halved until it is alone."""
        count = len(next(iter(shown.values())))
        with suppress(ValueError, ArithmeticError):
            return self._graphs.unconstrain(self.view.own(shown))
        if count <= 1:
            return np.full((count, len(self.centre)), np.nan)
        halves = slice(count // 2), slice(count // 2, None)
        return np.vstack([self._unconstrain({name: shown[name][half] for name in shown}) for half in halves])

    @cached_property
    def _compiled(self) -> Compiled:
        require_numba()
        return Compiled(self._graphs, self.whole)

    @cached_property
    @_explained()
    def _both(self) -> Any:
        self._compiled.both(self.centre.copy())
        return self._compiled.both

    @cached_property
    @_explained()
    def _natural(self) -> Any:
        return self._graphs.compiled([self._graphs.natural])

    def evaluate(self, coordinates: Array) -> tuple[Array, Array]:
        levels, gradients, both = np.empty(len(coordinates)), np.empty(coordinates.shape), self._both
        for row, at in enumerate(np.array(coordinates, order="C")):
            levels[row], gradients[row] = both(at)
        return levels, gradients

    def natural_density(self, coordinates: Array) -> Array:
        levels, natural = np.full(len(coordinates), -np.inf), self._natural
        for row, at in enumerate(np.array(coordinates, order="C")):
            with suppress(ArithmeticError, AssertionError, LookupError, ValueError):
                levels[row] = natural(at)[0]
        return levels - self.view.log_jacobian(self._graphs.constrain(coordinates))

    @_explained()
    def derive(self, coordinates: Array, names: Sequence[str], seed: int) -> Values:
        if (key := tuple(names)) not in self._reports:
            self._reports[key] = self._graphs.compiled([self._derived[name] for name in names])
        values = {name: np.empty((len(coordinates), *self._shapes[name])) for name in names}
        for row, at in enumerate(np.array(coordinates, order="C")):
            for name, value in zip(names, self._reports[key](at), strict=True):
                values[name][row] = value
        return {name: self.view.arranged(name, value) for name, value in values.items()}

    @_explained()
    def objection(self, coordinates: Array) -> str:
        parts = [*self.model.basic_RVs, *self.model.potentials]
        with np.errstate(all="ignore"):
            terms = self._graphs.interpreted(self._graphs.terms(jacobian=True))(coordinates)
        return self.blamed({one.name: term for one, term in zip(parts, terms, strict=True)})

    @contextmanager
    def sampling(self, stopped: Event) -> Iterator[Sample]:
        compiled, both = self._compiled, self._both
        with _explained():  # here, as threads would each compile it
            ready = (compiled.density, compiled.expand) if self.adapts else (compiled.level, both)
        yield (
            partial(compiled.nutpie, stopped) if self.adapts else partial(mixed.sample, self, *ready, stopped)
        )
