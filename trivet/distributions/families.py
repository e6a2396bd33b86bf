"""The harness's entry for each link and family.

SciPy's form is all that a family needs. The quick forms are several times as fast on the arrays that a
check or a calibration evaluates, and keep their precision where a link saturates.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import special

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


def normal(x: Array, location: Array, sigma: Array) -> Array:
    return -0.5 * np.square((x - location) / sigma) - (np.log(sigma) + LOG_ROOT_TWO_PI)


def student(x: Array, location: Array, sigma: Array, nu: Array) -> Array:
    constant = special.betaln(nu / 2, 0.5) + 0.5 * np.log(nu) + np.log(sigma)
    return -(nu + 1) / 2 * np.log1p(np.square((x - location) / sigma) / nu) - constant


def _binomial_logit(y: Array, eta: Array, trials: Array) -> Array:
    ways = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
    return ways + y * eta - trials * np.logaddexp(0, eta)


def _negbinomial_log(y: Array, eta: Array, shape: Array) -> Array:
    ways, odds = -np.log(y + shape) - special.betaln(y + 1, shape), eta - np.log(shape)
    return ways + y * special.log_expit(odds) + shape * special.log_expit(-odds)


def _draw_count(rng: np.random.Generator, mu: Array) -> Array:
    held = mu < _LARGEST_RATE
    return np.where(held, rng.poisson(np.where(held, mu, 0)), np.inf)


INVERSE_LINKS: Mapping[str, Callable[[Array], Array]] = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
}

FAMILIES = {
    "gaussian": FamilyEntry(
        SciPy("norm", lambda mu, sigma: (mu, sigma)),
        {"identity": normal},
        lambda rng, mu, sigma: mu + sigma * rng.standard_normal(mu.shape),
    ),
    "student": FamilyEntry(SciPy("t", lambda mu, sigma, nu: (nu, mu, sigma)), {"identity": student}),
    "lognormal": FamilyEntry(SciPy("lognorm", lambda mu, sigma: (sigma, 0, np.exp(mu)))),
    "bernoulli": FamilyEntry(
        SciPy("bernoulli", lambda mu: (mu,)), {"logit": lambda y, eta: special.log_expit((2 * y - 1) * eta)}
    ),
    "binomial": FamilyEntry(
        SciPy("binom", lambda mu, trials: (trials.astype(np.int64), mu)), {"logit": _binomial_logit}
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
}
