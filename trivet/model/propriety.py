"""Refuses models whose posterior can be seen to be improper."""

from typing import TYPE_CHECKING

from trivet.errors import InputError

if TYPE_CHECKING:
    from trivet.model.model import Model


def require_proper(model: "Model") -> None:
    for name in ("nu", "shape"):
        if name in model.priors and not model.priors[name].proper:
            raise InputError(f"A flat prior on {name} gives an improper posterior.")
