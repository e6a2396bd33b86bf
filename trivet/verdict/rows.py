"""Rows that aren't one chain in order: interleaved chains, scattered duplicates and shuffles.

Each looks like independent draws to an estimate of autocorrelation, and would get far too small an error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from trivet.engine import Array
from trivet.verdict.mixing import CHAINS_AS_BATCHES
from trivet.verdict.rounding import grid_of, step_at

SHUFFLE_DISCOUNT = 20  # rows that may be shuffled are accused only of what this many times fewer would show
_COLUMNS, _ROWS = 16, 2**18  # the most that are looked at
_SHARED_ROWS = 2**13  # the same, of one chain among several
_LEAST_DUPLICATED = 30  # values


@dataclass(frozen=True)
class Order:
    """What was found about the order of a party's rows."""

    interleaved: int = 1  # chains, whose rows took turns
    duplicated: float = 1.0  # how many times fewer draws the scattered duplicates leave
    shuffled: bool = False  # whether the rows may be out of order
    discount: float = 1.0  # how many times more the chains differ than their rows suggest

    @property
    def caution(self) -> float:
        """A further discount, for an accusation. Duplicates have already counted towards it."""
        return max(SHUFFLE_DISCOUNT / (self.duplicated * self.discount), 5) if self.shuffled else 1.0


def in_order(chains: Sequence[Array], *, saved: bool) -> tuple[list[Array], Order]:
    """The same draws as chains whose autocorrelation can be believed, as far as they can be made so."""
    width = chains[0].shape[1]
    columns = np.unique(np.linspace(0, width - 1, _COLUMNS).astype(int))
    order = Order()
    if len(chains) < CHAINS_AS_BATCHES:
        rows = max(chains, key=len)[: _ROWS if len(chains) == 1 else _SHARED_ROWS, columns]
        if (period := _period(correlations := _autocorrelations(rows))) > 1:
            apart = [chain[first::period] for chain in chains for first in range(min(period, len(chain)))]
            return apart, Order(interleaved=period)
        if not _is_serial(correlations, len(rows)):
            discount = _between_chains(chains, columns) if len(chains) > 1 else 1.0
            order = Order(shuffled=discount > 1 or (saved and len(chains) == 1), discount=discount)
    if (groups := _duplicates(chains, columns)) is None:
        return list(chains), order
    duplicated = float((np.bincount(groups) ** 2).sum() / len(groups))
    return _gathered(chains, groups), replace(order, duplicated=duplicated)


def _bounded(values: Array, like: Array) -> Array:
    """[draw, column] in robust SDs of `like`, with outliers pulled in."""
    centre = np.median(like, axis=0)
    gaps = abs(like - centre)
    scale = np.where((middle := np.median(gaps, axis=0)) > 0, 1.5 * middle, gaps.max(axis=0))
    return np.clip((values - centre) / np.where(scale > 0, scale, 1), -2.5, 2.5)


