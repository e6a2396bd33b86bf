"""Stan's own entry for each link. What has no entry is refused."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from trivet.engine import Array


@dataclass(frozen=True)
class Link:
    """Stan's expressions for the parameter, with its linear predictor as {0}."""

    inverse: str
    # The inverse and the link in NumPy. They need be only roughly right, for the tuning.
    mean: Callable[[Array], Array]
    predictor: Callable[[Array], Array]
    # Its logarithm, 1 less it, and the logarithm of that, where the plain ways would lose precision.
    log: str = ""
    rest: str = ""
    log1m: str = ""
    has_units: bool = False  # whether the predictor's size follows the response's

    def forms(self, eta: str) -> dict[str, str]:
        """By the prefix under which a density's text asks for each."""
        value = self.inverse.format(eta)
        rest = self.rest.format(eta)
        return {
            "": value,
            "log_": self.log.format(eta) or f"log({value})",
            "rest_": rest or f"(1 - {value})",
            "log1m_": self.log1m.format(eta) or (f"log({rest})" if rest else f"log1m({value})"),
        }


def _softplus(eta: Array) -> Array:
    return np.logaddexp(0, eta)


def _unsoftplus(mu: Array) -> Array:
    return mu + np.log(-np.expm1(-mu))


_CUBIC = "0.07056 * {0}^3 + 1.5976 * {0}"

LINKS = {
    "identity": Link("{0}", np.positive, np.positive, has_units=True),
    "log": Link("exp({0})", np.exp, np.log, "{0}", "(-expm1({0}))"),
    "inverse": Link("inv({0})", np.reciprocal, np.reciprocal, has_units=True),
    "1/mu^2": Link("inv_sqrt({0})", lambda eta: eta**-0.5, lambda mu: mu**-2.0, has_units=True),
    "sqrt": Link("square({0})", np.square, np.sqrt, has_units=True),
    "softplus": Link("log1p_exp({0})", _softplus, _unsoftplus),
    "squareplus": Link(
        "exp(asinh({0} / 2))", lambda eta: np.exp(np.arcsinh(eta / 2)), lambda mu: mu - 1 / mu
    ),
    "logm1": Link("(1 + exp({0}))", lambda eta: 1 + np.exp(eta), lambda mu: np.log(mu - 1)),
    "logit": Link(
        "inv_logit({0})", expit, logit, "log_inv_logit({0})", "inv_logit(-{0})", "log1m_inv_logit({0})"
    ),
    "probit": Link("Phi({0})", ndtr, ndtri, "log_Phi({0})", "Phi(-{0})", "log_Phi(-{0})"),
    "probit_approx": Link(
        "Phi_approx({0})",
        ndtr,
        ndtri,
        f"log_inv_logit({_CUBIC})",
        "Phi_approx(-{0})",
        f"log1m_inv_logit({_CUBIC})",
    ),
    "cloglog": Link(
        "(-expm1(-exp({0})))",
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda mu: np.log(-np.log1p(-mu)),
        "log1m_exp(-exp({0}))",
        "exp(-exp({0}))",
        "(-exp({0}))",
    ),
    "cauchit": Link(
        "(0.5 + atan({0}) / pi())",
        lambda eta: 0.5 + np.arctan(eta) / np.pi,
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        rest="(0.5 - atan({0}) / pi())",
    ),
    "softit": Link(
        "inv(1 + inv(log1p_exp({0})))",
        lambda eta: 1 / (1 + 1 / _softplus(eta)),
        lambda mu: _unsoftplus(mu / (1 - mu)),
        rest="inv(1 + log1p_exp({0}))",
    ),
}
