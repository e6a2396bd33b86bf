"""One party's posterior with its Monte Carlo errors: all that a comparison needs, without the draws."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from trivet.engine import Array, HasMarginals
from trivet.verdict.mixing import Batched, Layout

# "spread" is the share outside the central 86%, the cut that best shows a change of scale.
STATISTICS = ("mean", "sd", "q2.5", "q97.5", "median", "spread")
FEATURES = (*STATISTICS, "bulk")
CUTS = (0.025, 0.07, 0.5, 0.93, 0.975)
KEY_LEVELS = (0.0005, 0.005, *CUTS, 0.995, 0.9995)  # all that a comparison needs of a precise party
LEVELS = np.union1d(ndtr(np.linspace(-3.7, 3.7, 800)), (0, *KEY_LEVELS, 1))
EXACT_LEVELS = np.union1d(ndtr(np.linspace(-3.7, 3.7, 60)), KEY_LEVELS)
EXACT = 1e8  # the effective size that stands for no Monte Carlo error, leaving room for rounding
MAX_PAIRS = 600
LEADING = 20
_THREADS_FROM = 500_000  # values


@dataclass(frozen=True)
class Margins:
    """Each array's first axis follows `names`."""

    names: tuple[str, ...]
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


@dataclass(frozen=True)
class Pairs:
    """Rank correlations: Pearson's, of normal scores. Each array follows `names`."""

    names: tuple[tuple[str, str], ...]
    correlation: Array
    variance: Array  # of one draw's influence on the correlation
    ess: Array
    df: Array


def take[Table: (Margins, Pairs)](table: Table, names: Sequence[Any]) -> Table:
    """The rows of `table` for `names`."""
    if tuple(names) == table.names:
        return table
    position = {name: row for row, name in enumerate(table.names)}
    rows = np.array([position[name] for name in names], dtype=int)
    arrays = {field.name: getattr(table, field.name)[rows] for field in fields(table)[1:]}
    return replace(table, names=tuple(names), **arrays)


@dataclass(frozen=True)
class Summary:
    """A party's parameters, their dependence and, where there is a model, their log-likelihood."""

    levels: Array
    margins: Margins
    pairs: Pairs
    likelihood: "Summary | None" = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.margins.names

    @property
    def constant(self) -> np.ndarray:
        return self.margins.sd == 0

    def ess(self, feature: str) -> Array:
        return self.margins.ess[:, FEATURES.index(feature)]

    def quantile(self, level: float) -> Array:
        return self.margins.quantiles[:, np.searchsorted(self.levels, level)]

    def share_upto(self, cuts: Array) -> Array:
        """Each parameter's distribution function at its cut, which is taken to lie off any jump."""
        knots, rows = self.margins.quantiles, np.arange(len(cuts))
        passed = (knots <= cuts[:, None]).sum(axis=1)
        left, right = np.maximum(passed - 1, 0), np.minimum(passed, len(self.levels) - 1)
        width = knots[rows, right] - knots[rows, left]
        along = np.divide(cuts - knots[rows, left], width, out=np.zeros(len(cuts)), where=width > 0)
        start, end = self.margins.upto[rows, left], self.margins.below[rows, right]
        return np.where(left == right, passed > 0, start + along * (end - start))

    @property
    def long_tailed(self) -> np.ndarray:
        """Whether a tail is longer than an exponential's, by quantiles that a few wild draws can't move."""
        far_low, low, median, high, far_high = map(self.quantile, (0.005, 0.07, 0.5, 0.93, 0.995))
        return np.maximum(far_high - median, median - far_low) > 2.5 * np.maximum(high - median, median - low)

    def select(self, names: Sequence[str]) -> "Summary":
        wanted = set(names)
        pairs = take(self.pairs, [pair for pair in self.pairs.names if wanted.issuperset(pair)])
        return replace(self, margins=take(self.margins, names), pairs=pairs)

    def table(self) -> dict[str, dict[str, float]]:
        """The figures that reports show for each parameter."""
        margins = self.margins
        sampled = self.ess("mean") < EXACT
        columns = {
            "mean": margins.mean,
            "sd": margins.sd,
            "median": self.quantile(0.5),
            "q2.5": self.quantile(0.025),
            "q97.5": self.quantile(0.975),
            "mcse_mean": sampled * margins.sd / np.sqrt(self.ess("mean")),
            "mcse_sd": sampled * margins.sd * np.sqrt((margins.kurtosis - 1) / (4 * self.ess("sd"))),
            "mcse_q2.5": sampled * self._quantile_error(0.025, self.ess("q2.5")),
            "mcse_q97.5": sampled * self._quantile_error(0.975, self.ess("q97.5")),
            "ess_bulk": np.where(sampled, self.ess("bulk"), margins.count),
            "ess_tail": np.where(sampled, np.minimum(self.ess("q2.5"), self.ess("q97.5")), margins.count),
            "rhat": margins.rhat,
        }
        for key in ("ess_bulk", "ess_tail", "rhat"):  # a constant has none
            columns[key] = np.where(self.constant, np.nan, columns[key])
        rows = np.column_stack(list(columns.values())).tolist()
        return {
            name: dict(zip(columns, row, strict=True)) for name, row in zip(self.names, rows, strict=True)
        }

    def _quantile_error(self, level: float, ess: Array) -> Array:
        """The share's error times the quantile function's slope, taken over two errors each way."""
        errors = np.sqrt(level * (1 - level) / ess)
        lows, highs = (
            np.maximum(level - 2 * errors, level / 25),
            np.minimum(level + 2 * errors, 0.96 + level / 25),
        )
        rises = [
            np.ptp(np.interp(ends, self.levels, knots))
            for *ends, knots in zip(lows, highs, self.margins.quantiles, strict=True)
        ]
        return errors * rises / (highs - lows)


