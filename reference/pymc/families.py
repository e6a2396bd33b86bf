"""How PyMC writes each family, link and prior. A model that needs an entry which isn't here is refused."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit, ndtri

from trivet.engine import Array
from trivet.model import Model


@dataclass(frozen=True)
class Family:
    """Its code is in terms of {y} and the family's parameters, and may call what is in densities.py."""

    distribution: str = ""  # PyMC's own, if one fits
    arguments: str = ""
    # The logs of the density, of P(Y <= y) and of P(Y > y), where they aren't to be that distribution's.
    own_density: str = ""
    own_below: str = ""
    own_above: str = ""
    # These only guide the tuning: a rough value of mu from each row alone, and one of each other parameter.
    rough_mu: Callable[[Model], Array] = lambda model: model.y
    typical: dict[str, Callable[[Model], float]] = field(default_factory=dict)

    @property
    def frozen(self) -> str:
        return f"pm.{self.distribution}.dist({self.arguments})"

    @property
    def density(self) -> str:
        return self.own_density or f"pm.logp({self.frozen}, {{y}})"

    @property
    def below(self) -> str:
        return self.own_below or f"pm.logcdf({self.frozen}, {{y}})"

    @property
    def above(self) -> str:
        return self.own_above or f"pm.logccdf({self.frozen}, {{y}})"


def _count(model: Model) -> Array:
    return model.y + 0.5


def _share(model: Model) -> Array:
    return (model.y + 0.5) / (np.asarray(model.trials) + 1)


def _positive(model: Model) -> Array:
    """A zero says nothing of the other rows' mean."""
    return np.where(model.y > 0, model.y, np.median(model.y[model.y > 0]) if model.y.any() else 1)


def _proportion(model: Model) -> Array:
    return np.where(model.y < 1, _positive(model), 0.5).clip(0.01, 0.99)


# PyMC takes most upper tails as 1 less the lower, which rounds to 0. These have their own.
FAMILIES = {
    "gaussian": Family("Normal", "mu={mu}, sigma={sigma}"),
    "student": Family(
        "StudentT",
        "nu={nu}, mu={mu}, sigma={sigma}",
        own_above="pm.logcdf(pm.StudentT.dist(nu={nu}, mu=-{mu}, sigma={sigma}), -{y})",
    ),
    "lognormal": Family("LogNormal", "mu={mu}, sigma={sigma}", rough_mu=lambda m: np.log(_positive(m))),
    # pm.ExGaussian turns into a normal distribution once beta is under a twentieth of sigma.
    "exgaussian": Family(
        own_density="exgaussian_excess({y}, {mu}, {sigma}, {beta}) - pt.log({beta})",
        own_below="exgaussian_below({y}, {mu}, {sigma}, {beta})",
        own_above="exgaussian_above({y}, {mu}, {sigma}, {beta})",
    ),
    "gamma": Family(
        "Gamma",
        "alpha={shape}, beta={shape} / {mu}",
        own_above="pt.log(pt.gammaincc({shape}, {y} * {shape} / {mu}))",
        rough_mu=_positive,
        typical={"shape": lambda _: 2},
    ),
    "exponential": Family("Exponential", "scale={mu}", own_above="-{y} / {mu}"),
    "weibull": Family(
        "Weibull",
        "alpha={shape}, beta=weibull_scale({mu}, {shape})",
        own_above="-(({y} / weibull_scale({mu}, {shape})) ** {shape})",
        typical={"shape": lambda _: 1},
    ),
    "inverse.gaussian": Family("Wald", "mu={mu}, lam={shape}", typical={"shape": lambda m: m.y.mean()}),
    "beta": Family(
        "Beta",
        "mu={mu}, nu={phi}",
        own_above="pt.log(pt.betainc((1 - {mu}) * {phi}, {mu} * {phi}, 1 - {y}))",
        rough_mu=_proportion,
    ),
    "bernoulli": Family("Bernoulli", "p={mu}", rough_mu=lambda model: 0.1 + 0.8 * model.y),
    "binomial": Family(
        "Binomial",
        "n={trials}, p={mu}",
        own_above="pt.log(pt.betainc({y} + 1, {trials} - {y}, {mu}))",
        rough_mu=_share,
    ),
    "beta_binomial": Family(
        "BetaBinomial",
        "n={trials}, alpha={mu} * {phi}, beta=(1 - {mu}) * {phi}",
        own_below="beta_binomial_up_to({y}, {trials}, {mu} * {phi}, (1 - {mu}) * {phi})",
        own_above="beta_binomial_up_to({trials} - {y} - 1, {trials}, (1 - {mu}) * {phi}, {mu} * {phi})",
        rough_mu=_share,
    ),
    "poisson": Family("Poisson", "mu={mu}", own_above="pt.log(pt.gammainc({y} + 1, {mu}))", rough_mu=_count),
    "negbinomial": Family(
        "NegativeBinomial",
        "mu={mu}, alpha={shape}",
        own_above="pt.log(pt.betainc({y} + 1, {shape}, {mu} / ({mu} + {shape})))",
        rough_mu=_count,
    ),
    # Here {mu} is the linear predictor, or for `categorical` those of every category. y counts from 0.
    "cumulative": Family(own_density="cumulative({y}, {mu}, {disc}, {thresholds}, lambda x: {log_odds})"),
    "categorical": Family("Categorical", "logit_p={mu}"),
}


