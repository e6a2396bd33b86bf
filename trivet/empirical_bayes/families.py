"""The models that the ladder covers, with the derivatives of each row's log-likelihood in its predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from trivet.distributions import Columns, residual_scale
from trivet.engine import Array
from trivet.errors import UnsupportedModelError, entry
from trivet.model import Model


@dataclass(frozen=True)
class Slopes:
    """A curvature is a single number where every row has the same one."""

    score: Array
    curvature: Array  # minus the second derivative, which a heavy tail can make negative
    bound: Array  # a positive stand-in, for steps where the curvature is of no use
    information: Array  # what Laplace's approximation uses


def require_covered(model: Model) -> None:
    _entry(model)
    model.require_features((), "The ladder")
    for prior in model.coefficient_priors:
        if prior.kind not in ("flat", "normal", "student_t", "cauchy"):
            raise UnsupportedModelError(f"The ladder doesn't cover the prior {prior.kind} on a coefficient.")


def slopes(model: Model, eta: Array, xi: Columns) -> Slopes:
    return _entry(model).slopes(model, eta, xi)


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
    return _concave((model.y - eta) * curvature, curvature)


def _student(model: Model, eta: Array, xi: Columns) -> Slopes:
    return student_slopes(eta - model.y, xi["nu"], residual_scale(model, xi))


def _binomial(model: Model, eta: Array, xi: Columns) -> Slopes:
    success, failure, trials = expit(eta), expit(-eta), model.greatest_response
    return _concave(model.y * failure - (trials - model.y) * success, trials * success * failure)


def _poisson(model: Model, eta: Array, xi: Columns) -> Slopes:
    return _concave(model.y - (mean := np.exp(eta)), mean)


def _negbinomial(model: Model, eta: Array, xi: Columns) -> Slopes:
    y, shape, odds = model.y, xi["shape"], eta - np.log(xi["shape"])
    return _concave(y * expit(-odds) - shape * expit(odds), (y + shape) * expit(odds) * expit(-odds))


@dataclass(frozen=True)
class _Entry:
    slopes: Callable[[Model, Array, Columns], Slopes]
    saturated: Callable[[Model], Array]


_LOGISTIC = _Entry(_binomial, lambda model: logit((model.y + 0.5) / (model.greatest_response + 1)))
_BY_FAMILY_AND_LINK = {
    "gaussian": {"identity": _Entry(_gaussian, lambda model: model.y)},
    "student": {"identity": _Entry(_student, lambda model: model.y)},
    "bernoulli": {"logit": _LOGISTIC},
    "binomial": {"logit": _LOGISTIC},
    "poisson": {"log": _Entry(_poisson, lambda model: np.log(model.y + 0.3))},
    "negbinomial": {"log": _Entry(_negbinomial, lambda model: np.log(model.y + 0.3))},
}


def _entry(model: Model) -> _Entry:
    links = entry(_BY_FAMILY_AND_LINK, model.family, "family", "The ladder")
    return entry(links, model.link, "link", "The ladder")
