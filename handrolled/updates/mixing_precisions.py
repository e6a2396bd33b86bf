"""A Student-t prior is a normal with a gamma precision. Given a coefficient, that precision is a gamma too.

Andrews and Mallows (1974), Scale mixtures of normal distributions.
Derivation: docs/derivations.md, "The priors' precisions".
"""

from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline
from ..priors import DF, KIND, SCALE, STUDENT


@inline
def draw_precisions(priors: Array, distances: Array, precisions: Array, rng: Generator) -> None:
    """Redraw the precision of each Student-t prior, given its coefficient's distance from its location."""
    for j in range(len(distances)):
        if priors[j, KIND] == STUDENT:
            df = priors[j, DF]
            rate = (df * priors[j, SCALE] ** 2 + distances[j] ** 2) / 2
            precisions[j] = rng.standard_gamma((df + 1) / 2) / rate
