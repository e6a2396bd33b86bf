"""A table of tests between two parties: each difference, its Monte Carlo error, and what it could show."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from trivet.engine import Array

POWER_Z = 1.645  # a difference at the resolution is caught 95 times in 100


@dataclass(frozen=True)
class Tests:
    """Each array has an entry for each test."""

    quantity: np.ndarray
    statistic: np.ndarray
    value: Array  # in the units that `Difference` describes
    error: Array  # such that value / error is nearly Student-t
    df: Array
    # [test, party]: each party's squared error in units of resolution, or 0 if the test doesn't set it.
    blur: Array
    allowance: Array  # how much of the value rounding could explain
    floor: Array  # what rounding adds to the resolution, however many draws there are
    share: Array  # of the false alarms allowed
    scale: Array  # the error in units of resolution, for a test that doesn't set it

    @classmethod
    def of(
        cls,
        quantity: Sequence[str] | np.ndarray,
        statistic: str | Sequence[str],
        value: Array,
        variances: Array,
        df: Array,
        *,
        error: Array | None = None,
        allowance: Array | float = 0.0,
    ) -> "Tests":
        """`variances` and `df` are [party, test]. Welch's rule combines the degrees of freedom."""
        total, zeros = variances.sum(axis=0), np.zeros(len(value))
        return cls(
            np.array(quantity, dtype=str),
            np.broadcast_to(np.array(statistic, dtype=str), len(value)),
            value,
            np.sqrt(total) if error is None else error,
            1 / ((variances / total) ** 2 / df).sum(axis=0),
            variances.T,
            zeros + allowance,
            zeros,
            zeros + 1,
            np.sqrt(total),
        )

    @classmethod
    def joined(cls, parts: Sequence["Tests"]) -> "Tests":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.value)

    def where(self, keep: np.ndarray) -> "Tests":
        return Tests(*(getattr(self, field.name)[keep] for field in fields(self)))

    def aside(self) -> "Tests":
        """The same tests, with no say in the resolution."""
        return replace(self, blur=np.zeros_like(self.blur), floor=np.zeros_like(self.floor))

    def sharing(self, share: float, count: float | None = None) -> "Tests":
        """Split `share` among these tests, or among the `count` that they were picked from."""
        return replace(self, share=self.share * share / max(count or self.share.sum(), 1e-300))

    def evenly(self) -> "Tests":
        return replace(self, share=np.full(len(self), 1 / max(len(self), 1)))

    @property
    def unit(self) -> Array:
        """Each error in units of resolution. So `value / error * unit` is the difference in them."""
        blur = self.blur.sum(axis=1)
        return np.where(blur > 0, np.sqrt(blur), self.scale)

    def inflation(self, margin: float) -> Array:
        """A mean's difference is in SDs, whose own error matters once that difference isn't 0."""
        return np.where(self.statistic == "mean", np.hypot(1, margin), 1)

    def beyond(self, margin: float) -> "Tests":
        """Tests of whether each difference exceeds `margin`, which is in units of resolution."""
        allowance = self.allowance + margin * self.error / self.unit
        return replace(self, allowance=allowance, error=self.error * self.inflation(margin))

    @cached_property
    def z(self) -> Array:
        return np.sign(self.value) * np.maximum(abs(self.value) - self.allowance, 0) / self.error

    def critical(self, alpha: float) -> Array:
        """The |z| for each test, such that chance passes any of them with probability `alpha` at most."""
        return -stdtrit(self.df, alpha * self.share / 2)
