"""The axes of the grid: the model's scales, and the SDs of the normals that other priors are mixtures of."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np
from scipy.special import expit, logit

from trivet.engine import Array
from trivet.model import Prior, Support


def _student(t: Array, df: float, location: float, scale: float) -> Array:
    return -(df + 1) / 2 * np.log1p(((t - location) / scale) ** 2 / df)


# For each prior, its log density up to a constant, and the places around which it could put a mode.
DENSITIES: dict[str, tuple[Callable[..., Array], Callable[..., list[float]]]] = {
    "flat": (np.zeros_like, list),
    "uniform": (lambda t, a, b: np.zeros_like(t), lambda a, b: []),
    "normal": (lambda t, m, s: -0.5 * ((t - m) / s) ** 2, lambda m, s: [m, s]),
    "student_t": (_student, lambda df, m, s: [m, s]),
    "cauchy": (lambda t, m, s: _student(t, 1, m, s), lambda m, s: [m, s]),
    "logistic": (lambda t, m, s: -2 * np.logaddexp((t - m) / s / 2, (m - t) / s / 2), lambda m, s: [m, s]),
    "double_exponential": (lambda t, m, s: -abs(t - m) / s, lambda m, s: [m, s]),
    "lognormal": (lambda t, m, s: -0.5 * ((np.log(t) - m) / s) ** 2 - np.log(t), lambda m, s: [np.exp(m)]),
    "exponential": (lambda t, rate: -rate * t, lambda rate: [1 / rate]),
    "gamma": (lambda t, a, rate: (a - 1) * np.log(t) - rate * t, lambda a, rate: [a / rate]),
    "inv_gamma": (lambda t, a, s: -(a + 1) * np.log(t) - s / t, lambda a, s: [s / a]),
    "beta": (lambda t, a, b: (a - 1) * np.log(t) + (b - 1) * np.log1p(-t), lambda a, b: [a / (a + b)]),
}


@dataclass(frozen=True)
class Scale:
    """Its axis is the log of its distance from its lower bound or, between two bounds, a logit.

    So a bound is infinitely far away, and the integrand stays smooth.
    """

    name: str
    prior: Prior
    support: Support

    def value(self, axis: Array) -> Array:
        lower, upper = self.support.lower, self.support.upper
        return lower + (np.exp(axis) if upper == inf else (upper - lower) * expit(axis))

    def log_density(self, axis: Array) -> Array:
        """The prior's, on the axis."""
        x, power = self.value(axis), self.prior.power
        stated = DENSITIES[self.prior.kind][0](x**power if power else np.log(x), *self.prior.args)
        stretch = axis if self.support.upper == inf else axis - 2 * np.logaddexp(0, axis)
        return stated + (power - 1) * np.log(x) + stretch

    @np.errstate(all="ignore")
    def landmarks(self, by_the_data: float) -> list[float]:
        """The places on the axis around which the data, the prior or a bound could put a mode."""
        lower, upper, power = self.support.lower, self.support.upper, self.prior.power
        stated = np.array(DENSITIES[self.prior.kind][1](*self.prior.args))
        marks = np.r_[by_the_data, stated[stated > 0] ** (1 / power) if power else np.exp(stated[:1])]
        marks = marks[(lower < marks) & (marks < upper)] - lower
        if upper < inf:
            return [0.0, *logit(marks / (upper - lower))]
        return list(np.log([*marks, *[lower] * (lower > 0)]))


def _logistic_mixing(log_sd: Array, _: float) -> Array:
    """Half the SD has Kolmogorov's distribution. Each of its two series is used where it is quick."""
    square, k = np.exp(2 * log_sd) / 4, np.arange(1, 6)[:, None]
    alternating = ((-1) ** (k - 1) * k**2 * np.exp(-2 * (k**2 - 1) * square)).sum(axis=0)
    powers = ((2 * k - 1) * np.pi) ** 2 / 8 / square
    theta = ((2 * powers - 1) * np.exp(powers[0] - powers)).sum(axis=0)
    large, small = np.log(8 * square * alternating) - 2 * square, np.log(theta * (2 * np.pi / square) ** 0.5)
    return np.where(square > 1, large, small - powers[0])


def _student_mixing(log_sd: Array, df: float) -> Array:
    return -df * (log_sd + 0.5 * np.exp(-2 * log_sd))  # 1/SD² is gamma(df/2, df/2)


# For each prior that is a mixture of normals, the log density of the log of their SD, given its df.
MIXTURES: dict[str, Callable[[Array, float], Array]] = {
    "student_t": _student_mixing,
    "cauchy": _student_mixing,
    "double_exponential": lambda log_sd, _: 2 * log_sd - 0.5 * np.exp(2 * log_sd),  # SD² is exponential(1/2)
    "logistic": _logistic_mixing,
}