def _autocorrelations(rows: Array) -> Array:
    """[series, lag] of each column and of its size, since antithetic draws may show only in that."""
    values = _bounded(rows, rows[:: max(1, len(rows) // 500)]).T.astype(np.float32)
    series = np.vstack([values, abs(values)])
    series -= series.mean(axis=1, keepdims=True)
    squares = series * series
    series[(squares * squares).mean(axis=1) > 30 * squares.mean(axis=1) ** 2] = (
        0  # rare values recur by chance
    )
    padded = 2 ** int(np.ceil(np.log2(1.5 * len(rows) + 2)))
    lagged = np.fft.irfft(abs(np.fft.rfft(series, padded)) ** 2, padded)[:, : len(rows) // 2 + 2]
    return lagged / np.maximum(lagged[:, :1], 1e-30)


def _period(correlations: Array) -> int:
    """The lag at which rows are alike though their neighbours aren't, or 1."""
    sizes, rows = abs(correlations), 2 * correlations.shape[1]
    if rows < 64:
        return 1
    spikes = (sizes[:, 2:-1] - np.maximum(sizes[:, 1:-2], sizes[:, 3:])).max(axis=0)
    if spikes.max() < max(7 / np.sqrt(rows), 0.03):
        return 1
    period = 2 + int(np.argmax(spikes > 0.6 * spikes.max()))  # sticky chains spike as high at twice that
    return period if (sizes[:, 1] < sizes[:, period] + 5 / np.sqrt(rows)).all() else 1


def _is_serial(correlations: Array, rows: int) -> bool:
    """Whether neighbours are more alike than rows further apart, as they aren't after any shuffle."""
    if rows < 100:
        return False
    excess = correlations[:, 1] - correlations[:, 20:40].mean(axis=1)
    return bool((abs(excess) > 5 / np.sqrt(rows)).any() or (correlations[:, 1] > 0.5).any())


def _between_chains(chains: Sequence[Array], columns: np.ndarray) -> float:
    """How many times more the chains' means differ than those of independent draws, or 1 if by chance."""
    sample = np.concatenate([chain[:: max(1, len(chain) // 500), columns] for chain in chains])
    lengths = np.array([len(chain) for chain in chains])
    means = np.array([_bounded(chain[:, columns], sample).mean(axis=0) for chain in chains])
    gaps = np.sqrt(lengths)[:, None] * (means - lengths @ means / lengths.sum())
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(_bounded(sample, sample), rowvar=False)))
    kept = variances > 0.01
    if not kept.any():
        return 1.0
    squares, df = ((gaps @ axes[:, kept]) ** 2).sum(axis=0) / variances[kept], len(chains) - 1
    if chdtrc(df * len(squares), squares.sum()) < 0.001:
        return float(squares.mean() / df)
    return float(squares.max() / df) if len(squares) * chdtrc(df, squares.max()) < 0.001 else 1.0


def _duplicates(chains: Sequence[Array], columns: np.ndarray) -> np.ndarray | None:
    """A number for each row that its duplicates share, if many of them aren't next to each other."""
    count = sum(map(len, chains))
    sample = np.concatenate([chain[:: max(1, int(count**0.5 / 20)), columns] for chain in chains])
    if not any(np.count_nonzero(_visits(values)[1] > 1) for values in sample.T):
        return None
    series = [np.concatenate([chain[:, column] for chain in chains]) for column in columns]
    whole = [values for values in series if not (values[:1000] % 1).any() and not (values % 1).any()]
    candidates = []
    for values in series:
        distinct, visits = _visits(values)
        if np.count_nonzero(visits > 1) >= max(_LEAST_DUPLICATED, len(distinct) / 10):
            step = step_at(np.array([grid_of(distinct, visits.sum())]), np.array([np.median(abs(distinct))]))
            candidates.append((step[0] / np.ptp(np.quantile(distinct, [0.07, 0.93])), values))

    # Rounded values coincide by chance, so columns are added to the key until that would be rare.
    key: list[Array] = []
    chance = float(count)
    for coarseness, values in sorted(candidates, key=lambda one: one[0])[:4]:
        if chance > 0.05:
            key, chance = [*key, values], chance * coarseness
    if chance > 0.05:
        return None
    groups = _numbered(key)
    if whole and _numbered([*whole, *key]).max() <= 1.1 * _numbered(whole).max():
        return None  # the key is a function of discrete parameters, which recur by nature
    on_mass = np.all([values == np.rint(values) for values in key], axis=0)
    groups[on_mass] = groups.max() + 1 + np.arange(on_mass.sum())
    runs = 1 + np.count_nonzero(np.diff(groups))
    return groups if len(np.unique(groups)) < 0.95 * runs else None


def _visits(values: Array) -> tuple[Array, np.ndarray]:
    """The distinct values that aren't whole numbers, and how often each is come to from another."""
    starts = values[np.concatenate([[True], values[1:] != values[:-1]])]
    return np.unique(starts[starts != np.rint(starts)], return_counts=True)


def _numbered(columns: Sequence[Array]) -> np.ndarray:
    """The same number for rows that match in all these columns."""
    numbers = np.zeros(len(columns[0]), dtype=int)
    for values in columns:
        codes = np.unique(values, return_inverse=True)[1]
        numbers = np.unique(numbers * (codes.max() + 1) + codes, return_inverse=True)[1]
    return numbers


def _gathered(chains: Sequence[Array], groups: np.ndarray) -> list[Array]:
    """Duplicates moved next to one of their number, as if they were a Metropolis chain's rejections."""
    rows = np.random.default_rng(0).permutation(len(groups))  # the first would put the commonest early
    numbers, chosen = np.unique(groups[rows], return_index=True)
    places = rows[chosen][np.searchsorted(numbers, groups)]
    order = np.argsort(places, kind="stable")
    breaks = np.searchsorted(places[order], np.cumsum([len(chain) for chain in chains])[:-1])
    return [chain for chain in np.split(np.concatenate(chains)[order], breaks) if len(chain)]
