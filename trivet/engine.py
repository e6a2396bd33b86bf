"""The protocol between the harness and an engine, and the registry that finds engines by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from trivet.errors import EngineError, InputError, suggestion

type Array = NDArray[np.float64]


@dataclass(frozen=True)
class Run:
    """What one call of an engine drew. The last axis follows the engine's `parameters`."""

    draws: Array  # [chain, draw, parameter], after warm-up
    warmup: Array | None = None  # [chain, draw, parameter], shown in trace plots
    acceptance: Mapping[str, float] = field(default_factory=dict)  # after warm-up, by update
    divergences: int = 0  # after warm-up, in the draws returned
    notes: tuple[str, ...] = ()


class Engine(Protocol):
    """A sampler bound to one model.

    Its class is called with a `Model`, compiles what it needs, and raises `EngineError` if it
    can't run. `sample` is then called any number of times.
    """

    parameters: Sequence[str]
    versions: Mapping[str, str]  # of the software that decides its draws

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        """Run one new chain for each 31-bit seed; `warmup=None` leaves warm-up to the engine.

        The same arguments give the same draws, on any number of cores.
        """


@runtime_checkable
class HasDensity(Protocol):
    """An engine that can evaluate the density that it samples."""

    def log_density(self, points: Array) -> Array:
        """The log posterior at each of [point, parameter], up to a constant.

        It is a density over the named, natural parameters: no transform's Jacobian is in it.
        """


@runtime_checkable
class HasScores(HasDensity, Protocol):
    """A costly engine, whose gradient can vouch for another engine's draws so that it needs fewer itself."""

    def scores(self, points: Array) -> tuple[Array, Array] | None:
        """Each point's unconstrained coordinates, and the gradient of its log density in them.

        It is None if the posterior has separate modes, whose weights no gradient shows.
        """


@runtime_checkable
class CompilesApart(Protocol):
    """An engine's class whose compiler is another process, so that others can set up meanwhile."""

    def compile(self, model: Any) -> object:
        """Fill its cache. This is a static method, and is called from a thread."""


@runtime_checkable
class HasPilot(Protocol):
    """An engine whose first draws are costly, but which can give rougher ones sooner."""

    def pilot(self, seed: int) -> Run | None: ...


@dataclass(frozen=True)
class Marginals:
    """Each parameter's posterior without Monte Carlo error. A moment that doesn't exist is NaN."""

    mean: Array
    sd: Array
    quantiles: Array  # [parameter, level]


@runtime_checkable
class HasMarginals(Protocol):
    """An engine that knows its marginal posteriors exactly. Its draws are independent."""

    def marginals(self, levels: Array) -> Marginals: ...


@cache
def _entries(group: str) -> EntryPoints:
    return entry_points(group=f"trivet.{group}")


def registered(group: str = "engines") -> list[str]:
    return sorted(_entries(group).names)


def load(name: str, group: str = "engines") -> Any:
    """Import what is registered as `name` in the entry-point group `trivet.<group>`."""
    known = _entries(group)
    if name not in known.names:
        raise InputError(f"There is no engine called {name!r}.{suggestion(name, sorted(known.names))}")
    try:
        return known[name].load()
    except ImportError as error:
        raise EngineError(f"The engine {name!r} can't run: {error}.") from error
