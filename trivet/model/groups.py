"""Group terms: `(1 + x | g)` gives each level of g its own intercept and slope."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trivet.errors import InputError
from trivet.model.variables import Factor, Floats, Integers, text_factor


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """Adds `Z[row] @ effects[index[row]]` to the linear predictor.

    Each level's effects are normal around 0, with the SDs `sds` and the correlations `cors`, if any.
    """

    factor: str
    levels: tuple[str, ...]
    index: Integers  # [row], into levels
    coefficients: tuple[str, ...]
    Z: Floats  # [row, coefficient]
    correlated: bool
    cor_key: str | None  # where the model's priors hold the correlations' prior

    @property
    def sds(self) -> tuple[str, ...]:
        return tuple(f"sd_{self.factor}__{name}" for name in self.coefficients)

    @property
    def cors(self) -> tuple[str, ...]:
        """In brms's order: (0, 1), (0, 2), (1, 2), (0, 3) and so on."""
        names = self.coefficients if self.correlated else ()
        return tuple(f"cor_{self.factor}__{a}__{b}" for at, b in enumerate(names) for a in names[:at])

    @cached_property
    def effects(self) -> tuple[str, ...]:
        """Level by level, and within a level by coefficient."""
        levels = (re.sub(r"[ \t\r\n]", ".", level) for level in self.levels)
        return tuple(f"r_{self.factor}[{level},{name}]" for level in levels for name in self.coefficients)


def crossed(factors: list[Factor], label: str) -> Factor:
    """The combinations that occur, named as brms names them: `a_b`, sorted as text."""
    combined, *rest = factors
    for factor in rest:
        count = len(factor.levels)
        pairs, codes = np.unique(combined.codes * count + factor.codes, return_inverse=True)
        names = [f"{combined.levels[pair // count]}_{factor.levels[pair % count]}" for pair in pairs.tolist()]
        combined = text_factor(codes, names)
        if len(combined.levels) < len(names):
            raise InputError(
                f"Different groups of {label} would share a name, since their levels are joined by an "
                "underscore. Rename the levels that contain one."
            )
    return combined
