"""What one replication contributes: gaps whose expectation is exactly zero for a correct sampler.

Given the data, the true value and any one draw of a correct chain have the same distribution. So
they rank alike among the draws of a second, independent chain, however sticky either chain is and
however many ties there are. A gap is a score of the true value's rank, less the mean score of the
draws' ranks.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from trivet.engine import Array

LOG_LIKELIHOOD, LOG_PRIOR, FIT = "log-likelihood", "log-prior", "fit to the data"
LEVELS = np.array([0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99])
LOCATION, SPREAD, PULL, ECDF = 0, 1, 2, slice(3, None)  # along the axis of scores
SCORES = ECDF.start + len(LEVELS)
_EDGE = 0.005  # normal scores are cut off at this tail share
_MOST_EFFECTS = 40


class Evidence(NamedTuple):
    gaps: Array  # [quantity, score], each within ±1
    slopes: Array  # [quantity, 2]: how far a fault of size 1 would move the location and spread gaps


def spread_out(parameters: Sequence[str], effects: Collection[str]) -> list[int]:
    """Which of `parameters` are ranked: all but the many `effects`, and an even spread of those."""
    others = [column for column, name in enumerate(parameters) if name not in effects]
    among = [column for column, name in enumerate(parameters) if name in effects]
    chosen = np.linspace(0, len(among) - 1, min(len(among), _MOST_EFFECTS)).round().astype(int)
    return others + [among[position] for position in chosen]


def scores(shares: Array, side: Array | float = 0.0) -> Array:
    """[..., score], each from 0 to 1, for ranks given as shares.

    `side` is 1 where the posterior lies above the prior's median and -1 below. Too much or too little
    pull towards the prior shifts draws up for some data and down for others, which cancels without it.
    """
    extremity = (_normal_score(shares) / special.ndtri(_EDGE)) ** 2
    smooth = np.stack([shares, extremity, 0.5 + side * (shares - 0.5)], axis=-1)
    return np.concatenate([smooth, shares[..., None] <= LEVELS], axis=-1)


def shares_below(values: Array, ordered: Array) -> Array:
    """The share of `ordered[quantity, draw]` below each of `values[quantity, value]`. Ties count half."""
    counts = [
        reference.searchsorted(row, "left") + reference.searchsorted(row, "right")
        for row, reference in zip(values, ordered, strict=True)
    ]
    return np.array(counts) / (2 * ordered.shape[1])


def rank_evidence(truth: Array, chains: Array, centres: Array) -> Evidence:
    """From `truth[quantity]` and two independent chains, `chains[2, draw, quantity]`.

    `centres` are the prior's medians, or NaN for a quantity that has none.
    """
    own = np.sort(chains.transpose(0, 2, 1)).reshape(-1, chains.shape[1])
    other = np.roll(own, len(truth), axis=0)
    side = np.nan_to_num(np.sign(other[:, other.shape[1] // 2] - np.tile(centres, 2)))
    scored = scores(shares_below(np.column_stack([np.tile(truth, 2), own]), other), side[:, None])
    gaps = scored[:, 0] - scored[:, 1:].mean(axis=1)
    # A shift of a normal posterior tilts its draws by z, and a stretch by z² - 1. A chain that doesn't
    # move has no slope, and so earns no resolution.
    z = _normal_score(shares_below(own, own))
    tilts = np.stack([z, z**2], axis=-1)
    slopes = (scored[:, 1:, :2] * (tilts - tilts.mean(axis=1, keepdims=True))).mean(axis=1)
    return Evidence(gaps.reshape(2, -1, SCORES).mean(axis=0), slopes.reshape(2, -1, 2).mean(axis=0))


def _normal_score(shares: Array) -> Array:
    return special.ndtri(np.clip(shares, _EDGE, 1 - _EDGE))
