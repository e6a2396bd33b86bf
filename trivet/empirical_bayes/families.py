"""The first two derivatives of each row's log-likelihood in its linear predictor."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from trivet.distributions import Columns, residual_scale
from trivet.engine import Array
from trivet.model import Model


@dataclass(frozen=True)
class Slopes:
    """A curvature is a single number where every row has the same one."""

    score: Array
    curvature: Array  # minus the second derivative, which a heavy tail can make negative
    bound: Array  # a positive stand-in, for steps where the curvature is of no use
    information: Array  # what Laplace's approximation uses


def slopes(model: Model, eta: Array, xi: Columns) -> Slopes:
    y = model.y
    match model.family:
        case "student":
            return student_slopes(eta - y, xi["nu"], residual_scale(model, xi))
        case "gaussian":
            curvature = 1 / np.square(residual_scale(model, xi))
            score = (y - eta) * curvature
        case "bernoulli" | "binomial":
            success, failure = expit(eta), expit(-eta)
            score, curvature = y * failure - (trials(model) - y) * success, trials(model) * success * failure
        case "poisson":
            curvature = np.exp(eta)
            score = y - curvature
        case _:
            odds = eta - np.log(xi["shape"])
            score = y * expit(-odds) - xi["shape"] * expit(odds)
            curvature = (y + xi["shape"]) * expit(odds) * expit(-odds)
    return Slopes(score, curvature, curvature, curvature)


def student_slopes(error: Array, df: Array, scale: Array) -> Slopes:
    """The observed curvature can vanish, which would put false peaks in Laplace's approximation.

    So that uses Fisher's information.
    """
    squared = np.square(error / scale) / df
    bound = (1 + 1 / df) / (1 + squared) / np.square(scale)
    information = (df + 1) / (df + 3) / np.square(scale)
    return Slopes(-error * bound, bound * (1 - squared) / (1 + squared), bound, information)


def trials(model: Model) -> Array:
    return np.ones(len(model.y)) if model.trials is None else model.trials


def saturated_predictor(model: Model) -> Array:
    """A finite predictor that nearly reproduces each response, from which Newton's method starts."""
    if model.family in ("bernoulli", "binomial"):
        return logit((model.y + 0.5) / (trials(model) + 1))
    return np.log(model.y + 0.3) if model.family in ("poisson", "negbinomial") else model.y
