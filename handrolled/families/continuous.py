"""The families of continuous responses."""

import math

from ..jit import inline
from ..vectors import exp, log, log1mexp, log1p
from .links import Value
from .record import Family, Row
from .special import (
    Tails,
    beta_tails,
    gamma_tails,
    log_add_exp,
    log_gamma,
    log_normal_cdf,
    log_rising,
    log_scaled_normal_cdf,
    softplus,
)

_NORMAL_DF = 1e9  # past this, a t's tails would lose more to rounding than they differ from a normal's


@inline
def _log_scale(row: Row, sigma: Value) -> float:
    return log(row.known + sigma.value**2) / 2


@inline
def _standardised(row: Row, mu: Value, sigma: Value) -> float:
    return (row.y - mu.value) * (1 / math.sqrt(row.known + sigma.value**2))


@inline
def _normal_tails(z: float) -> Tails:
    return log_normal_cdf(z), log_normal_cdf(-z)


@inline
def gaussian_core(row: Row, mu: Value, sigma: Value) -> float:
    """A core is the part of a log density that has mu in it."""
    return (row.y - mu.value) ** 2 * (-0.5 / (row.known + sigma.value**2))


@inline
def _gaussian(row: Row, mu: Value, sigma: Value) -> float:
    return gaussian_core(row, mu, sigma) - (_log_scale(row, sigma) if row.known else sigma.log)


@inline
def _gaussian_tails(row: Row, mu: Value, sigma: Value) -> Tails:
    return _normal_tails(_standardised(row, mu, sigma))


@inline
def student_core(row: Row, mu: Value, sigma: Value, nu: Value) -> float:
    return -(nu.value + 1) / 2 * log1p(gaussian_core(row, mu, sigma) * (-2 / nu.value))


@inline
def student_height(nu: float) -> float:
    return log_rising(nu / 2, 0.5) - log(nu / 2) / 2


@inline
def _student(row: Row, mu: Value, sigma: Value, nu: Value) -> float:
    log_scale = _log_scale(row, sigma) if row.known else sigma.log
    return student_core(row, mu, sigma, nu) + student_height(nu.value) - log_scale


@inline
def _student_tails(row: Row, mu: Value, sigma: Value, nu: Value) -> Tails:
    """P(|T| > t) is the distribution function of Beta(ν / 2, ½) at ν / (ν + t²)."""
    t, df = _standardised(row, mu, sigma), min(nu.value, _NORMAL_DF)
    log_odds = log(max(t * t, 1e-200) / df)
    beyond = beta_tails(df / 2, 0.5, -softplus(log_odds), -softplus(-log_odds))[0] - math.log(2)
    return (beyond, log1mexp(beyond)) if t < 0 else (log1mexp(beyond), beyond)


@inline
def _logged(row: Row) -> Row:
    return Row(row.log_y, math.nan, math.nan, 0.0)


@inline
def _lognormal(row: Row, mu: Value, sigma: Value) -> float:
    return _gaussian(_logged(row), mu, sigma)


@inline
def _lognormal_tails(row: Row, mu: Value, sigma: Value) -> Tails:
    return _gaussian_tails(_logged(row), mu, sigma)


@inline
def _exponential(row: Row, mu: Value) -> float:
    return -mu.log - row.y / mu.value


@inline
def _exponential_tails(row: Row, mu: Value) -> Tails:
    return log1mexp(-row.y / mu.value), -row.y / mu.value


@inline
def _gamma(row: Row, mu: Value, shape: Value) -> float:
    return shape.value * (shape.log + row.log_y - mu.log - row.y / mu.value) - log_gamma(shape.value)


@inline
def _gamma_tails(row: Row, mu: Value, shape: Value) -> Tails:
    return gamma_tails(shape.value, shape.value * row.y / mu.value)


@inline
def _weibull_log_hazard(row: Row, mu: Value, shape: Value) -> float:
    """The log of the cumulative hazard, (y / scale)^shape."""
    return shape.value * (row.log_y - mu.log + log_gamma(1 + 1 / shape.value))


@inline
def _weibull(row: Row, mu: Value, shape: Value) -> float:
    log_hazard = _weibull_log_hazard(row, mu, shape)
    return shape.log + log_hazard - exp(log_hazard)


@inline
def _weibull_tails(row: Row, mu: Value, shape: Value) -> Tails:
    log_hazard = _weibull_log_hazard(row, mu, shape)
    hazard = exp(log_hazard)
    return log_hazard if log_hazard < -40 else log1mexp(-hazard), -hazard


@inline
def _inverse_gaussian(row: Row, mu: Value, shape: Value) -> float:
    return (shape.log - shape.value * (row.y / mu.value - 1) ** 2 / row.y) / 2


@inline
def _inverse_gaussian_tails(row: Row, mu: Value, shape: Value) -> Tails:
    """F = Φ(a) + exp(2 shape / mu) Φ(-b), where (b² - a²) / 2 is that exponent."""
    root = math.sqrt(shape.value / row.y)
    a, b = root * (row.y / mu.value - 1), root * (row.y / mu.value + 1)
    second, (below, above) = log_scaled_normal_cdf(-b) - a * a / 2, _normal_tails(a)
    return log_add_exp(below, second), above + log1mexp(second - above)


@inline
def _exgaussian_standardised(row: Row, mu: Value, sigma: Value, beta: Value) -> float:
    return (row.y - mu.value + beta.value) * (1 / sigma.value)


@inline
def _exgaussian(row: Row, mu: Value, sigma: Value, beta: Value) -> float:
    """exp(r² / 2 - z r) Φ(z - r) / beta, for r = sigma / beta. A large r's square cancels unseen."""
    z, r = _exgaussian_standardised(row, mu, sigma, beta), sigma.value / beta.value
    return log_scaled_normal_cdf(z - r) + (-z * z / 2 if z - r < 0 else r * (r / 2 - z)) - beta.log


@inline
def _exgaussian_tails(row: Row, mu: Value, sigma: Value, beta: Value) -> Tails:
    """F = Φ(z) - beta f."""
    below, above = _normal_tails(_exgaussian_standardised(row, mu, sigma, beta))
    delayed = _exgaussian(row, mu, sigma, beta) + beta.log
    return below + log1mexp(delayed - below), log_add_exp(above, delayed)


@inline
def _beta(row: Row, mu: Value, phi: Value) -> float:
    a, b = mu.value * phi.value, mu.rest * phi.value
    return a * row.log_y + b * row.log_rest + log_gamma(phi.value) - log_gamma(a) - log_gamma(b)


@inline
def _beta_tails(row: Row, mu: Value, phi: Value) -> Tails:
    return beta_tails(mu.value * phi.value, mu.rest * phi.value, row.log_y, row.log_rest)


CONTINUOUS = {
    "gaussian": Family(_gaussian, _gaussian_tails, ("sigma", 2)),
    "student": Family(_student, _student_tails, ("sigma", 2)),
    "lognormal": Family(_lognormal, _lognormal_tails, ("sigma", 2)),
    "exponential": Family(_exponential, _exponential_tails),
    "gamma": Family(_gamma, _gamma_tails, ("shape", -1)),
    "weibull": Family(_weibull, _weibull_tails, ("shape", -2)),
    "inverse.gaussian": Family(_inverse_gaussian, _inverse_gaussian_tails, ("shape", -1)),
    "exgaussian": Family(_exgaussian, _exgaussian_tails),
    "beta": Family(_beta, _beta_tails, ("phi", -1)),
}
