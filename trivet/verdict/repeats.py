"""Find copies among chains. A script with its own fixed seed makes them, and they aren't new evidence."""

from collections.abc import Sequence

import numpy as np

from trivet.engine import Array

_WINDOW = 256
_TELLING = 8  # distinct values: a column with this many doesn't match another by chance
_MOST_COPIES = 64


def same_stream(first: Array, second: Array) -> bool:
    """Whether two chains of [draw, name] ran on the same random numbers, even from different starts."""
    end = min(len(first), len(second))
    ours, theirs = (chain[max(end - _WINDOW, 0) : end] for chain in (first, second))
    matching = (abs(ours - theirs) <= 1e-6 * np.ptp(ours, axis=0)).all(axis=0)
    if not matching.any():
        return False
    distinct = 1 + (np.diff(np.sort(ours[:, matching], axis=0), axis=0) != 0).sum(axis=0)
    return bool(distinct.max() >= _TELLING or (matching.all() and np.array_equal(first[:end], second[:end])))


def distinct_chains(chains: Sequence[Array]) -> list[Array]:
    """The chains without their copies, in order. Of two that share a stream, the longer stays."""
    kept: list[Array] = []
    for chain in map(_first_copy, chains):
        twin = next((at for at, other in enumerate(kept[:_MOST_COPIES]) if same_stream(chain, other)), None)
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
