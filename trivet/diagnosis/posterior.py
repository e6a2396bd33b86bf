"""What a diagnosis needs to know of a target."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Protocol

import numpy as np

from trivet.engine import Array
from trivet.model import Model
from trivet.runner import Scores, Variable


class Posterior(Protocol):
    """The part of `targets.Target` that this layer uses."""

    model: Model | None
    parameters: tuple[str, ...]
    log_density: Callable[[Array], Array] | None
    unbounded_density: Callable[[Array], Array] | None
    scores: Callable[[Array], Scores] | None
    evaluations: int

    @property
    def variables(self) -> Sequence[Variable]: ...


def in_order(posterior: Posterior, relabel: Callable[[Array], Array]) -> Posterior:
    """The posterior of a mixture's sorted draws: the same density, but none where they are out of order."""
    ordered, log_density = copy(posterior), posterior.log_density

    def within(points: Array) -> Array:
        assert log_density
        whole = np.pad(points, ((0, 0), (0, len(posterior.parameters) - points.shape[1])))
        sorted_already = (relabel(whole) == whole)[:, : points.shape[1]].all(axis=1)
        return np.where(sorted_already, log_density(points), -np.inf)

    ordered.log_density = log_density and within
    return ordered
