"""How parameters depend on each other, measured on their ranks.

Rank correlations of a few hundred pairs are measured in full. A screen holds products of many functions
of the ranks, for every pair, and only those that differ between two parties are then given their errors.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched, combinations
from math import ceil
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.names import stem
from trivet.verdict.margins import Rows, standardised
from trivet.verdict.mixing import Batched, Layout

MAX_PAIRS = 600
MAX_SCREENED = 2000  # parameters
LEADING = 20
IN_TRIPLES = 16  # parameters
_FUNCTIONS, _MOST_ORDERS = 160, 8  # a screen of few parameters has room for finer functions of each
_FOLDED_MEAN, _FOLDED_SD = (2 / np.pi) ** 0.5, (1 - 2 / np.pi) ** 0.5


@dataclass(frozen=True)
class Pairs(Rows):
    """Rank correlations: Pearson's, of normal scores. Each name is a pair."""

    correlation: Array
    variance: Array  # of one draw's influence on the correlation
    ess: Array
    df: Array


@dataclass(frozen=True)
class Ranks:
    """Each draw's rank in each screened parameter."""

    names: tuple[str, ...]
    ranks: np.ndarray  # [name, draw]
    scores: np.ndarray  # [rank]
    layout: Layout

    def function(self, ranks: np.ndarray, order: int) -> np.ndarray:
        """A function of ranks with mean 0 and SD 1, if there are no ties.

        Order 0 is the rank itself, 1 its normal score and 2 the score's size. From 3 on they are waves.
        """
        if order in (1, 2):
            score = self.scores.take(ranks)
            return score if order == 1 else (abs(score) - _FOLDED_MEAN) / _FOLDED_SD
        share = (ranks.astype(np.float32) + 0.5) / self.layout.count
        return 2**0.5 * np.cos(order * np.pi * share) if order else 12**0.5 * (share - 0.5)

    def product(self, members: Sequence[int], orders: Sequence[int]) -> tuple[float, Batched]:
        """The mean product of a centred function of each member, and each draw's influence on it."""
        factors = [self.function(self.ranks[m], order) for m, order in zip(members, orders, strict=True)]
        factors = [factor - factor.mean() for factor in factors]
        product = np.prod(factors, axis=0, dtype=float)
        influence = product.copy()
        for at, (member, order) in enumerate(zip(members, orders, strict=True)):
            others = np.prod(factors[:at] + factors[at + 1 :], axis=0)
            influence += self._through_ranks(member, order, others - others.mean())
            influence -= others.mean() * factors[at]
        return float(product.mean()), self.layout.batch(influence - influence.mean())

    def total(self, members: Sequence[int], order: int) -> tuple[float, Batched]:
        """The variance of the sum of a function of each member, over their number, and its influences."""
        total = sum(
            (self.function(self.ranks[member], order) for member in members), np.zeros(self.layout.count)
        )
        total -= total.mean()
        influence = total * total + sum(self._through_ranks(member, order, 2 * total) for member in members)
        influence = (influence - influence.mean()) / len(members)
        return float(total.var() / len(members)), self.layout.batch(influence)

    def _through_ranks(self, member: int, order: int, weights: np.ndarray) -> Array:
        """What each draw adds to mean(weights × function), by raising the rank of every draw above it."""
        count, ranks = self.layout.count, self.ranks[member]
        slopes = np.gradient(self.function(np.arange(count), order).astype(float))
        pulls = slopes * np.bincount(ranks, weights, count)
        return (np.cumsum(pulls[::-1])[::-1] - pulls / 2)[ranks]


@dataclass(frozen=True)
class Screen:
    """Mean products of `Ranks.function`, centred, which say where to look for a difference."""

    names: tuple[str, ...]
    pairs: np.ndarray  # [order - 1, name, order - 1, name]
    triples: np.ndarray  # [name, name, name] at order 0, for the first few names
    noise: float = 0.0  # the variance that thinning adds to each, or at most that


def screened(names: Sequence[str]) -> list[int]:
    """The columns to screen, single parameters and the shortest arrays first."""
    stems = list(map(stem, names))
    sizes = Counter(stems)
    return sorted(range(len(names)), key=lambda column: sizes[stems[column]])[:MAX_SCREENED]


def screen(held: Ranks, most_draws: int) -> Screen:
    stride = ceil(held.layout.count / most_draws)
    thinned = held.ranks[:, ::stride]
    size, count = thinned.shape
    orders, few = int(np.clip(_FUNCTIONS // size, 2, _MOST_ORDERS)), min(size, IN_TRIPLES)
    products, sums = np.zeros((orders * size,) * 2, np.float32), np.zeros(orders * size)
    triples = np.zeros((few,) * 3)
    centres = held.function(thinned[:few].mean(axis=1, keepdims=True), 0)
    step = max(1024, 2**18 // (orders * size))
    for start in range(0, count, step):
        ranks = thinned[:, start : start + step]
        values = np.concatenate([held.function(ranks, order + 1) for order in range(orders)])
        products += values @ values.T
        sums += values.sum(axis=1)
        even = held.function(ranks[:few], 0) - centres
        triples += [(even * one) @ even.T for one in even]
    products /= count
    for row, mean in zip(products, sums / count, strict=True):  # by rows, to spare memory
        row -= mean * sums / count
    return Screen(
        held.names, products.reshape(orders, size, orders, size), triples / count, (stride > 1) / count
    )


def chosen_pairs(count: int) -> list[tuple[int, int]]:
    """Every pair if they are few. Otherwise those of the leading parameters, and a spread of the rest."""
    if count * (count - 1) // 2 <= MAX_PAIRS:
        return list(combinations(range(count), 2))
    leading = list(combinations(range(LEADING), 2))
    later = np.arange(LEADING, count)
    later = later[np.unique(np.linspace(0, len(later) - 1, (MAX_PAIRS - len(leading)) // 3).astype(int))]
    rest = {(first, second) for second in later.tolist() for first in (0, second % LEADING, second - 1)}
    return leading + sorted(rest)


def correlations(held: Ranks, each: Callable[..., Any] = map) -> Pairs:
    """`each` may map in parallel."""
    score = cache(lambda member: standardised(held.function(held.ranks[member], 1)))

    def one(pair: tuple[int, int]) -> tuple[float, Batched]:
        first, second = map(score, pair)
        product = first * second
        correlation = float(product.mean(dtype=float))
        squares = first * first
        squares += second * second
        squares *= correlation / 2
        product -= squares
        return correlation, held.layout.batch(product)

    pairs, columns = chosen_pairs(len(held.names)), [np.empty((4, 0))]
    for some in batched(pairs, 100):
        values, influences = zip(*each(one, some), strict=True)
        variances = [influence.variance for influence in influences]
        columns.append(np.array([values, variances, *held.layout.effective(influences)]))
    names = tuple((held.names[first], held.names[second]) for first, second in pairs)
    return Pairs(names, *np.hstack(columns))