def chosen_pairs(count: int) -> list[tuple[int, int]]:
    """Every pair if they are few. Otherwise those of the leading parameters, and a spread of the rest."""
    if count * (count - 1) // 2 <= MAX_PAIRS:
        return list(combinations(range(count), 2))
    leading = list(combinations(range(LEADING), 2))
    later = np.arange(LEADING, count)
    later = later[np.unique(np.linspace(0, len(later) - 1, (MAX_PAIRS - len(leading)) // 3).astype(int))]
    rest = {(first, second) for second in later.tolist() for first in (0, second % LEADING, second - 1)}
    return leading + sorted(rest)


def summarise(names: Sequence[str], chains: Sequence[Array]) -> Summary:
    """Summarise chains of [draw, name], which may differ in length."""
    layout = Layout([len(chain) for chain in chains])
    scores_by_rank = ndtri((np.arange(layout.count) + 0.5) / layout.count).astype(np.float32)
    pairs = chosen_pairs(len(names))
    paired = {column for pair in pairs for column in pair}
    scores: dict[int, np.ndarray] = {}

    def margin(column: int) -> dict[str, Any]:
        values = np.concatenate([chain[:, column] for chain in chains], dtype=float)
        figures, score = _margin(values, layout, scores_by_rank)
        if column in paired:
            scores[column] = score
        return figures

    def dependence(pair: tuple[int, int]) -> tuple[float, Batched]:
        first, second = scores[pair[0]], scores[pair[1]]
        product = first * second
        correlation = float(product.mean(dtype=float))
        return correlation, layout.batch(product - correlation / 2 * (first * first + second * second))

    with ThreadPoolExecutor(2) as pool:
        each: Any = pool.map if layout.count * len(names) >= _THREADS_FROM else map
        rows = list(each(margin, range(len(names))))
        found = list(each(dependence, pairs))

    ess, df = layout.effective([series for row in rows for series in row.pop("series")])
    margins = Margins(
        names=tuple(names),
        count=np.full(len(names), float(layout.count)),
        ess=ess.reshape(len(names), -1),
        df=df.reshape(len(names), -1),
        **{key: np.array([row[key] for row in rows]) for key in rows[0]},
    )
    influences = [influence for _, influence in found]
    correlations = Pairs(
        tuple((names[first], names[second]) for first, second in pairs),
        np.array([correlation for correlation, _ in found]),
        np.array([influence.variance for influence in influences]),
        *layout.effective(influences),
    )
    return Summary(LEVELS, margins, correlations)


def _margin(values: Array, layout: Layout, scores_by_rank: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
    """One parameter's figures, and the standardised normal score of each draw."""
    count = layout.count
    if np.ptp(values) <= 1e-12 * abs(values[0]):  # constant, but for rounding
        values = np.full(count, values[0])
    order = np.argsort(values)
    ordered = values[order]
    quantiles = ordered[np.minimum((LEVELS * count).astype(int), count - 1)]
    low, inner_low, median, inner_high, high = quantiles[np.searchsorted(LEVELS, CUTS)]

    firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    score = np.empty(count, np.float32)
    if len(firsts) < count:  # tied draws share their middle rank
        ties = np.diff(firsts, append=count)
        scores_by_rank = np.repeat(scores_by_rank[firsts + ties // 2], ties)
    score[order] = scores_by_rank
    score = (score - score.mean()) / score.std() if len(firsts) > 1 else np.zeros_like(score)

    reach = max(ordered[-1] - median, median - ordered[0]) or 1.0  # keeps wild draws' powers finite
    centred = (values - median) / reach
    offset = centred.mean()
    centred -= offset
    squares = centred * centred
    variance = squares.mean()
    outside = (values <= inner_low) | (values >= inner_high)
    features = (centred, squares, values <= low, values >= high, values <= median, outside, score)
    series = [layout.batch(feature) for feature in features]
    figures = {
        "mean": median + reach * offset,
        "sd": reach * np.sqrt(variance * count / max(count - 1, 1)),
        "kurtosis": 1 + series[1].variance / variance**2 if variance else 1.0,
        "rhat": max(layout.rhat(score), layout.rhat(np.abs(score))),
        "quantiles": quantiles,
        "below": np.searchsorted(ordered, quantiles, "left") / count,
        "upto": np.searchsorted(ordered, quantiles, "right") / count,
        "series": series,
    }
    return figures, score


def made_exact(summary: Summary, engine: HasMarginals) -> Summary:
    """Put exact marginals in place of those of an engine's draws. Its pairs keep their small errors."""
    known = engine.marginals(EXACT_LEVELS)
    shares = np.broadcast_to(EXACT_LEVELS, known.quantiles.shape)
    margins = replace(
        summary.margins,
        mean=known.mean,
        sd=known.sd,
        kurtosis=np.where(np.isfinite(known.sd), summary.margins.kurtosis, np.inf),
        rhat=np.ones(len(known.mean)),
        ess=np.full_like(summary.margins.ess, EXACT),
        df=np.full_like(summary.margins.df, EXACT),
        quantiles=known.quantiles,
        below=shares,
        upto=shares,
    )
    return replace(summary, levels=EXACT_LEVELS, margins=margins)
