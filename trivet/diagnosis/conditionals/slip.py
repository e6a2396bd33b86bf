"""A mistake in one update, and the draws on which it is tried."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trivet.diagnosis.identities import Points
from trivet.diagnosis.views import View
from trivet.engine import Array
from trivet.runner import Variable


class Trial:
    """Some draws, and some steps of one variable. Arrays are [batch, draw, step, up or down]."""

    def __init__(self, view: View, steps: np.ndarray, count: int) -> None:
        sweeps = view.sweeps
        self.view, self.sweeps, self.chosen, self.space = view, sweeps, steps, sweeps.space
        self.steps, self.columns = sweeps.steps[steps], sweeps.columns[steps]
        self.lengths = self.steps.sum(axis=1)
        self.variable: Variable = self.space.variables[self.columns[0]]
        self.name: str = str(sweeps.stems[self.columns[0]])
        self.gains = view.gains(steps, count)  # under the right density
        self.values = sweeps.rows(view.lagged, 0, count)
        self.before = self.values[..., self.columns, None]

    @cached_property
    def _moves(self) -> Array:
        coordinates, found = self.space.coordinates(self.values), np.empty((2, *self.gains.shape))
        for at, (step, column) in enumerate(zip(self.steps, self.columns, strict=True)):
            for way, sign in enumerate((1, -1)):
                moved, jacobian = self.space.stepped(self.values, coordinates, sign * step)
                found[:, :, :, at, way] = moved[..., column], np.where(np.isfinite(jacobian), jacobian, 0)
        return found

    @property
    def after(self) -> Array:
        return self._moves[0]

    @property
    def jacobians(self) -> Array:
        """The part of `gains` that comes from stepping on a logarithm or a logit."""
        return self._moves[1]

    def change_in(self, function: Callable[[Array], Array]) -> Array:
        return np.nan_to_num(function(self.after) - function(self.before), nan=0, posinf=0, neginf=0)

    def points(self, values: Array) -> Points:
        return Points(self.space, self.sweeps.log_density, values)


@dataclass(frozen=True)
class Slip:
    id: str | None
    text: str  # the fault, and its fix
    gains: Callable[[Trial], Array]  # NaN where the slip has no meaning
    rarity: float = 0  # as for a `Hypothesis`
    cost: int = 0  # evaluations for each draw, beside the right density's
    steps: np.ndarray | None = None  # the only ones that it can be tried on
