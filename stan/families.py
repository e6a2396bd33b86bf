"""Stan's own entry for each family. What has no entry is refused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import gammaln


@dataclass(frozen=True)
class Likelihood:
    """A family in Stan, with the response {y} and each parameter in braces.

    {log_mu}, {rest_mu} and {log1m_mu} are the precise forms of log(mu), 1 - mu and log(1 - mu).
    """

    density: str
    below: str = ""  # log P(Y <= y)
    above: str = ""  # log P(Y > y)
    # The name and arguments of a SciPy distribution that is close, for the tuning.
    rough: Callable[..., tuple[Any, ...]] | None = None
    vectorised: bool = True  # whether the density can take all rows at once
    # Faster forms, by the link of mu. Its linear predictor is {mu} + {X} * b, and the rest are numbers.
    glm: Mapping[str, str] = field(default_factory=dict)
    # The same, for rows that have `fold_weights`. A family has one only if folding its rows is exact.
    folded: Mapping[str, str] = field(default_factory=dict)
    noisy: bool = False  # whether sigma sets how much a row says of mu
    # Whether its point masses only add to the base family's own chance of 0.
    inflated: bool = False


_Z = "({y} - {mu}) / {sigma}"
_LOG_Z = "(log({y}) - {mu}) / {sigma}"
_HAZARD = "exp({shape} * (log({y}) - {log_mu} + lgamma(1 + inv({shape}))))"
_BETA = "{mu} .* {phi}, {rest_mu} .* {phi}"
_EXGAUSSIAN = "({y} - {mu} + {beta}) / {sigma}"
_EXGAUSSIAN_TAIL = f"exgaussian_tail({_EXGAUSSIAN}, {{sigma}} / {{beta}})"
_WALD = "sqrt({shape} / {y}) * ({y} / {mu} - 1)"
_WALD_TAIL = "2 * {shape} / {mu} + log_Phi(-sqrt({shape} / {y}) * ({y} / {mu} + 1))"

FAMILIES = {
    "gaussian": Likelihood(
        "normal_lpdf({y} | {mu}, {sigma})",
        f"log_Phi({_Z})",
        f"log_Phi(-{_Z})",
        lambda mu, sigma: ("norm", mu, sigma),
        glm={"identity": "normal_id_glm_lupdf(Y | {X}, {mu}, b, {sigma})"},
        folded={
            "identity": "-dot_product(fold_weights, square(Y - {mu} - {X} * b)) / (2 * square({sigma}))\n"
            "          - sum(fold_weights) * log({sigma})"
        },
        noisy=True,
    ),
    "student": Likelihood(
        "student_t_lpdf({y} | {nu}, {mu}, {sigma})",
        f"log_student_below({_Z}, {{nu}})",
        f"log_student_below(-{_Z}, {{nu}})",
        lambda mu, sigma, nu: ("t", nu, mu, sigma),
        noisy=True,
    ),
    "lognormal": Likelihood(
        "lognormal_lpdf({y} | {mu}, {sigma})",
        f"log_Phi({_LOG_Z})",
        f"log_Phi(-{_LOG_Z})",
        lambda mu, sigma: ("lognorm", sigma, 0, np.exp(mu)),
        noisy=True,
    ),
    "bernoulli": Likelihood(
        "({y} ? {log_mu} : {log1m_mu})",
        rough=lambda mu: ("bernoulli", mu),
        vectorised=False,
        glm={"logit": "bernoulli_logit_glm_lupmf(Y | {X}, {mu}, b)"},
    ),
    "binomial": Likelihood(
        "lchoose({trials}, {y}) + {y} * {log_mu} + ({trials} - {y}) * {log1m_mu}",
        "({y} < {trials} ? log_inc_beta({rest_mu}, {mu}, {trials} - {y}, {y} + 1) : 0)",
        "({y} < {trials} ? log_inc_beta({mu}, {rest_mu}, {y} + 1, {trials} - {y}) : negative_infinity())",
        lambda mu, trials: ("binom", trials, mu),
        vectorised=False,
        glm={"logit": "binomial_logit_lupmf(Y | trials, {mu} + {X} * b)"},
    ),
    "poisson": Likelihood(
        "poisson_log_lpmf({y} | {log_mu})",
        "log(gamma_q({y} + 1, {mu}))",
        "log(gamma_p({y} + 1, {mu}))",
        lambda mu: ("poisson", mu),
        glm={"log": "poisson_log_glm_lupmf(Y | {X}, {mu}, b)"},
    ),
    "negbinomial": Likelihood(
        # Past this shape, the density is Poisson's and its gradient is only rounding.
        "neg_binomial_2_log_lpmf({y} | {log_mu}, fmin({shape}, 1e13))",
        "log_inc_beta({shape} / ({shape} + {mu}), {mu} / ({shape} + {mu}), {shape}, {y} + 1)",
        "log_inc_beta({mu} / ({shape} + {mu}), {shape} / ({shape} + {mu}), {y} + 1, {shape})",
        lambda mu, shape: ("nbinom", shape, shape / (shape + mu)),
        glm={
            "log": "{shape} < 1e4  // past which the first form loses precision\n"
            "  ? neg_binomial_2_log_glm_lpmf(Y | {X}, {mu}, b, {shape})\n"
            "  : neg_binomial_2_log_lpmf(Y | {mu} + {X} * b, {shape})"
        },
    ),
    "gamma": Likelihood(
        "gamma_lpdf({y} | {shape}, {shape} ./ {mu})",
        "gamma_lcdf({y} | {shape}, {shape} / {mu})",
        "gamma_lccdf({y} | {shape}, {shape} / {mu})",
        lambda mu, shape: ("gamma", shape, 0, mu / shape),
    ),
    "exponential": Likelihood(
        "exponential_lpdf({y} | inv({mu}))",
        "log1m_exp(-{y} / {mu})",
        "-{y} / {mu}",
        lambda mu: ("expon", 0, mu),
    ),
    "weibull": Likelihood(
        "weibull_lpdf({y} | {shape}, {mu} ./ tgamma(1 + inv({shape})))",
        f"log1m_exp(-{_HAZARD})",
        f"-{_HAZARD}",
        lambda mu, shape: ("weibull_min", shape, 0, mu * np.exp(-gammaln(1 + 1 / shape))),
    ),
    "inverse.gaussian": Likelihood(
        "(log({shape} / (2 * pi() * {y}^3)) - {shape} / {y} * square({y} / {mu} - 1)) / 2",
        f"log_sum_exp(log_Phi({_WALD}),\n    {_WALD_TAIL})",
        f"log_diff_exp(log_Phi(-{_WALD}),\n    {_WALD_TAIL})",
        lambda mu, shape: ("invgauss", mu / shape, 0, shape),
        vectorised=False,
    ),
    "exgaussian": Likelihood(
        f"{_EXGAUSSIAN_TAIL} - {{log_beta}}",
        f"log_diff_exp(log_Phi({_EXGAUSSIAN}), {_EXGAUSSIAN_TAIL})",
        f"log_sum_exp(log_Phi(-{_EXGAUSSIAN}), {_EXGAUSSIAN_TAIL})",
        lambda mu, sigma, beta: ("exponnorm", beta / sigma, mu - beta, sigma),
        vectorised=False,
    ),
    "beta": Likelihood(
        f"beta_lpdf({{y}} | {_BETA})",
        f"log_inc_beta({{y}}, 1 - {{y}}, {_BETA})",
        "log_inc_beta(1 - {y}, {y}, {rest_mu} * {phi}, {mu} * {phi})",
        lambda mu, phi: ("beta", mu * phi, (1 - mu) * phi),
    ),
    "beta_binomial": Likelihood(
        f"log_beta_binomial({{y}}, {{trials}}, {_BETA})",
        f"beta_binomial_sum(0, {{y}}, {{trials}}, {_BETA})",
        f"beta_binomial_sum({{y}} + 1, {{trials}}, {{trials}}, {_BETA})",
        lambda mu, phi, trials: ("betabinom", trials, mu * phi, (1 - mu) * phi),
        vectorised=False,
    ),
    # These two take mu's linear predictors as they are.
    "cumulative": Likelihood(
        "cumulative_lpmf({y} | {mu}, {disc}, Intercept)",
        vectorised=False,
        glm={"logit": "ordered_logistic_lupmf(Y | {disc} * ({mu} + {X} * b), {disc} * Intercept)"},
    ),
    "categorical": Likelihood("categorical_logit_lpmf({y} | [0, {mu}]')", vectorised=False),
}

# F is the inverse link: {log_low} is log F(low), and {log1m_low} is log(1 - F(low)).
CUMULATIVE = """\
real cumulative_lpmf(int y, real mu, real disc, vector thresholds) {{
  int nthres = rows(thresholds);
  real low = disc * (thresholds[max(y - 1, 1)] - mu);
  real high = disc * (thresholds[min(y, nthres)] - mu);
  if (y == 1) return {log_high};
  if (y > nthres) return {log1m_low};
  if (low < 0) return log_diff_exp({log_high}, {log_low});
  return log_diff_exp({log1m_low}, {log1m_high});
}}"""


def _with_zeros(base: str, share: str, zero: str, other: str, above: str, **changes: Any) -> Likelihood:
    """The family `base` beside a point mass at 0. The texts are of log P(0), and of the base's part."""
    rest = f"{{log1m_{share}}}"
    return replace(
        FAMILIES[base],
        density=f"({{y}} == 0\n  ? {zero}\n  : {rest} + {other})",
        below=f"log1m_exp({rest} + {above})",
        above=f"{rest} + {above}",
        vectorised=False,
        glm={},
        **changes,
    )


