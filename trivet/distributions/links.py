"""The harness's entry for each link."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from trivet.engine import Array
from trivet.errors import entry


def log_one_minus_exp(x: Array) -> Array:
    """For x up to 0, with full precision at both ends."""
    return np.where(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def log_expit(x: Array) -> Array:
    """SciPy's takes one value at a time, and is several times slower."""
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def _symmetric(log_chance: Callable[[Array], Array]) -> Callable[[Array], tuple[Array, Array]]:
    return lambda eta: (log_chance(eta), log_chance(-eta))


def _softit(eta: Array) -> tuple[Array, Array]:
    odds = np.logaddexp(0, eta)
    return -np.log1p(1 / odds), -np.log1p(odds)


# For the links of a probability p: log p and log(1 - p).
LOG_CHANCES: Mapping[str, Callable[[Array], tuple[Array, Array]]] = {
    "logit": _symmetric(log_expit),
    "probit": _symmetric(special.log_ndtr),
    "probit_approx": _symmetric(lambda eta: log_expit(0.07056 * eta**3 + 1.5976 * eta)),
    "cauchit": _symmetric(lambda eta: np.log(np.arctan2(1, -eta) / np.pi)),
    "cloglog": lambda eta: (log_one_minus_exp(-np.exp(eta)), -np.exp(eta)),
    "softit": _softit,
}


def _chance(link: str) -> Callable[[Array], Array]:
    return lambda eta: np.exp(LOG_CHANCES[link](eta)[0])


INVERSE_LINKS: Mapping[str, Callable[[Array], Array]] = {
    **{link: _chance(link) for link in LOG_CHANCES},
    "logit": special.expit,
    "identity": lambda eta: eta,
    "log": np.exp,
    "logm1": lambda eta: 1 + np.exp(eta),
    "inverse": lambda eta: 1 / eta,
    "1/mu^2": lambda eta: 1 / np.sqrt(eta),
    "sqrt": np.square,
    "softplus": lambda eta: np.logaddexp(0, eta),
    "squareplus": lambda eta: np.exp(np.arcsinh(eta / 2)),
}


@np.errstate(all="ignore")
def inverse_link(link: str, eta: Array) -> Array:
    return entry(INVERSE_LINKS, link, "link", "The harness")(eta)
