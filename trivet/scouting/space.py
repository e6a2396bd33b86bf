"""A program in unconstrained coordinates, which is all that scouting knows of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from trivet.engine import Array
from trivet.runner import Variable


@dataclass(frozen=True)
class Task:
    """One run of NUTS. It keeps the metric and the step, unless its space `adapts` and has a warm-up."""

    start: Array
    seed: int
    samples: int
    warmup: int
    metric: Array  # the continuous coordinates' variances or covariance
    step: float
    acceptance: float  # what the step is meant to give
    depth: int


@dataclass(frozen=True)
class Chain:
    """What a task drew after its warm-up."""

    coordinates: Array  # [draw, coordinate]
    levels: Array  # the log density of each, as `Space.evaluate` gives it
    diverged: NDArray[np.bool_]
    acceptance: float
    gradients: float  # for each draw


type Sample = Callable[[Task], Chain]


class Space(ABC):
    """Points are [point, column] on the natural scale, and coordinates are [point, coordinate]."""

    kind: str
    adapts = False  # whether its sampler can only find a metric and a step for itself
    variables: Sequence[Variable]
    centre: Array  # the coordinates of the language's own starting point
    whole: NDArray[np.bool_]  # which coordinates are integers. They are their columns, untransformed
    limits: Array  # [lower or upper, integer coordinate]
    data_size: int  # how many numbers its data hold

    @property
    def work(self) -> int:
        """A guide to the cost of a gradient, since no clock may steer a chain."""
        return 500 + self.data_size + 10 * len(self.centre)

    @abstractmethod
    def log_density(self, points: Array) -> Array: ...

    @abstractmethod
    def constrain(self, coordinates: Array) -> Array: ...

    @abstractmethod
    def unconstrain(self, points: Array) -> Array:
        """A row is NaN outside the support. A point that misses it only by rounding is put right."""

    @abstractmethod
    def evaluate(self, coordinates: Array) -> tuple[Array, Array]:
        """The log density with its Jacobian, or else -inf, and its gradient, which is 0 for an integer."""

    @abstractmethod
    def report(self, coordinates: Array, columns: Sequence[str], seed: int) -> Array:
        """These columns, which may be derived ones."""

    @abstractmethod
    def sampling(self, stopped: Event) -> AbstractContextManager[Sample]:
        """Gives a function that any thread may call. Its runs end once `stopped` is set."""

    @abstractmethod
    def objection(self, coordinates: Array) -> str:
        """Why the density isn't finite at one point, as a sentence."""