def _with_zeros(name: str, density: str, chance: str) -> Family:
    """A family with a point mass at 0. PyMC's mixtures lose their gradient as that mass nears 0 or 1."""
    base = FAMILIES[name]
    above = base.above
    if density == "hurdle":
        above += f" - pt.log1mexp(pm.logp({base.frozen}, 0))"
    elif density == "zero_or":
        above = f"pt.switch({{y}} > 0, {above.replace('{y}', 'off_the_ends({y})')}, 0)"
    above = f"pt.log(1 - {{{chance}}}) + {above}"
    density = f"{density}({{y}}, {{{chance}}}, {base.frozen})"
    return Family("", "", density, f"pt.log1mexp({above})", above, base.rough_mu, base.typical)


FAMILIES |= {
    "zero_inflated_poisson": _with_zeros("poisson", "zero_inflated", "zi"),
    "zero_inflated_negbinomial": _with_zeros("negbinomial", "zero_inflated", "zi"),
    "zero_inflated_binomial": _with_zeros("binomial", "zero_inflated", "zi"),
    "zero_inflated_beta": _with_zeros("beta", "zero_or", "zi"),
    "hurdle_poisson": _with_zeros("poisson", "hurdle", "hu"),
    "hurdle_negbinomial": _with_zeros("negbinomial", "hurdle", "hu"),
    "hurdle_gamma": _with_zeros("gamma", "zero_or", "hu"),
    "hurdle_lognormal": _with_zeros("lognormal", "zero_or", "hu"),
    "zero_one_inflated_beta": Family(
        own_density=f"zero_one_or({{y}}, {{zoi}}, {{coi}}, {FAMILIES['beta'].frozen})", rough_mu=_proportion
    ),
}


@dataclass(frozen=True)
class Link:
    inverse: str  # of the linear predictor, {0}
    function: Callable[[Array], Array]  # only for the tuning, so it may be rough
    log_odds: str = ""  # of a probability
    steep: bool = False  # near 0, so that single rows say little on its scale


def _chance(log_odds: str, function: Callable[[Array], Array]) -> Link:
    """By way of the log odds, from which PyTensor gets log(p) and log(1 - p) even where p rounds to 1."""
    return Link(f"pm.math.invlogit({log_odds})", function, log_odds)


def _unsoftened(x: Array) -> Array:
    return x + np.log(-np.expm1(-x))


LINKS = {
    "identity": Link("{0}", np.asarray),
    "log": Link("pm.math.exp({0})", np.log),
    "logm1": Link("1 + pm.math.exp({0})", lambda x: np.log(x - 1)),
    "inverse": Link("1 / {0}", np.reciprocal, steep=True),
    "1/mu^2": Link("1 / pt.sqrt({0})", lambda x: x**-2.0, steep=True),
    "sqrt": Link("{0} ** 2", np.sqrt),
    "softplus": Link("pt.softplus({0})", _unsoftened),
    "squareplus": Link("pm.math.exp(pt.arcsinh({0} / 2))", lambda x: 2 * np.sinh(np.log(x))),
    "logit": _chance("{0}", logit),
    "probit": _chance("log_phi({0}) - log_phi(-{0})", ndtri),
    "probit_approx": _chance("0.07056 * {0} ** 3 + 1.5976 * {0}", ndtri),
    "cloglog": _chance("pt.exp({0}) + pt.log1mexp(-pt.exp({0}))", lambda p: np.log(-np.log1p(-p))),
    "cauchit": _chance(
        "pt.log(pt.arctan2(1.0, -{0}) / pt.arctan2(1.0, {0}))", lambda p: np.tan(np.pi * (p - 0.5))
    ),
    "softit": _chance("pt.log(pt.softplus({0}))", lambda p: _unsoftened(p / (1 - p))),
}


@dataclass(frozen=True)
class Prior:
    distribution: str
    keywords: dict[str, str]  # PyMC's name for each of the prior's arguments
    half: "Prior | None" = None  # the same on positive numbers, where its location is 0


PRIORS = {
    "normal": Prior("Normal", {"location": "mu", "scale": "sigma"}, Prior("HalfNormal", {"scale": "sigma"})),
    "student_t": Prior(
        "StudentT",
        {"df": "nu", "location": "mu", "scale": "sigma"},
        Prior("HalfStudentT", {"df": "nu", "scale": "sigma"}),
    ),
    "cauchy": Prior("Cauchy", {"location": "alpha", "scale": "beta"}, Prior("HalfCauchy", {"scale": "beta"})),
    "double_exponential": Prior("Laplace", {"location": "mu", "scale": "b"}),
    "logistic": Prior("Logistic", {"location": "mu", "scale": "s"}),
    "lognormal": Prior("LogNormal", {"location": "mu", "scale": "sigma"}),
    "exponential": Prior("Exponential", {"rate": "lam"}),
    "gamma": Prior("Gamma", {"shape": "alpha", "rate": "beta"}),
    "inv_gamma": Prior("InverseGamma", {"shape": "alpha", "scale": "beta"}),
    "beta": Prior("Beta", {"alpha": "alpha", "beta": "beta"}),
    "uniform": Prior("Uniform", {"lower": "lower", "upper": "upper"}),
    "flat": Prior("Flat", {}, Prior("HalfFlat", {})),
    "lkj": Prior("LKJCorr", {"eta": "eta"}),
}
