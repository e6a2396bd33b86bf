"""An independence proposal for one number: a histogram fitted to its density.

Ritter and Tanner (1992), Facilitating the Gibbs sampler: the Gibbs stopper and the griddy-Gibbs
sampler; made exact by a Metropolis-Hastings step, as in Tierney (1994), Markov chains for exploring
posterior distributions.
Derivation: docs/derivations.md, "σ from a histogram".
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from ..jit import Indices, inline

REACH = 100.0  # how far the histogram extends on either side of its centre
_FIRST_EDGES = REACH * np.sinh(np.linspace(-7, 7, 129)) / np.sinh(7)
_SPLITS = np.arange(1, 4) / 4
_GUIDE = np.arange(2048) / 2048
_MOST_EDGES = 5000
_WASTE = 2e-4  # the share of all proposals that one bar may lose to rejection


class Histogram(NamedTuple):
    edges: Array
    log_heights: Array
    cumulative: Array  # the probability below each edge
    guide: Indices  # for equal slices of (0, 1), the first bar that a uniform in it can fall in


def fit_histogram(log_density: Callable[[Array], Array], centre: float) -> Histogram:
    """Split bars until each is nearly level or nearly empty, and every peak is resolved."""
    edges = centre + _FIRST_EDGES
    levels = np.fmax(log_density(edges), -1e300)
    while True:
        # A bar is as high as its higher end, so that it lies above the density.
        log_heights = np.maximum(levels[:-1], levels[1:]) - levels.max()
        widths, rises = edges[1:] - edges[:-1], levels[1:] - levels[:-1]
        masses = np.exp(log_heights) * widths
        split = masses * np.minimum(abs(rises), 1) > _WASTE * masses.sum()
        # A sharp peak between two edges can be far higher than either.
        bends = rises[:-1] - rises[1:]
        sharp = (rises[:-1] > 0) & (rises[1:] <= 0) & (bends > 0.1 - log_heights[1:] / 100)
        split[:-1] |= sharp
        split[1:] |= sharp
        split &= widths > 1e-6
        if not split.any() or len(edges) > _MOST_EDGES:
            break
        added = (edges[:-1][split, None] + widths[split, None] * _SPLITS).ravel()
        edges = np.concatenate([edges, added])
        order = edges.argsort(kind="stable")
        edges, levels = edges[order], np.concatenate([levels, np.fmax(log_density(added), -1e300)])[order]
    cumulative = np.concatenate([[0], masses.cumsum()])
    cumulative /= cumulative[-1]
    guide = cumulative.searchsorted(_GUIDE, side="right") - 1
    return Histogram(edges, log_heights, cumulative, guide.astype(np.uint32))


@inline
def propose(histogram: Histogram, rng: Generator) -> tuple[float, int]:
    """A draw from the histogram, and its bar."""
    uniform = rng.random()
    bar = int(histogram.guide[int(uniform * len(histogram.guide))])
    while histogram.cumulative[bar + 1] <= uniform:
        bar += 1
    left, right = histogram.edges[bar], histogram.edges[bar + 1]
    return left + (right - left) * rng.random(), bar
