"""When NUTS does better with shorter trajectories than it would choose.

Among many nearly normal parameters it tends to carry each draw to about minus the last. That suits means,
but their squares hardly change, and SDs, tails and correlations rest on those. Half the length costs half as
much, and can give them three times the effective draws. It would slow a parameter that is slow already.
"""

import numpy as np

from trivet.engine import Array

LEAST_PARAMETERS = 30  # with fewer, the lengths vary enough by themselves
_LEAST_DEPTH = 3
_STICKY_SQUARES, _SLOW = 0.3, 0.4  # autocorrelations


def shorter_depth(draws: Array, depths: Array) -> int | None:
    """A limit on the tree's depth, or None. It goes by an engine's own pilot, as [chain, draw, ...]."""
    ranks = draws.reshape(-1, draws.shape[2]).argsort(axis=0).argsort(axis=0)
    scores: Array = np.reshape(ranks - ranks.mean(), draws.shape)
    depth = int(np.median(depths)) - 1
    quick = _autocorrelations(scores).max() < _SLOW
    return (
        depth
        if depth >= _LEAST_DEPTH and quick and np.median(_autocorrelations(abs(scores))) > _STICKY_SQUARES
        else None
    )


def _autocorrelations(series: Array) -> Array:
    centred = series - series.mean(axis=(0, 1))
    return (centred[:, 1:] * centred[:, :-1]).mean(axis=(0, 1)) / np.square(centred).mean(axis=(0, 1))
