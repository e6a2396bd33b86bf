"""Stan's own entry for each prior. What has no entry is refused."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, inf, sqrt


def _as_given(location: float, scale: float) -> tuple[float, float]:
    return location, scale


@dataclass(frozen=True)
class Density:
    text: str  # the log density of x up to a constant, with the prior's arguments in braces
    spread: Callable[..., tuple[float, float]] = _as_given  # a rough centre and width, for the tuning


# A constant is data, and has no density. Bounds, a uniform prior's among them, are the variable's.
# Every program has all of these, and plain arithmetic compiles faster than Stan's own densities.
PRIORS = {
    "normal": Density("normal_lupdf(x | {location}, {scale})"),
    "student_t": Density("student_t_lupdf(x | {df}, {location}, {scale})", lambda _, *rest: _as_given(*rest)),
    "cauchy": Density("cauchy_lupdf(x | {location}, {scale})"),
    "exponential": Density("exponential_lupdf(x | {rate})", lambda rate: (1 / rate, 1 / rate)),
    "gamma": Density("gamma_lupdf(x | {shape}, {rate})", lambda a, rate: (a / rate, sqrt(a) / rate)),
    "inv_gamma": Density("inv_gamma_lupdf(x | {shape}, {scale})", lambda a, b: (b / a, b / a**1.5)),
    "lognormal": Density(
        "normal_lupdf(log(x) | {location}, {scale}) - log(x)", lambda m, s: (exp(m), s * exp(m + min(s, 5)))
    ),
    "double_exponential": Density("-abs(x - {location}) / {scale}"),
    "logistic": Density("2 * log_inv_logit((x - {location}) / {scale}) - x / {scale}"),
    "beta": Density(
        "({alpha} - 1) * log(x) + ({beta} - 1) * log1m(x)", lambda a, b: (a / (a + b), 0.5 / sqrt(1 + a + b))
    ),
    "uniform": Density("0", lambda low, high: ((low + high) / 2, (high - low) / 2)),
    "flat": Density("0", lambda: (0, inf)),
}
CORRELATION_PRIORS = {"lkj": "lkj_corr_cholesky_lupdf({L} | {0})"}
