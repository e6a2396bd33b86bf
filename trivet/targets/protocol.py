"""What the harness may ask of a posterior."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from trivet.engine import Array
from trivet.verdict.findings import Description
from trivet.verdict.parties import Likelihood

if TYPE_CHECKING:
    from trivet.diagnosis.hypothesis import Hypothesis


class Target(Protocol):
    """A posterior: its parameters, its identity, and what is known about it beyond draws."""

    name: str
    subject: Any  # what engines and users' samplers are called with
    parameters: tuple[str, ...]
    bounds: Mapping[str, tuple[float, float]]  # of each parameter's support
    fingerprint: str  # a digest of all that decides the posterior, for caches and seeds
    likelihood: Likelihood | None

    def describe(self) -> Description: ...

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """What a baseline must find unchanged, under labels that a user can read: facts, and data by row."""

    def probes(self, rng: np.random.Generator, count: int) -> Array:
        """Points of [point, parameter] at which to compare the engines' densities."""

    def log_density(self, points: Array) -> Array:
        """The harness's own log posterior, up to a constant. It is the umpire between engines."""

    def faults(self, names: Sequence[str], chains: Sequence[Array], seed: int) -> "list[Hypothesis] | None":
        """The known faults that would give these draws, best first. None if they need no explaining."""
