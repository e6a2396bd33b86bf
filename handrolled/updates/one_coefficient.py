"""Gibbs draws of a linear regression's coefficients, one at a time.

Gelfand and Smith (1990), Sampling-based approaches to calculating marginal densities.
Derivation: docs/derivations.md, "One coefficient at a time".
"""

import math

from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline
from ..priors import LOCATION, SCALE


@inline
def draw_each_coefficient(
    beta: Array, sigma: float, xx: Array, xy: Array, priors: Array, rng: Generator
) -> None:
    """Replace each of `beta` by a draw from its normal full conditional, given the sums XᵀX and Xᵀy."""
    for j in range(len(beta)):
        unexplained = xy[j]
        for other in range(len(beta)):
            if other != j:
                unexplained -= xx[j, other] * beta[other]
        prior_precision = 1 / priors[j, SCALE] ** 2
        precision = xx[j, j] / sigma**2 + prior_precision
        mean = (unexplained / sigma**2 + prior_precision * priors[j, LOCATION]) / precision
        beta[j] = mean + rng.standard_normal() / math.sqrt(precision)
