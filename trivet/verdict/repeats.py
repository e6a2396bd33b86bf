"""Find copies among chains, and between parties. They aren't new evidence."""

from collections.abc import Sequence

import numpy as np

from trivet.engine import Array
from trivet.verdict.margins import Margins
from trivet.verdict.rounding import step_at

_WINDOW = 256
_TELLING = 8  # distinct values: a column with this many doesn't match another by chance
_MOST_COPIES = 64


def same_stream(first: Array, second: Array, tolerance: float = 1e-6) -> bool:
    """Whether two chains of [draw, name] ran on the same random numbers, even from different starts."""
    end = min(len(first), len(second))
    ours, theirs = (chain[max(end - _WINDOW, 0) : end] for chain in (first, second))
    matching = (abs(ours - theirs) <= tolerance * np.ptp(ours, axis=0)).all(axis=0)
    if not matching.any():
        return False
    distinct = 1 + (np.diff(np.sort(ours[:, matching], axis=0), axis=0) != 0).sum(axis=0)
    return bool(distinct.max() >= _TELLING or (matching.all() and np.array_equal(first[:end], second[:end])))


def distinct_chains(chains: Sequence[Array]) -> list[Array]:
    """The chains without their copies, in order. Of two that share a stream, the longer stays."""
    if len(chains) > _MOST_COPIES:  # short chains may match by chance; copied values are found in `rows`
        return list(chains)
    kept: list[Array] = []
    for chain in map(_first_copy, chains):
        twin = next((at for at, other in enumerate(kept) if same_stream(chain, other)), None)
        if twin is None:
            kept.append(chain)
        elif len(chain) > len(kept[twin]):
            kept[twin] = chain
    return kept


def _first_copy(chain: Array) -> Array:
    """One run, where a chain is copies of it laid end to end."""
    for copies in range(_MOST_COPIES, 1, -1):
        length, remainder = divmod(len(chain), copies)
        if remainder or length < 2 * _TELLING or not np.array_equal(chain[0], chain[length]):
            continue
        if np.array_equal(chain[length:], chain[:-length]) and np.ptp(chain[:length], axis=0).any():
            return chain[:length]
    return chain


def same_draws(chains: Sequence[Sequence[Array]], margins: Sequence[Margins]) -> bool:
    """Whether one of two parties holds the other's draws, if only shuffled, thinned or rounded."""
    (ours, theirs), (first, second) = chains, margins
    if any(same_stream(ours[0], other, tolerance=0.02) for other in theirs[:_MOST_COPIES]):
        return True
    if not len(varying := np.flatnonzero(~first.constant & ~second.constant)):
        return False
    if first.count[0] == second.count[0] and _same_values(first, second):
        return len(varying) > 1 or len(np.unique(first.quantiles[varying])) > 2

    sizes = np.maximum(abs(first.quantile(0.025)), abs(first.quantile(0.975)))
    steps = np.maximum(step_at(first.grid, sizes), step_at(second.grid, sizes))[varying] / first.sd[varying]
    finest = np.argsort(steps)[:_MOST_COPIES]
    finest = finest[_unrelated(ours[0][: 4 * _WINDOW, varying[finest]])[:3]]
    columns = varying[finest]
    cell = (10.37 * steps[finest] + 1e-9) * first.sd[columns]  # wider than either's rounding
    cells = [
        np.rint((np.concatenate([c[:, columns] for c in one]) - first.mean[columns]) / cell) for one in chains
    ]
    few, many = sorted(cells, key=len)
    few = few[:: max(1, len(few) // 2000)]

    def keys(rows: Array) -> Array:
        return np.unique((rows * np.sqrt([2, 3, 5])[: len(columns)]).sum(axis=1))

    if len(keys(few)) < max(_WINDOW / 4, np.count_nonzero(np.diff(few, axis=0).any(axis=1)) / 2):
        return False  # discrete values are shared by nature
    held = keys(many)
    shared, by_chance = (np.isin(keys(few + shift), held).mean() for shift in (0, 2))
    return bool(shared > 0.25 + by_chance)


def _unrelated(draws: Array) -> list[int]:
    """Columns that don't just follow an earlier one, as an SD does its precision. Those coincide together."""
    ranks = draws.argsort(axis=0).argsort(axis=0) - (len(draws) - 1) / 2
    products = abs(ranks.T @ ranks)
    return np.flatnonzero(~np.tril(products > 0.99 * products[0, 0], -1).any(axis=1)).tolist()


def _same_values(first: Margins, second: Margins) -> bool:
    """Whether each parameter's draws, sorted, are the same but for one party's rounding."""
    ours, theirs = (step_at(one.grid, first.quantiles) for one in (first, second))
    if (ours == theirs).all():
        return np.array_equal(first.quantiles, second.quantiles) and np.array_equal(first.upto, second.upto)
    allowed = np.minimum(0.6 * np.maximum(ours, theirs), 0.03 * first.sd[:, None])  # chance is far coarser
    return bool((abs(first.quantiles - second.quantiles) <= allowed).all())
