"""The families of counts. For those with trials, `row.known` is their number."""

import math

from ..jit import inline, inner
from ..vectors import log
from .links import Value
from .record import Family, Row
from .special import Tails, beta_tails, gamma_tails, log_add_exp, log_rising, softplus

_POISSON_SHAPE = 1e9  # past this, the tails would lose more to rounding than they differ from a Poisson's


@inline
def _bernoulli(row: Row, mu: Value) -> float:
    return mu.log if row.y else mu.log_rest


@inline
def binomial(row: Row, mu: Value) -> float:
    return row.y * mu.log + (row.known - row.y) * mu.log_rest


@inline
def _binomial_tails(row: Row, mu: Value) -> Tails:
    if row.y >= row.known:
        return 0.0, -math.inf
    return beta_tails(row.known - row.y, row.y + 1, mu.log_rest, mu.log)


@inline
def _beta_binomial(row: Row, mu: Value, phi: Value) -> float:
    successes = log_rising(mu.value * phi.value, row.y)
    return successes + log_rising(mu.rest * phi.value, row.known - row.y) - log_rising(phi.value, row.known)


@inner
def _beta_binomial_tails(row: Row, mu: Value, phi: Value) -> Tails:
    """Each count's probability follows from the one before."""
    a, b, trials = mu.value * phi.value, mu.rest * phi.value, row.known
    level = _beta_binomial(Row(0.0, 0.0, 0.0, trials), mu, phi)
    below, above = level, -math.inf
    for count in range(int(trials)):
        level += log((trials - count) * (count + a) / ((count + 1) * (trials - count - 1 + b)))
        if count < row.y:
            below = log_add_exp(below, level)
        else:
            above = log_add_exp(above, level)
    return below, above


@inline
def poisson(row: Row, mu: Value) -> float:
    return row.y * mu.log - mu.value


@inline
def _poisson_tails(row: Row, mu: Value) -> Tails:
    above, below = gamma_tails(row.y + 1, mu.value)
    return below, above


@inline
def negbinomial_core(row: Row, mu: Value, shape: Value) -> float:
    return row.y * mu.log - (row.y + shape.value) * softplus(mu.log - shape.log)


@inline
def _negbinomial(row: Row, mu: Value, shape: Value) -> float:
    return negbinomial_core(row, mu, shape) + log_rising(shape.value, row.y) - row.y * shape.log


@inline
def _negbinomial_tails(row: Row, mu: Value, shape: Value) -> Tails:
    size = min(shape.value, _POISSON_SHAPE)
    log_odds = mu.log - log(size)
    return beta_tails(size, row.y + 1, -softplus(log_odds), -softplus(-log_odds))


COUNTS = {
    "bernoulli": Family(_bernoulli),
    "binomial": Family(binomial, _binomial_tails),
    "beta_binomial": Family(_beta_binomial, _beta_binomial_tails),
    "poisson": Family(poisson, _poisson_tails),
    "negbinomial": Family(_negbinomial, _negbinomial_tails),
}
