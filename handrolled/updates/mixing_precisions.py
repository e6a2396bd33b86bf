"""A Student-t prior is a normal with a gamma precision. Given a coefficient, that precision is a gamma too.

Andrews and Mallows (1974), Scale mixtures of normal distributions.
Derivation: docs/derivations.md, "The priors' precisions".
"""

from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline, kernel
from ..priors import DF, KIND, SCALE, STUDENT
from ..vectors import add_multiple


@inline
def draw_precisions(priors: Array, distances: Array, precisions: Array, rng: Generator) -> None:
    """Redraw the precision of each Student-t prior, given its coefficient's distance from its location."""
    for j in range(len(distances)):
        if priors[j, KIND] == STUDENT:
            df = priors[j, DF]
            rate = (df * priors[j, SCALE] ** 2 + distances[j] ** 2) / 2
            precisions[j] = rng.standard_gamma((df + 1) / 2) / rate


@kernel
def sum_priors(to_distances: Array, precisions: Array, packed: Array) -> None:
    """Write the upper triangle of the matrix M for which θᵀMθ = Σ precision · distance², a row at a time.

    The distances are `to_distances` · θ, for an upper triangular `to_distances`.
    """
    packed[:] = 0
    start, size = 0, to_distances.shape[1]
    for i in range(size):
        for j in range(min(i + 1, len(precisions))):
            add_multiple(precisions[j] * to_distances[j, i], to_distances[j, i:], packed[start:])
        start += size - i
