"""What the harness may ask of a posterior."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from trivet.engine import Array, Engine
from trivet.model import Model
from trivet.runner import Scores, Variable
from trivet.verdict.findings import Description, ProgramDescription
from trivet.verdict.parties import Likelihood

type Factory = Callable[[Any], Engine]


class Target(Protocol):
    """A posterior: its parameters, its identity, and what is known about it beyond draws."""

    name: str
    subject: Any  # what engines and users' samplers are called with
    model: Model | None  # where it is a formula
    parameters: tuple[str, ...]  # the columns that engines report
    derived: tuple[str, ...]  # transformed and generated columns, which `including` can add
    labels: Mapping[str, Sequence[Sequence[object]]]  # of each axis, for the arrays that a program labels
    bounds: Mapping[str, tuple[float, float]]  # of each parameter's support
    fingerprint: str  # a digest of all that decides the posterior, for caches and seeds
    volatile: bool  # whether it could change without a change to its fingerprint
    likelihood: Likelihood | None
    # Of [point, the variables' columns]. The first is up to a constant, and -∞ outside the support.
    log_density: Callable[[Array], Array] | None
    scores: Callable[[Array], Scores] | None
    unbounded_density: Callable[[Array], Array] | None  # the same, with no regard to declared supports
    evaluations: int  # of the density, in about a second or two. Checks that use it are sized by this

    @property
    def variables(self) -> Sequence[Variable]:
        """Its own parameters, whose columns come first in `parameters`."""

    def describe(self) -> Description | ProgramDescription: ...

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """What a baseline must find unchanged, under labels that a user can read: facts, and data by row."""

    def including(self, names: Sequence[str]) -> "Target":
        """The same posterior, with those of `names` that are derived among its parameters."""

    def engines(self, starts: Array | None = None) -> Mapping[str, Factory]:
        """Its own ways to be sampled, which also explore from `starts`. A formula takes registered ones."""

    def write_data(self, folder: Path) -> Path:
        """The file that a user's command gets as {data}."""