def _zero_inflated(base: str, at_zero: str) -> Likelihood:
    zero = f"log_sum_exp({{log_zi}}, {{log1m_zi}} + {at_zero})"
    return _with_zeros(base, "zi", zero, FAMILIES[base].density, FAMILIES[base].above, inflated=True)


def _hurdle(base: str, at_zero: str) -> Likelihood:
    density, above = (
        f"{text} - log1m_exp({at_zero})" for text in (FAMILIES[base].density, FAMILIES[base].above)
    )
    return _with_zeros(base, "hu", "{log_hu}", density, f"({{y}} == 0 ? 0 : {above})")


def _continuous_with_zeros(base: str, share: str) -> Likelihood:
    above = f"({{y}} == 0 ? 0 : {FAMILIES[base].above})"
    return _with_zeros(base, share, f"{{log_{share}}}", FAMILIES[base].density, above)


_POISSON_ZERO, _NEGBINOMIAL_ZERO = "(-{mu})", "(-{shape} * log1p({mu} / {shape}))"
FAMILIES |= {
    "zero_inflated_poisson": _zero_inflated("poisson", _POISSON_ZERO),
    "zero_inflated_negbinomial": _zero_inflated("negbinomial", _NEGBINOMIAL_ZERO),
    "zero_inflated_binomial": _zero_inflated("binomial", "{trials} * {log1m_mu}"),
    "zero_inflated_beta": _continuous_with_zeros("beta", "zi"),
    "hurdle_poisson": _hurdle("poisson", _POISSON_ZERO),
    "hurdle_negbinomial": _hurdle("negbinomial", _NEGBINOMIAL_ZERO),
    "hurdle_gamma": _continuous_with_zeros("gamma", "hu"),
    "hurdle_lognormal": _continuous_with_zeros("lognormal", "hu"),
    "zero_one_inflated_beta": Likelihood(
        "({y} == 0 || {y} == 1\n  ? {log_zoi} + ({y} == 1 ? {log_coi} : {log1m_coi})\n"
        f"  : {{log1m_zoi}} + {FAMILIES['beta'].density})",
        rough=FAMILIES["beta"].rough,
        vectorised=False,
    ),
}
