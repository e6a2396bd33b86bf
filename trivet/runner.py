"""The protocol between the harness and the software that runs a user's own program or density.

A runner is registered in the entry-point group `trivet.programs`, under its language. Points are always
[point, column], on the natural scale, with the columns of the runner's `variables` in order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from trivet.engine import Array, Engine
from trivet.names import numbered


@dataclass(frozen=True)
class Variable:
    """One of a posterior's own parameters, which may be an array.

    An "interval" or "integer" has the same bounds for each element, and no other constraint. A "simplex"
    adds up to 1 along its last axis. A "tied" one has any other constraint, such as an order, or a bound
    that is another parameter. Its bounds are then only those that always hold.
    """

    name: str
    shape: tuple[int, ...] = ()
    kind: Literal["interval", "integer", "simplex", "tied"] = "interval"
    lower: float = -inf
    upper: float = inf

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Counted from 1, with the last index varying fastest."""
        return tuple(numbered(self.name, self.shape))

    @property
    def support(self) -> str:
        """As `trivet.Density` spells it."""
        bounds = f"({self.lower:.12g}, {self.upper:.12g})"
        plain = {"(-inf, inf)": "real", "(0, inf)": "positive"}.get(bounds, f"interval{bounds}")
        kinds = {
            "interval": plain,
            "integer": f"integer{bounds}",
            "simplex": "simplex",
            "tied": "constrained",
        }
        return kinds[self.kind] + (f"[{','.join(map(str, self.shape))}]" if self.shape else "")


def columns_of(variables: Sequence[Variable]) -> tuple[str, ...]:
    return tuple(column for variable in variables for column in variable.columns)


def split(variables: Sequence[Variable], points: Array) -> dict[str, Array]:
    """Each variable's values, in its shape, with a first axis over the points."""
    parts = np.hsplit(points, np.cumsum([len(one.columns) for one in variables]))
    return {
        one.name: part.reshape(len(part), *one.shape) for one, part in zip(variables, parts, strict=False)
    }


class Runner(Protocol):
    """A program bound to its data. Making one compiles only what it takes to know the variables."""

    kind: str  # for messages, such as "Stan program"
    variables: Sequence[Variable]
    derived: Sequence[str]  # the columns of its transformed and generated quantities
    engines: Sequence[str]  # the independent ways in which it can be sampled, the best first
    volatile: bool  # whether it runs Python code that could change without a change to its identity

    def installed_versions(self) -> dict[str, str]: ...

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """All that decides the posterior, under labels that a user can read: JSON values, and arrays."""

    def engine(self, name: str, columns: Sequence[str], starts: Array | None = None) -> Engine:
        """One of `engines`, reporting `columns`: the variables', and then any derived ones.

        `starts` are points to explore from as well as its own, since they may lie in another mode.
        """


@dataclass(frozen=True)
class Scores:
    """Points in unconstrained coordinates, and the gradient of the log density there, with its Jacobian."""

    coordinates: Array  # [point, coordinate]. A row is NaN where the point is outside the support
    gradient: Array  # [point, coordinate]
    # For each coordinate, the column that it maps onto by itself, or else the name of its variable.
    owners: tuple[str, ...]


@runtime_checkable
class HasScores(Protocol):
    """A runner with a gradient of its own. One with a density also has `engine.HasDensity`'s method."""

    def scores(self, points: Array) -> Scores: ...


@runtime_checkable
class HasData(Protocol):
    """A runner whose data a user's sampler may ask for."""

    data: dict[str, Any]


class Simulation(Protocol):
    """A program run forwards. Values go by name, and it can be pickled."""

    def parameters(self, rng: np.random.Generator) -> Mapping[str, Any]:
        """A draw of each variable from the prior."""

    def data(self, parameters: Mapping[str, Any], rng: np.random.Generator) -> Mapping[str, Any]:
        """A draw of what the program observes."""

    def log_densities(self, points: dict[str, Array], data: Mapping[str, Any]) -> tuple[Array, Array]:
        """The log-likelihood and the log prior. Each variable's first axis runs over the points."""


@runtime_checkable
class CanSimulate(Protocol):
    def simulation(self) -> Simulation: ...


def write_json_data(runner: HasData, folder: Path) -> Path:
    """The data in CmdStan's JSON format."""
    from stanio.json import dump_stan_json

    (path := folder / "data.json").write_text(dump_stan_json(runner.data), encoding="utf-8")
    return path
