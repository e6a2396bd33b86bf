"""A Metropolis-Hastings step for σ, from a half-Cauchy or a half-normal scaled by the current σ.

Chib and Greenberg (1995), Understanding the Metropolis-Hastings algorithm.
Derivation: docs/derivations.md, "σ from a scaled proposal".
"""

import math

from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline
from ..priors import log_prior
from .accept import accepts

_SCALE_PER_MEAN = math.sqrt(math.pi / 2)  # of a half-normal


@inline
def _log_proposal(to: float, given: float, half_normal: bool) -> float:
    if half_normal:
        return -math.log(given) - (to / (given * _SCALE_PER_MEAN)) ** 2 / 2
    return -math.log(given) - math.log1p((to / given) ** 2)


@inline
def _log_conditional(sigma: float, squares: float, rows: int, prior: Array) -> float:
    return -rows * math.log(sigma) - squares / (2 * sigma**2) + log_prior(prior, 0, sigma)


@inline
def step_sigma(
    sigma: float, squares: float, rows: int, prior: Array, half_normal: bool, rng: Generator
) -> float:
    """The next σ, given the residuals' sum of squares. A rejection returns the current one."""
    proposed = sigma * abs(_SCALE_PER_MEAN * rng.standard_normal() if half_normal else rng.standard_cauchy())
    log_ratio = (
        _log_conditional(proposed, squares, rows, prior)
        - _log_conditional(sigma, squares, rows, prior)
        + _log_proposal(sigma, proposed, half_normal)
        - _log_proposal(proposed, sigma, half_normal)
    )
    return proposed if accepts(log_ratio, rng) else sigma
