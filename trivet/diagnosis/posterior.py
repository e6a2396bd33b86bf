"""What a diagnosis needs to know of a target."""

from collections.abc import Callable, Sequence
from typing import Protocol

from trivet.engine import Array
from trivet.runner import Scores, Variable


class Posterior(Protocol):
    """The part of `targets.Target` that this layer uses."""

    parameters: tuple[str, ...]
    log_density: Callable[[Array], Array] | None
    scores: Callable[[Array], Scores] | None
    evaluations: int

    @property
    def variables(self) -> Sequence[Variable]: ...
