"""The identities of one variable's full conditional, tested together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from trivet.diagnosis.identities import POSITION, SHIFT, SKEW, WIDTH
from trivet.engine import Array

OWN = 4  # tests of a column by itself. Those of its shift and width against other columns follow
_ALPHA, _CROSS_SHARE = 0.005, 0.2  # a difference is already known, so this only guards against a wrong name
_CHANCE_Z = 2.5, 3.5  # what the largest of a column's own tests, and of the others, may well be by chance
_LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class Errors:
    """What the spread between batches doesn't show."""

    ess: float  # of the draws' slowest parameter
    columns: int  # that are tested, over all variables
    inflation: float = 1.0  # of each variance, where rows may be shuffled
    allowance: float = 0.0  # for rounding


@dataclass(frozen=True)
class Reading:
    """Arrays are [row, test], with a row for each column. An array's last row pools its elements."""

    name: str
    columns: np.ndarray
    mean: Array
    error: Array
    spread: Array  # of one draw's term
    z: Array
    batches: int
    tested: int  # columns, over all variables

    @classmethod
    def of(cls, name: str, columns: np.ndarray, means: Array, terms: Array, errors: Errors) -> "Reading":
        """From means[batch, column, test], and the terms[batch, draw, column, own test] behind them."""
        some, count = terms[:, :50].reshape(-1, *terms.shape[2:]), terms.shape[0] * terms.shape[1]
        if len(columns) > 1:
            means, some = (np.hstack([part, part.mean(axis=1, keepdims=True)]) for part in (means, some))
        own, pairs = some.std(axis=0), (means.shape[2] - OWN) // 2
        spread = np.hstack([own, np.repeat(own[:, [SHIFT, WIDTH]], pairs, axis=1)])
        # An event that is too rare to have been seen leaves no spread.
        error = np.maximum(means.std(axis=0, ddof=1) / np.sqrt(len(means)), 2 / min(count, 3 * errors.ess))
        mean, error = means.mean(axis=0), error * np.sqrt(errors.inflation)
        z = np.maximum(abs(mean) - errors.allowance, 0) / error
        return cls(name, columns, mean, error, spread, z, len(means), errors.columns)

    def critical(self, alpha: float = _ALPHA, rows: int | None = None) -> Array:
        """The z for each test, where `alpha` is shared by so many rows."""
        crossed = max(self.z.shape[1] - OWN, 1)
        own = np.arange(self.z.shape[1]) < OWN
        shares = np.where(own, (1 - _CROSS_SHARE) / OWN, _CROSS_SHARE / crossed)
        return -stdtrit(self.batches - 1, alpha * shares / (rows or self.tested + 1) / 2)

    @cached_property
    def excesses(self) -> Array:
        """Each column's worst test, over what chance allows."""
        return (self.z / self.critical()).max(axis=1)

    @property
    def excess(self) -> float:
        return float(self.excesses.max())

    @property
    def worst(self) -> tuple[int, int]:
        row, test = np.unravel_index((self.z / self.critical()).argmax(), self.z.shape)
        return int(row), int(test)

    @cached_property
    def size(self) -> float:
        """How far the conditional is from the right one, in about its own SDs, less what chance adds."""
        chance = np.where(np.arange(self.z.shape[1]) < OWN, *_CHANCE_Z)
        beyond = np.maximum(self.z**2 - chance**2, 0)
        least = np.full((len(beyond), 1), _LEAST_SPREAD)
        least[len(self.columns) :] /= np.sqrt(len(self.columns))
        squares = beyond * (self.error / np.maximum(self.spread, least)) ** 2
        rows = squares[:, SHIFT] + squares[:, SKEW] + squares[:, [WIDTH, POSITION]].max(axis=1)
        rows += squares[:, OWN:].max(axis=1, initial=0)
        return float(np.sqrt(max(rows[: len(self.columns)].sum(), rows[-1])))
