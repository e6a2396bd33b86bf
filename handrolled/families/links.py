"""The links. Each inverse gives a parameter in all the forms that a density might want.

A family reads only some of them, and the compiler drops the work behind the others.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

from ..jit import inline
from ..vectors import exp, expm1, log, log1mexp, log1p, log_in_parts
from .special import log_normal_cdf, softplus


class Value(NamedTuple):
    value: float
    log: float
    rest: float  # 1 - value
    log_rest: float


class Link(NamedTuple):
    inverse: Callable[[float], Value]
    roughly: Callable[[float], float]  # the link itself, in Python. It only gives starting points


@inline
def plain(x: float) -> Value:
    return Value(x, log(x), 1 - x, log_in_parts(1 - x, -x))


@inline
def _log(eta: float) -> Value:
    return Value(exp(eta), eta, -expm1(eta), log1mexp(eta))


@inline
def _inverse(eta: float) -> Value:
    return plain(1 / eta)


@inline
def _inverse_square(eta: float) -> Value:
    return plain(1 / math.sqrt(eta))


@inline
def _sqrt(eta: float) -> Value:
    return plain(eta * eta)


@inline
def _softplus(eta: float) -> Value:
    return plain(softplus(eta))


@inline
def _squareplus(eta: float) -> Value:
    larger = (abs(eta) + math.sqrt(eta * eta + 4)) / 2
    return plain(larger if eta > 0 else 1 / larger)


@inline
def _logm1(eta: float) -> Value:
    return plain(1 + exp(eta))


@inline
def _logit(eta: float) -> Value:
    odds = exp(-abs(eta))  # of the less likely side
    more, log_more = 1 / (1 + odds), -log1p(odds)
    value, rest = (more, odds * more) if eta > 0 else (odds * more, more)
    return Value(value, log_more + (eta - abs(eta)) / 2, rest, log_more - (eta + abs(eta)) / 2)


@inline
def _probit(eta: float) -> Value:
    log_less = log_normal_cdf(-abs(eta))
    less = exp(log_less)
    more, log_more = 1 - less, log1p(-less)
    return Value(more, log_more, less, log_less) if eta > 0 else Value(less, log_less, more, log_more)


@inline
def _probit_approx(eta: float) -> Value:
    return _logit(eta * (0.07056 * eta * eta + 1.5976))


@inline
def _cloglog(eta: float) -> Value:
    hazard = exp(eta)
    return Value(-expm1(-hazard), eta if eta < -40 else log1mexp(-hazard), exp(-hazard), -hazard)


@inline
def _cauchit(eta: float) -> Value:
    less = math.atan(1 / abs(eta)) / math.pi
    more, log_more, log_less = 1 - less, log1p(-less), log(less)
    return Value(more, log_more, less, log_less) if eta > 0 else Value(less, log_less, more, log_more)


@inline
def _softit(eta: float) -> Value:
    odds = softplus(eta)
    return Value(odds / (1 + odds), log(odds) - log1p(odds), 1 / (1 + odds), -log1p(odds))


def inverse_softplus(x: float) -> float:
    return x + math.log(-math.expm1(-x))


LINKS = {
    "identity": Link(plain, lambda x: x),
    "log": Link(_log, math.log),
    "inverse": Link(_inverse, lambda x: 1 / x),
    "1/mu^2": Link(_inverse_square, lambda x: x**-2),
    "sqrt": Link(_sqrt, math.sqrt),
    "softplus": Link(_softplus, inverse_softplus),
    "squareplus": Link(_squareplus, lambda x: x - 1 / x),
    "logm1": Link(_logm1, lambda x: math.log(x - 1)),
    "logit": Link(_logit, lambda x: math.log(x / (1 - x))),
    "probit": Link(_probit, NormalDist().inv_cdf),
    "probit_approx": Link(_probit_approx, NormalDist().inv_cdf),
    "cloglog": Link(_cloglog, lambda x: math.log(-math.log1p(-x))),
    "cauchit": Link(_cauchit, lambda x: math.tan(math.pi * (x - 0.5))),
    "softit": Link(_softit, lambda x: inverse_softplus(x / (1 - x))),
}
