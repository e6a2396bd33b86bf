"""Each parameter's own distribution, with the effective size of every statistic that is tested."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from trivet.engine import Array
from trivet.verdict.mixing import Layout
from trivet.verdict.rounding import grid_of

# "spread" is the share outside the central 86%, the cut that best shows a change of scale.
STATISTICS = ("mean", "sd", "q2.5", "q97.5", "median", "spread")
FEATURES = (*STATISTICS, "bulk", "point mass", "lower tail", "upper tail")
CUTS = (0.025, 0.07, 0.5, 0.93, 0.975)
TAILS = (0.0001, 0.0005, 0.002, 0.005, 0.012)
BODY = (0.15, 0.3, 0.4, 0.6, 0.7, 0.85)
# All that a comparison needs of a precise party.
KEY_LEVELS = tuple(sorted({*TAILS, *CUTS, *BODY, *(round(1 - level, 6) for level in TAILS)}))
LEVELS = np.union1d(ndtr(np.linspace(-3.7, 3.7, 800)), (0, *KEY_LEVELS, 1))
EXACT = 1e8  # the effective size that stands for no Monte Carlo error, leaving room for rounding
_LEAST_MASS = 0.01


@dataclass(frozen=True)
class Rows:
    """A table in which the first axis of each array follows `names`."""

    names: tuple[Any, ...]

    def take(self, names: Sequence[Any]) -> Self:
        if tuple(names) == self.names:
            return self
        position = {name: row for row, name in enumerate(self.names)}
        rows = np.array([position[name] for name in names], dtype=int)
        arrays = {f.name: getattr(self, f.name)[rows] for f in fields(self)[1:] if f.name != "levels"}
        return replace(self, names=tuple(names), **arrays)


@dataclass(frozen=True)
class Margins(Rows):
    levels: Array
    mean: Array
    sd: Array
    kurtosis: Array
    rhat: Array
    count: Array  # of draws
    ess: Array  # [name, feature]
    df: Array  # [name, feature]: the degrees of freedom of each ESS
    # The distribution function, with its jumps, which discrete parameters need.
    quantiles: Array  # [name, level]
    below: Array  # [name, level]: the share of draws under each quantile
    upto: Array  # [name, level]: the share under or at it
    atom: Array  # the place of a point mass among continuous draws, or NaN
    grid: Array  # [name, 2]: the coarsest format that holds the draws
    rounding: Array  # [name, 2]: the format that they are taken to be saved in
    tied: Array  # the share of the normal scores' variance that ties hide

    @property
    def constant(self) -> np.ndarray:
        return self.sd == 0

    def size(self, feature: str) -> Array:
        return self.ess[:, FEATURES.index(feature)]

    def quantile(self, level: float) -> Array:
        return self.quantiles[:, np.searchsorted(self.levels, level)]

    @property
    def width(self) -> Array:
        """A normal's SD, from the central 86%, so that it exists for heavy tails too."""
        return (self.quantile(0.93) - self.quantile(0.07)) / 2.95

    @property
    def long_tailed(self) -> np.ndarray:
        """Whether a tail is longer than an exponential's, by quantiles that a few wild draws can't move."""
        far_low, low, median, high, far_high = map(self.quantile, (0.005, 0.07, 0.5, 0.93, 0.995))
        return np.maximum(far_high - median, median - far_low) > 2.5 * np.maximum(high - median, median - low)

    def shares_upto(self, cuts: Array) -> Array:
        """The distribution function at cuts[name, cut], which lie off any jump.

        The first axis has the least that it can be, the value interpolated, and the most.
        """
        knots, last = self.quantiles, len(self.levels) - 1
        passed = np.array([np.searchsorted(*pair, "right") for pair in zip(knots, cuts, strict=True)])
        rows, passed = np.arange(len(cuts))[:, None], passed.reshape(cuts.shape).astype(int)
        left, right = np.maximum(passed - 1, 0), np.minimum(passed, last)
        width = knots[rows, right] - knots[rows, left]
        along = np.divide(cuts - knots[rows, left], width, out=np.zeros(cuts.shape), where=width > 0)
        least = np.where(passed > 0, self.upto[rows, left].astype(float), 0)
        most = np.where(passed <= last, self.below[rows, right].astype(float), 1)
        between = np.where(passed > 0, least + along * (most - least), most)
        return np.array([least, between, most])


def stacked(parts: Iterable[Margins], rows: int) -> Margins:
    """One table of so many rows. Each part can be freed before the next is made."""
    names: list[str] = []
    arrays: dict[str, Array] = {}
    for part in parts:
        for field in fields(Margins)[2:]:
            values = getattr(part, field.name)
            if field.name not in arrays:
                arrays[field.name] = np.empty((rows, *values.shape[1:]), values.dtype)
            arrays[field.name][len(names) : len(names) + len(values)] = values
        names += part.names
    return Margins(tuple(names), part.levels, **arrays)


