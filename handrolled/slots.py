"""A chain holds what it has worked out from the scales in two slots: for its own, and for a proposal's.

`factors` is either sampler's `Factors`.
"""

import math
from typing import Any

from trivet.engine import Array

from .jit import inline
from .vectors import equal

LOG_DENSITY, LOG_DETERMINANT = range(2)  # the first of a slot's summaries. An empty slot's are NaN


@inline
def held_slot(factors: Any, position: Array) -> int:
    """The slot that holds the scales at `position`, or -1."""
    for slot in range(2):
        if not math.isnan(factors.summaries[slot, LOG_DENSITY]) and equal(factors.positions[slot], position):
            return slot
    return -1


@inline
def keep_slot(factors: Any, position: Array) -> None:
    """Stop proposals from overwriting the slot of the chain's own scales."""
    factors.kept[0] = max(held_slot(factors, position), 0)
