"""The linear predictor of one of a family's parameters."""

from dataclasses import dataclass

import numpy as np

from trivet.model.groups import GroupTerm
from trivet.model.variables import Floats


@dataclass(frozen=True, eq=False)
class Smooth:
    """A smooth's penalised part. It adds `Z @ effects`, which are normal around 0 with the SD `sd`."""

    sd: str
    effects: tuple[str, ...]
    Z: Floats  # [row, effect]
    term: str  # as the formula has it


@dataclass(frozen=True, eq=False)
class Predictor:
    """link(parameter) = X @ coefficients + offset + each smooth's and each group term's effects."""

    link: str
    X: Floats  # [row, coefficient], never centred
    coefficients: tuple[str, ...]
    centred: bool  # whether the first coefficient's prior is on the intercept at the predictors' means
    offset: Floats | None = None
    groups: tuple[GroupTerm, ...] = ()  # a term that several predictors share is with the first of them
    smooths: tuple[Smooth, ...] = ()
    uncentred: int = 0  # how many of X's last columns are the smooths' unpenalised parts
    thresholds: tuple[str, ...] = ()  # an ordinal model's, in place of an intercept

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state, groups=tuple(state["groups"]))
        vars(self).update(X=read_only(self.X), offset=read_only(self.offset))
        for term in self.groups:
            term.index.flags.writeable = term.Z.flags.writeable = False
            vars(term).update(covariance=read_only(term.covariance))
        for smooth in self.smooths:
            smooth.Z.flags.writeable = False

    @property
    def centres(self) -> Floats:
        """[coefficient]: where a centred intercept, or each threshold, has its prior."""
        centres, end = np.zeros(len(self.coefficients)), len(self.coefficients) - self.uncentred
        if self.centred or self.thresholds:
            centres[self.centred : end] = self.X[:, self.centred : end].mean(axis=0)
        return centres

    @property
    def threshold_priors(self) -> tuple[str, ...]:
        """The key of each threshold's prior, which is on `threshold - centres @ coefficients`."""
        return tuple(name.removeprefix("b_") for name in self.thresholds)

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
