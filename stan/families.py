"""Stan's own entry for each family, link and prior. What has no entry is refused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from trivet.engine import Array


@dataclass(frozen=True)
class Likelihood:
    """A family's log likelihood in Stan, with each of its parameters in braces."""

    plain: str
    # Faster forms, by the link of mu. Its linear predictor is {mu} + {X} * b, and the rest are numbers.
    glm: Mapping[str, str] = field(default_factory=dict)
    # The same, for rows that have `weights`. A family has one only if folding its rows is exact.
    folded: Mapping[str, str] = field(default_factory=dict)
    # One trial's variance, from mu and the other parameters, where no sigma gives it. For the tuning.
    variance: Callable[[Array, Mapping[str, float]], Array] | None = None


FAMILIES = {
    "gaussian": Likelihood(
        "normal_lupdf(Y | {mu}, {sigma})",
        {"identity": "normal_id_glm_lupdf(Y | {X}, {mu}, b, {sigma})"},
        {
            "identity": "-dot_product(weights, square(Y - {mu} - {X} * b)) / (2 * square({sigma}))\n"
            "          - sum(weights) * log({sigma})"
        },
    ),
    "student": Likelihood("student_t_lupdf(Y | {nu}, {mu}, {sigma})"),
    "lognormal": Likelihood("lognormal_lupdf(Y | {mu}, {sigma})"),
    "bernoulli": Likelihood(
        "bernoulli_lupmf(Y | {mu})",
        {"logit": "bernoulli_logit_glm_lupmf(Y | {X}, {mu}, b)"},
        variance=lambda mu, _: mu * (1 - mu),
    ),
    "binomial": Likelihood(
        "binomial_lupmf(Y | trials, {mu})",
        {"logit": "binomial_logit_lupmf(Y | trials, {mu} + {X} * b)"},
        variance=lambda mu, _: mu * (1 - mu),
    ),
    "poisson": Likelihood(
        "poisson_lupmf(Y | {mu})",
        {"log": "poisson_log_glm_lupmf(Y | {X}, {mu}, b)"},
        variance=lambda mu, _: mu,
    ),
    "negbinomial": Likelihood(
        "neg_binomial_2_lupmf(Y | {mu}, {shape})",
        {
            "log": "{shape} < 1e4  // past which the first form loses precision\n"
            "  ? neg_binomial_2_log_glm_lpmf(Y | {X}, {mu}, b, {shape})\n"
            "  : neg_binomial_2_log_lpmf(Y | {mu} + {X} * b, {shape})"
        },
        variance=lambda mu, others: mu + mu**2 / others["shape"],
    ),
}


@dataclass(frozen=True)
class Link:
    inverse: str  # the Stan function that turns the linear predictor into the parameter, if one is needed
    # The response and its trials, roughly on the linear predictor's scale. Only the tuning uses it.
    rough: Callable[[Array, Array], Array]
    mean: Callable[[Array], Array]  # the inverse in NumPy, also for the tuning


def _rough_logit(y: Array, trials: Array) -> Array:
    """The tangent at the overall rate, since one row's own logit may be infinite."""
    rate = (y.sum() + 0.5) / (trials.sum() + 1)
    return np.log(rate / (1 - rate)) + (y - rate * trials) / (rate * (1 - rate) * np.maximum(trials, 1))


LINKS = {
    "identity": Link("", lambda y, _: y, lambda eta: eta),
    "log": Link("exp", lambda y, _: np.log(np.maximum(y, y[y > 0].min(initial=1) / 2)), np.exp),
    "logit": Link("inv_logit", _rough_logit, lambda eta: expit(np.clip(eta, -20, 20))),
}

# The log density of x, with the prior's arguments in braces. A constant is data, and has no density.
PRIORS = {
    "normal": "normal_lupdf(x | {location}, {scale})",
    "student_t": "student_t_lupdf(x | {df}, {location}, {scale})",
    "cauchy": "cauchy_lupdf(x | {location}, {scale})",
    "exponential": "exponential_lupdf(x | {rate})",
    "gamma": "gamma_lupdf(x | {shape}, {rate})",
    "inv_gamma": "inv_gamma_lupdf(x | {shape}, {scale})",
    "flat": "0",
}
CORRELATION_PRIORS = {"lkj": "lkj_corr_cholesky_lupdf({L} | {0})"}
