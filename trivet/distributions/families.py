"""The harness's entry for each family that is a plain distribution.

SciPy's form is all that a family needs. The quick forms are several times as fast on the arrays that a
check or a calibration evaluates, and keep their precision where a link saturates.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import special

from trivet.distributions.links import LOG_CHANCES, log_expit
from trivet.distributions.scipy_form import SciPy
from trivet.engine import Array

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_LARGEST_RATE = 1e15  # counts beyond it aren't whole numbers in floating point


@dataclass(frozen=True)
class FamilyEntry:
    """Each function takes the family's parameters by name, and `trials` if it has them."""

    scipy: SciPy
    # By mu's link: the log density of (y, eta), where eta is mu's linear predictor and stands in for it.
    quick: Mapping[str, Callable[..., Array]] = field(default_factory=dict)
    draw: Callable[..., Array] | None = None  # takes a generator first
    density: Callable[..., Array] | None = None  # a quick form for any link, which takes y first
    summed: bool = False  # whether its tails are sums of `density` over the counts up to `trials`


def normal(x: Array, location: Array, sigma: Array) -> Array:
    return -0.5 * np.square((x - location) / sigma) - (np.log(sigma) + LOG_ROOT_TWO_PI)


def student(x: Array, location: Array, sigma: Array, nu: Array) -> Array:
    constant = special.betaln(nu / 2, 0.5) + 0.5 * np.log(nu) + np.log(sigma)
    return -(nu + 1) / 2 * np.log1p(np.square((x - location) / sigma) / nu) - constant


def _log_ways(y: Array, trials: Array) -> Array:
    return -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)


def _binomial_logit(y: Array, eta: Array, trials: Array) -> Array:
    return _log_ways(y, trials) + y * eta - trials * np.logaddexp(0, eta)


def _binomial(link: str, y: Array, eta: Array, trials: Array | None = None) -> Array:
    trials = np.ones(()) if trials is None else trials
    success, failure = LOG_CHANCES[link](eta)
    return (
        _log_ways(y, trials)
        + np.where(y > 0, y * success, 0)
        + np.where(y < trials, (trials - y) * failure, 0)
    )


def _gamma(y: Array, mu: Array, shape: Array) -> Array:
    return shape * (np.log(shape * y / mu) - y / mu) - np.log(y) - special.gammaln(shape)


def _weibull_scale(mu: Array, shape: Array) -> Array:
    return mu * np.exp(-special.gammaln(1 + 1 / shape))


def _weibull(y: Array, mu: Array, shape: Array) -> Array:
    log_hazard = shape * (np.log(y / mu) + special.gammaln(1 + 1 / shape))
    return np.log(shape / y) + log_hazard - np.exp(log_hazard)


def _inverse_gaussian(y: Array, mu: Array, shape: Array) -> Array:
    return 0.5 * (np.log(shape / y**3) - shape * np.square(y / mu - 1) / y) - LOG_ROOT_TWO_PI


def _beta(y: Array, mu: Array, phi: Array) -> Array:
    ones, zeros = mu * phi, (1 - mu) * phi
    return (ones - 1) * np.log(y) + (zeros - 1) * np.log1p(-y) - special.betaln(ones, zeros)


def _beta_binomial(y: Array, mu: Array, phi: Array, trials: Array) -> Array:
    ones, zeros = mu * phi, (1 - mu) * phi
    return _log_ways(y, trials) + special.betaln(y + ones, trials - y + zeros) - special.betaln(ones, zeros)


def _negbinomial_log(y: Array, eta: Array, shape: Array) -> Array:
    def ways(counts: Array) -> Array:
        return -np.log(counts + shape) - special.betaln(counts + 1, shape)

    if y.ndim == 1 and np.shape(shape)[-1:] == (1,):  # the rows share it, and have few distinct counts
        counts, at = np.unique(y, return_inverse=True)
        total = ways(counts)[..., at]
    else:
        total = ways(y)
    odds = eta - np.log(shape)
    return total + y * log_expit(odds) + shape * log_expit(-odds)


def _draw_count(rng: np.random.Generator, mu: Array) -> Array:
    held = mu < _LARGEST_RATE
    return np.where(held, rng.poisson(np.where(held, mu, 0)), np.inf)


_BY_CHANCE = {link: partial(_binomial, link) for link in LOG_CHANCES}

FAMILIES = {
    "gaussian": FamilyEntry(
        SciPy("norm", lambda mu, sigma: (mu, sigma), log_tails=True),
        {"identity": normal},
        lambda rng, mu, sigma: mu + sigma * rng.standard_normal(mu.shape),
    ),
    "student": FamilyEntry(SciPy("t", lambda mu, sigma, nu: (nu, mu, sigma)), {"identity": student}),
    "lognormal": FamilyEntry(
        SciPy("lognorm", lambda mu, sigma: (sigma, 0, np.exp(mu)), log_tails=True),
        density=lambda y, mu, sigma: normal(np.log(y), mu, sigma) - np.log(y),
    ),
    "bernoulli": FamilyEntry(
        SciPy("bernoulli", lambda mu: (mu,)),
        _BY_CHANCE | {"logit": lambda y, eta: log_expit((2 * y - 1) * eta)},
    ),
    "binomial": FamilyEntry(
        SciPy("binom", lambda mu, trials: (trials.astype(np.int64), mu)),
        _BY_CHANCE | {"logit": _binomial_logit},
    ),
    "poisson": FamilyEntry(
        SciPy("poisson", lambda mu: (mu,)),
        {"log": lambda y, eta: y * eta - np.exp(eta) - special.gammaln(y + 1)},
        _draw_count,
    ),
    "negbinomial": FamilyEntry(
        SciPy("nbinom", lambda mu, shape: (shape, shape / (shape + mu))),
        {"log": _negbinomial_log},
        lambda rng, mu, shape: _draw_count(rng, mu * (rng.standard_gamma(shape, mu.shape) / shape)),
    ),
    "gamma": FamilyEntry(SciPy("gamma", lambda mu, shape: (shape, 0, mu / shape)), density=_gamma),
    "exponential": FamilyEntry(
        SciPy("expon", lambda mu: (0, mu), log_tails=True), density=lambda y, mu: -np.log(mu) - y / mu
    ),
    "weibull": FamilyEntry(
        SciPy("weibull_min", lambda mu, shape: (shape, 0, _weibull_scale(mu, shape)), log_tails=True),
        density=_weibull,
    ),
    "inverse.gaussian": FamilyEntry(
        SciPy("invgauss", lambda mu, shape: (mu / shape, 0, shape), log_tails=True), density=_inverse_gaussian
    ),
    "exgaussian": FamilyEntry(SciPy("exponnorm", lambda mu, sigma, beta: (beta / sigma, mu - beta, sigma))),
    "beta": FamilyEntry(SciPy("beta", lambda mu, phi: (mu * phi, (1 - mu) * phi)), density=_beta),
    "beta_binomial": FamilyEntry(
        SciPy("betabinom", lambda mu, phi, trials: (trials.astype(np.int64), mu * phi, (1 - mu) * phi)),
        density=_beta_binomial,
        summed=True,
    ),
}
