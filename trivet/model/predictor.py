"""The linear predictor of one of a family's parameters."""

from dataclasses import dataclass

import numpy as np

from trivet.model.groups import GroupTerm
from trivet.model.variables import Floats


@dataclass(frozen=True, eq=False)
class Predictor:
    """link(parameter) = X @ coefficients + offset + each group term's effects."""

    link: str
    X: Floats  # [row, coefficient], never centred
    coefficients: tuple[str, ...]
    centred: bool  # whether the first coefficient's prior is on the intercept at the predictors' means
    offset: Floats | None = None
    groups: tuple[GroupTerm, ...] = ()

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state, groups=tuple(state["groups"]))
        vars(self).update(X=read_only(self.X), offset=read_only(self.offset))
        for term in self.groups:
            term.index.flags.writeable = term.Z.flags.writeable = False

    @property
    def prior_names(self) -> tuple[str, ...]:
        """Where the model's priors hold each coefficient's: Intercept for a centred b_Intercept."""
        if not self.centred:
            return self.coefficients
        parameter = self.coefficients[0].removesuffix("_Intercept").removeprefix("b")
        return (f"Intercept{parameter}", *self.coefficients[1:])


def read_only(array: Floats | None) -> Floats | None:
    """A view, so that the caller's own array stays writable."""
    if array is None:
        return None
    view = np.ascontiguousarray(array, dtype=np.float64).view()
    view.flags.writeable = False
    return view
