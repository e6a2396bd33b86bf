"""Rows that aren't one chain in order: interleaved chains, scattered duplicates and shuffles.

Each looks like independent draws to an estimate of autocorrelation, and would get far too small an error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.special import chdtrc

from trivet.engine import Array
from trivet.verdict.mixing import CHAINS_AS_BATCHES, MANY_CHAINS
from trivet.verdict.rounding import grid_of, step_at

SHUFFLE_DISCOUNT = 20  # rows that may be shuffled are accused only of what this many times fewer would show
_COLUMNS, _ROWS = 16, 2**18  # the most that are looked at
_SHARED_ROWS = 2**13  # the same, where there are several chains
_LEAST_DUPLICATED = 30  # values
_WINDOW = 40  # neighbouring gaps between values


@dataclass(frozen=True)
class Order:
    """What was found about the order of a party's rows."""

    interleaved: int = 1  # chains, whose rows took turns
    duplicated: float = 1.0  # how many times fewer draws the scattered duplicates leave
    transposed: bool = False  # whether what came as chains were the steps of an ensemble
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
    if _is_transposed(chains, columns):
        return list(np.array(chains).swapaxes(0, 1)), Order(transposed=True)
    order, serial = Order(), True
    if len(chains) < CHAINS_AS_BATCHES:
        most = _ROWS if len(chains) == 1 else _SHARED_ROWS
        rows = np.concatenate([chain[:most, columns] for chain in chains[: ceil(most / len(chains[0]))]])[
            :most
        ]
        if (period := _period(correlations := _autocorrelations(rows))) > 1:
            apart = [chain[first::period] for chain in chains for first in range(min(period, len(chain)))]
            return apart, Order(interleaved=period)
        if not (serial := _is_serial(correlations, len(rows))):
            ratio, chance = _between_chains(chains, columns) if len(chains) > 1 else (1.0, 1.0)
            # The fewer the chains, the less their agreement shows, and one alone shows nothing.
            suspect = chance < 0.002 or (saved and chance <= {1: 1, 2: 0.2, 3: 0.02}.get(len(chains), 0))
            order = Order(shuffled=suspect, discount=ratio if chance < 0.002 else 1.0)
    if (groups := _duplicates(chains, columns)) is None:
        return list(chains), order
    duplicated = float((np.bincount(groups) ** 2).sum() / len(groups))
    return _gathered(chains, groups), replace(
        order, duplicated=duplicated, shuffled=order.shuffled or (saved and not serial)
    )


def _bounded(values: Array, like: Array) -> Array:
    """[draw, column] in robust SDs of `like`, with outliers pulled in."""
    centre = np.median(like, axis=0)
    gaps = abs(like - centre)
    scale = np.where((middle := np.median(gaps, axis=0)) > 0, 1.5 * middle, gaps.max(axis=0))
    return np.clip((values - centre) / np.where(scale > 0, scale, 1), -2.5, 2.5)


def _is_transposed(chains: Sequence[Array], columns: np.ndarray) -> bool:
    """Whether each chain is much like the one before it, draw for draw, while its own draws aren't alike."""
    if len(chains) < MANY_CHAINS or len({len(chain) for chain in chains}) > 1 or len(chains[0]) < 2:
        return False
    some = np.array([chain[:200, columns] for chain in chains[:2000]])
    rows = some.reshape(-1, len(columns))
    values = _bounded(some, rows[:: max(1, len(rows) // 500)])
    values = (values - values.mean(axis=(0, 1))) / np.maximum(values.std(axis=(0, 1)), 1e-9)
    across, along = (values[1:] * values[:-1]).mean(), (values[:, 1:] * values[:, :-1]).mean()
    return bool(across > max(0.1, 6 / np.sqrt(len(rows)), 2 * abs(along)))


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


def _between_chains(chains: Sequence[Array], columns: np.ndarray) -> tuple[float, float]:
    """How many times more the chains' means differ than independent draws' would, and the chance of it."""
    sample = np.concatenate([chain[:: max(1, len(chain) // 500), columns] for chain in chains])
    lengths = np.array([len(chain) for chain in chains])
    means = np.array([_bounded(chain[:, columns], sample).mean(axis=0) for chain in chains])
    gaps = np.sqrt(lengths)[:, None] * (means - lengths @ means / lengths.sum())
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(_bounded(sample, sample), rowvar=False)))
    kept = variances > 0.01
    if not kept.any():
        return 1.0, 1.0
    squares, df = ((gaps @ axes[:, kept]) ** 2).sum(axis=0) / variances[kept], len(chains) - 1
    together, alone = chdtrc(df * len(squares), squares.sum()), len(squares) * chdtrc(df, squares.max())
    ratio = squares.mean() if together < max(alone, 0.001) else squares.max()
    return float(ratio / df), min(2 * min(together, alone), 1.0)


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
            # How often two rows share a value by chance is shown by how often they are one step apart.
            steps = step_at(np.array([grid_of(distinct, visits, visits.sum())]), distinct[None, 1:])[0]
            steps = np.maximum(steps, _local_steps(np.diff(distinct)))
            adjacent = (visits[1:] * visits[:-1])[np.diff(distinct) < 1.5 * steps].sum()
            rough = np.median(steps) / np.ptp(np.quantile(distinct, [0.07, 0.93]))
            candidates.append((max(adjacent / visits.sum() ** 2, rough / 2), values))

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


def _local_steps(gaps: Array) -> Array:
    """The step at each gap, or 0. Rounded values that were then shifted or scaled lie on no decimal grid.

    On a grid, the least gap among some neighbours recurs. Among unrounded values it seldom does.
    """
    windows = np.sort(np.resize(gaps, (ceil(len(gaps) / _WINDOW), _WINDOW)))
    recurs = windows[:, 1] < 1.02 * windows[:, 0]
    gridded = len(gaps) >= 4 * _WINDOW and recurs.mean() > 0.5
    return np.repeat(windows[:, 0] * recurs * gridded, _WINDOW)[: len(gaps)]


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
