"""The models that the ladder covers, with the derivatives of each row's log-likelihood in its predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtri

from trivet.distributions import Columns, residual_scale
from trivet.engine import Array
from trivet.errors import UnsupportedModelError, entry
from trivet.model import Feature, Model

_COVERED = (
    Feature.OTHER_LINK,
    Feature.WEIGHTS,
    Feature.KNOWN_COVARIANCE,
    Feature.TRANSFORMED_PRIOR,
    Feature.SIGMA_SCALED,
)


@dataclass(frozen=True)
class Slopes:
    """A curvature is a single number where every row has the same one."""

    score: Array
    curvature: Array  # minus the second derivative, which a heavy tail can make negative
    bound: Array  # a positive stand-in, for steps where the curvature is of no use
    information: Array  # what Laplace's approximation uses


def require_covered(model: Model) -> None:
    _entry(model)
    model.require_features(_COVERED, "The ladder")
    if model.weights is not None and not model.weights.all():
        raise UnsupportedModelError("The ladder doesn't cover weights of 0. Leave those rows out.")
    for prior in model.coefficient_priors:
        if prior.kind not in ("flat", "normal", "student_t", "cauchy"):
            raise UnsupportedModelError(f"The ladder doesn't cover the prior {prior.kind} on a coefficient.")


def slopes(model: Model, eta: Array, xi: Columns) -> Slopes:
    found = _entry(model).slopes(model, eta, xi)
    return (
        found if model.weights is None else Slopes(*(model.weights * part for part in vars(found).values()))
    )


def saturated_predictor(model: Model) -> Array:
    """A finite predictor that nearly reproduces each response, from which Newton's method starts."""
    return _entry(model).saturated(model)


def student_slopes(error: Array, df: Array, scale: Array) -> Slopes:
    """The observed curvature can vanish, which would put false peaks in Laplace's approximation.

    So that uses Fisher's information.
    """
    squared = np.square(error / scale) / df
    bound = (1 + 1 / df) / (1 + squared) / np.square(scale)
    information = (df + 1) / (df + 3) / np.square(scale)
    return Slopes(-error * bound, bound * (1 - squared) / (1 + squared), bound, information)


def _concave(score: Array, curvature: Array) -> Slopes:
    return Slopes(score, curvature, curvature, curvature)


def _gaussian(model: Model, eta: Array, xi: Columns) -> Slopes:
    curvature = 1 / np.square(residual_scale(model, xi))
    return _concave((saturated_predictor(model) - eta) * curvature, curvature)


def _student(model: Model, eta: Array, xi: Columns) -> Slopes:
    return student_slopes(eta - model.y, xi["nu"], residual_scale(model, xi))


def _binomial(model: Model, eta: Array, xi: Columns) -> Slopes:
    success, failure, trials = expit(eta), expit(-eta), model.greatest_response
    return _concave(model.y * failure - (trials - model.y) * success, trials * success * failure)


def _probit(model: Model, eta: Array, xi: Columns) -> Slopes:
    up, down = (np.exp(-0.5 * eta**2 - log_ndtr(side)) / np.sqrt(2 * np.pi) for side in (eta, -eta))
    y, failures = model.y, model.greatest_response - model.y
    return _concave(y * up - failures * down, y * up * (up + eta) + failures * down * (down - eta))


def _cloglog(model: Model, eta: Array, xi: Columns) -> Slopes:
    hazard = np.exp(eta.clip(-700, 700))
    up, failures = hazard * np.exp(-hazard) / -np.expm1(-hazard), model.greatest_response - model.y
    return _concave(
        model.y * up - failures * hazard, model.y * up * np.maximum(up + hazard - 1, 0) + failures * hazard
    )


def _gamma(model: Model, eta: Array, xi: Columns) -> Slopes:
    ratio, shape = model.y * np.exp(-eta), xi["shape"] if "shape" in model.auxiliary else 1.0
    return _concave(shape * (ratio - 1), shape * ratio)


def _poisson(model: Model, eta: Array, xi: Columns) -> Slopes:
    return _concave(model.y - (mean := np.exp(eta)), mean)


def _negbinomial(model: Model, eta: Array, xi: Columns) -> Slopes:
    y, shape, odds = model.y, xi["shape"], eta - np.log(xi["shape"])
    return _concave(y * expit(-odds) - shape * expit(odds), (y + shape) * expit(odds) * expit(-odds))


@dataclass(frozen=True)
class _Entry:
    slopes: Callable[[Model, Array, Columns], Slopes]
    saturated: Callable[[Model], Array]


def _share(model: Model) -> Array:
    return (model.y + 0.5) / (model.greatest_response + 1)


_CHANCES = {
    "logit": _Entry(_binomial, lambda model: logit(_share(model))),
    "probit": _Entry(_probit, lambda model: ndtri(_share(model))),
    "cloglog": _Entry(_cloglog, lambda model: np.log(-np.log1p(-_share(model)))),
}
_SIZES = {"log": _Entry(_gamma, lambda model: np.log(model.y))}
_BY_FAMILY_AND_LINK = {
    "gaussian": {"identity": _Entry(_gaussian, lambda model: model.y)},
    "student": {"identity": _Entry(_student, lambda model: model.y)},
    "lognormal": {"identity": _Entry(_gaussian, lambda model: np.log(model.y))},
    "gamma": _SIZES,
    "exponential": _SIZES,
    "bernoulli": _CHANCES,
    "binomial": _CHANCES,
    "poisson": {"log": _Entry(_poisson, lambda model: np.log(model.y + 0.3))},
    "negbinomial": {"log": _Entry(_negbinomial, lambda model: np.log(model.y + 0.3))},
}


def _entry(model: Model) -> _Entry:
    links = entry(_BY_FAMILY_AND_LINK, model.family, "family", "The ladder")
    return entry(links, model.link, "link", "The ladder")
