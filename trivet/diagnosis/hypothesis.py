"""A fault that a sampler might have, and the ways to get the posterior that it would give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.model import Model

MISFIT = 0.01  # how often the true fault is rejected, at most
OVERLAP = 2.5  # a parameter's tests overlap, so their squares count a difference this many times
AS_GOOD = 6  # a score this near the best can't be told from it


@dataclass(frozen=True)
class Hypothesis:
    """Draws are [..., parameter]. The first of these ways that applies is used."""

    id: str | None  # None for a slip that is only suggested, and keeps a named cause from being claimed
    text: str  # the fault, and its fix
    # About -2 log of how common this form is, against the commonest. It orders faults that fit equally.
    rarity: float = 0
    # A change to the right posterior's draws.
    transform: Callable[[Array], Array] | None = None
    # The log of the faulty density over the right one, for reweighting where they are close.
    log_weight: Callable[[Array], Array] | None = None
    # The model that the sampler fits instead, for a refit.
    model: Model | None = None
    # A faulty sampler: (the right posterior's draws, how many to give, rng) -> [chain, draw, parameter].
    simulate: Callable[[Array, int, np.random.Generator], Array] | None = None
    culprits: tuple[str, ...] = ()  # the variables whose update has it. None where it is in no one place

    @property
    def of_the_output(self) -> bool:
        """Whether the updates are right, for other names, another coding or another library's model."""
        others = ("reference-level", "uncorrelated-effects", "default-priors", "inverted-dispersion")
        return bool(self.transform) or self.id in others


DEPENDENCE = Hypothesis(
    "dependence",
    "The margins are right but the dependence is wrong. Give each update the newest value of every other "
    "parameter, and save all parameters from the same sweep.",
)
