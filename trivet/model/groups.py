"""Group terms: `(1 + x | g)` gives each level of g its own intercept and slope."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trivet.errors import InputError
from trivet.model.variables import Factor, Floats, Integers, text_factor


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """Adds `Z[row, c] * effects[index[row], c]` to the linear predictor `feeds[c]`, for each column c.

    Each level's effects are normal around 0, with the SDs `sds` and the correlations `cors`, if any. Levels
    are independent, unless `covariance` relates them.
    """

    factor: str
    levels: tuple[str, ...]
    index: Integers  # [row], into levels
    coefficients: tuple[str, ...]
    Z: Floats  # [row, coefficient]
    correlated: bool
    cor_key: str | None  # where the model's priors hold the correlations' prior
    feeds: tuple[str, ...] = ()  # by default, mu for every column
    covariance: Floats | None = None  # [level, level]

    def __post_init__(self) -> None:
        object.__setattr__(self, "feeds", self.feeds or ("mu",) * len(self.coefficients))

    @property
    def labels(self) -> tuple[str, ...]:
        """Each column's name, after its predictor's unless that is mu."""
        pairs = zip(self.feeds, self.coefficients, strict=True)
        return tuple(name if parameter == "mu" else f"{parameter}_{name}" for parameter, name in pairs)

    @property
    def sds(self) -> tuple[str, ...]:
        return tuple(f"sd_{self.factor}__{name}" for name in self.labels)

    @property
    def cors(self) -> tuple[str, ...]:
        """In brms's order: (0, 1), (0, 2), (1, 2), (0, 3) and so on."""
        names = self.labels if self.correlated else ()
        return tuple(f"cor_{self.factor}__{a}__{b}" for at, b in enumerate(names) for a in names[:at])

    @cached_property
    def effects(self) -> tuple[str, ...]:
        """Level by level, and within a level by coefficient."""
        levels = (re.sub(r"[ \t\r\n]", ".", level) for level in self.levels)
        stems = [f"r_{self.factor}" + ("" if one == "mu" else f"__{one}") for one in self.feeds]
        columns = list(zip(stems, self.coefficients, strict=True))
        return tuple(f"{stem}[{level},{name}]" for level in levels for stem, name in columns)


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
