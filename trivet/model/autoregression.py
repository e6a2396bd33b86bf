"""brms's ar(): each row's predictor leans on the errors of the rows before it in its series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trivet.model.variables import Integers


@dataclass(frozen=True, eq=False)
class Autoregression:
    """Adds `ar[k] * error[previous[row, k]]` to mu's linear predictor, for each lag k.

    The errors are the response less that predictor or, if `latent`, parameters: those are normal with the
    SD sderr, and each row's own is added too. If `stationary`, the errors themselves follow an AR(1).
    """

    sequence: Integers  # the rows, sorted by series and time
    previous: Integers  # [row, lag]: the earlier row of the same series, or -1
    latent: bool
    stationary: bool

    @classmethod
    def of(
        cls, series: Integers, time: np.ndarray, order: int, latent: bool, stationary: bool
    ) -> "Autoregression":
        sequence = np.lexsort((time, series))
        previous = np.full((len(series), order), -1)
        for lag in range(1, order + 1):
            later, earlier = sequence[lag:], sequence[:-lag]
            previous[later, lag - 1] = np.where(series[later] == series[earlier], earlier, -1)
        return cls(sequence, previous, latent, stationary)

    @property
    def order(self) -> int:
        return self.previous.shape[1]

    @property
    def coefficients(self) -> tuple[str, ...]:
        return tuple(f"ar[{lag + 1}]" for lag in range(self.order))

    @cached_property
    def errors(self) -> tuple[str, ...]:
        """Each row's latent error. brms numbers them by series and time."""
        return tuple(f"err[{rank + 1}]" for rank in np.argsort(self.sequence)) if self.latent else ()