def normal_scores(count: int) -> np.ndarray:
    """The score of each rank."""
    lower = ndtri((np.arange(count // 2) + 0.5) / count).astype(np.float32)
    return np.concatenate([lower, np.zeros(count % 2, np.float32), -lower[::-1]])


def standardised(series: np.ndarray) -> np.ndarray:
    centred = series - np.float32(series.mean(dtype=float))
    return centred / np.float32(np.sqrt(np.square(centred).mean(dtype=float)) or 1)


def measure(
    names: Sequence[str], columns: Sequence[Array], layout: Layout, scores: np.ndarray
) -> tuple[Margins, list[np.ndarray], list[int]]:
    """The margins of these columns, each draw's rank in each, and their numbers of distinct values."""
    rows = [_margin(column, layout, scores) for column in columns]
    ranks, distinct, clusters = ([row.pop(key) for row in rows] for key in ("ranks", "distinct", "clusters"))
    ess, df = (
        part.reshape(len(names), -1) for part in layout.effective([s for r in rows for s in r.pop("series")])
    )
    ends = [FEATURES.index("q2.5"), FEATURES.index("q97.5")]
    tails = np.minimum(layout.count / np.array(clusters), ess[:, ends])
    figures = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    margins = Margins(
        names=tuple(names),
        levels=LEVELS,
        count=np.full(len(names), float(layout.count)),
        ess=np.hstack([ess, tails]),
        df=np.hstack([df, df[:, ends]]),
        rounding=figures["grid"],
        **figures,
    )
    return margins, ranks, distinct


def _margin(values: Array, layout: Layout, scores: np.ndarray) -> dict[str, Any]:
    count = layout.count
    if _is_constant(values):
        values = np.full(count, values[0])
    order, ordered = _sorted(values)
    quantiles = ordered[np.minimum((LEVELS * count).astype(int), count - 1)]
    low, inner_low, median, inner_high, high = quantiles[np.searchsorted(LEVELS, CUTS)]

    rises = ordered[1:] != ordered[:-1]
    firsts = np.arange(count) if rises.all() else np.flatnonzero(np.concatenate([[True], rises]))
    distinct = ordered[firsts] if len(firsts) < count else ordered
    ties = np.diff(firsts, append=count) if len(firsts) < count else np.ones(1, int)
    ranks, atom, runs, tied = np.empty(count, np.int32), np.nan, count, 0.0
    if len(firsts) < count:  # tied draws share their middle rank
        ranks[order] = np.repeat(firsts + ties // 2, ties)
        atom = _atom(values, distinct, ties)
        runs = 1 + int(np.count_nonzero(values[1:] != values[:-1]))
    else:
        ranks[order] = firsts
    score = scores.take(ranks)
    if len(firsts) < count:
        tied, score = abs(1 - float(score.var())), standardised(score)

    reach = max(ordered[-1] - median, median - ordered[0]) or 1.0  # keeps wild draws' powers finite
    centred = values - median
    centred /= reach
    offset = centred.mean()
    centred -= offset
    squares = centred * centred
    variance = squares.mean()
    outside = (values <= inner_low) | (values >= inner_high)
    features = (centred, squares, values <= low, values >= high, values <= median, outside, score)
    series = [layout.batch(feature) for feature in features]
    return {
        "mean": median + reach * offset,
        "sd": reach * np.sqrt(variance * count / max(count - 1, 1)),
        "kurtosis": 1 + series[1].variance / variance**2 if variance else 1.0,
        "rhat": max(layout.rhat(score), layout.rhat(np.abs(score))),
        "quantiles": quantiles,
        "below": (np.searchsorted(ordered, quantiles, "left") / count).astype(np.float32),
        "upto": (np.searchsorted(ordered, quantiles, "right") / count).astype(np.float32),
        "atom": atom,
        "grid": grid_of(distinct, ties, runs),
        "tied": tied,
        "series": [*series, series[-1] if np.isnan(atom) else layout.batch(values == atom)],
        "clusters": [_clustering(order[::way], way * ordered[::way], layout) for way in (1, -1)],
        "ranks": ranks,
        "distinct": len(firsts),
    }


def _sorted(values: Array) -> tuple[np.ndarray, Array]:
    """The order, and the values in it. A sort is several times faster than an argsort, so each draw's
    place rides in its value's last bits. The few that those bits would have told apart are then mended.
    """
    last = (1 << len(values).bit_length()) - 1
    keys = values.view(np.int64) & ~last | np.arange(len(values))
    keys.view(np.float64).sort()
    order = keys & last
    ordered = values.take(order)
    if (ordered[1:] < ordered[:-1]).any():
        keys &= ~last
        shared = np.flatnonzero(keys[1:] == keys[:-1])
        close = np.union1d(shared, shared + 1) if len(shared) < len(keys) / 20 else np.arange(len(keys))
        mended = close[ordered[close].argsort(kind="stable")]
        order[close], ordered[close] = order[mended], ordered[mended]
    return order, ordered


def _is_constant(values: Array) -> bool:
    """Whether they differ by no more than the rounding of arithmetic, in double or single precision."""
    span, first = np.ptp(values), abs(values[0])
    if span <= 1e-13 * first:
        return True
    return bool(span <= 4e-7 * first and first < 1e6 and (values == values.astype(np.float32)).all())


def _atom(values: Array, distinct: Array, ties: np.ndarray) -> float:
    """A value that towers over the rest, and that the chain comes back to, as it wouldn't to a rejection."""
    top = ties.argmax()
    if len(ties) < 9 or ties[top] < _LEAST_MASS * len(values) or ties[top] < 3 * np.partition(ties, -2)[-2]:
        return np.nan
    at = values == distinct[top]
    return float(distinct[top]) if np.count_nonzero(at[1:] & ~at[:-1]) >= 5 else np.nan


def _clustering(order: np.ndarray, ordered: Array, layout: Layout) -> float:
    """The most that the lowest draws cluster in time, at any depth of the tail."""
    depths = (np.array(TAILS) * layout.count).astype(int)
    depths = np.searchsorted(ordered, ordered[depths[depths >= 4]], "right")
    return max([1.0, *(layout.clustering(order[:depth]) for depth in depths if depth < layout.count / 2)])
