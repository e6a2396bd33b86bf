"""A model of each family, link and feature on the data of R's packages, for trivet and for brms."""

import random
import re
from typing import NamedTuple


class Case(NamedTuple):
    table: str  # of those in brms_programs.R
    formula: str
    family: str = "gaussian"
    # Each is trivet's key and prior, and then the arguments of brms's set_prior where they differ.
    priors: tuple[tuple[str, ...], ...] = ()
    sample_prior: str = "no"
    sampling: str = "list()"  # in R, what the real fit needs beyond the usual settings

    @property
    def in_r(self):
        priors = [
            f"set_prior({arguments[0] if arguments else f'{prior!r}, class = {key!r}'})"
            for key, prior, *arguments in self.priors
        ]
        family = "brmsfamily({})".format(
            ", ".join(map(repr, re.findall(r"[\w.]+", self.family.replace("link", ""))))
        )
        return self._asdict() | {"family": family, "prior": f"c({', '.join(priors)})"}


WEAK = (("b", "normal(0, 2)"),)
_TIME, _COUNT, _HERD = "years ~ age + sex", "count ~ zBase + Trt", "incidence | trials(size) ~ period"
_CENSORED = "years | cens(side, until / 365) ~ age"

CASES = {
    "correlated slopes": Case("sleep", "Reaction ~ Days + (1 + Days | Subject)", priors=(("cor", "lkj(2)"),)),
    "se": Case("cars", "mpg | se(carb, sigma = TRUE) ~ wt + (1 | cyl/gear)", "student"),
    "offset": Case("epilepsy", "count ~ zBase + offset(log(Base)) + (1 + visit || patient)", "negbinomial"),
    "binomial": Case("cbpp", "incidence | trials(size) ~ 0 + Intercept + period + (1 | herd)", "binomial"),
    "poisson": Case("epilepsy", _COUNT, "poisson", (("b", "cauchy(0, 1)"),)),
    **{name: Case("kidney", _TIME, name) for name in ("lognormal", "weibull", "exponential")},
    "exgaussian": Case("mothers", "weight ~ age", "exgaussian"),  # which has both a normal part and a tail
    "Gamma": Case("kidney", _TIME, "Gamma(link = log)"),
    "inverse.gaussian": Case("cars", "mpg ~ wt", "inverse.gaussian(link = log)"),
    "Beta": Case("swiss", "bf(share ~ x, phi ~ z)", "Beta"),
    "beta_binomial": Case("cbpp", _HERD, "beta_binomial"),
    "cumulative": Case("inhaler", "rating ~ treat + period", "cumulative"),
    "categorical": Case(
        "cars",
        "gear ~ wt + (1 | i | cyl)",
        "categorical",
        (("b", "normal(0, 2)", "'normal(0, 2)', dpar = c('mu4', 'mu5')"),),
    ),
    "zero_inflated_poisson": Case("epilepsy", f"bf({_COUNT}, zi ~ zAge)", "zero_inflated_poisson"),
    "zero_inflated_negbinomial": Case("epilepsy", _COUNT, "zero_inflated_negbinomial"),
    "zero_inflated_binomial": Case("cbpp", _HERD, "zero_inflated_binomial"),
    "zero_inflated_beta": Case("swiss", "share0 ~ x", "zero_inflated_beta"),
    "zero_one_inflated_beta": Case("swiss", "bf(share01 ~ x, zoi ~ z)", "zero_one_inflated_beta"),
    **{
        name: Case("epilepsy", f"bf({_COUNT}, hu ~ zBase)", name)
        for name in ("hurdle_poisson", "hurdle_negbinomial", "hurdle_gamma", "hurdle_lognormal")
    },
    **{
        link: Case("cars", "am ~ drat", f"bernoulli(link = {link})", WEAK)
        for link in ("probit", "probit_approx", "cloglog", "cauchit")  # brms writes invalid Stan for softit
    },
    **{
        link: Case("epilepsy", "count ~ Trt", f"poisson(link = '{link}')")
        for link in ("identity", "softplus", "squareplus")
    },
    # The predictor's negative gives the same mean, and brms's random starts would land in either mode.
    "sqrt": Case(
        "epilepsy",
        "count ~ Trt",
        "poisson(link = 'sqrt')",
        sampling="list(init = function() list(Intercept = 3, b = as.array(0)))",
    ),
    "log": Case("cars", "mpg ~ wt", "gaussian(link = log)"),
    "inverse": Case("kidney", "years ~ sex", "Gamma(link = inverse)"),
    "1/mu^2": Case("cars", "carb ~ am", "inverse.gaussian"),
    "disc": Case("inhaler", "bf(rating ~ treat, disc ~ 0 + period)", "cumulative(probit)"),
    "sigma and nu": Case(
        "cars", "bf(mpg ~ wt, sigma ~ hp + (1 | cyl), nu ~ 1)", "student", sampling="list(iter = 21000)"
    ),
    "shared term": Case("sleep", "bf(Reaction ~ Days + (1 + Days | i | Subject), sigma ~ (1 | i | Subject))"),
    "smooth": Case("mcycle", "bf(accel ~ s(times), sigma ~ s(times, k = 5))"),
    "smooth by a factor": Case("iris", "Sepal.Length ~ Species + s(Petal.Length, by = Species, k = 4)"),
    **{f"censored {name}": Case("kidney", _CENSORED, name) for name in ("weibull", "lognormal", "student")},
    "censored counts": Case("kidney", "time | cens(censored) ~ age", "negbinomial"),
    "truncated": Case("cars", "mpg | trunc(lb = 10, ub = 35) ~ wt", sampling="list(iter = 13000)"),
    "truncated counts": Case("cars", "carb | trunc(lb = 1) ~ hp", "poisson"),
    "every addition": Case(
        "kidney", "years | cens(censored) + trunc(lb = 0.005) + weights(w) ~ age", "Gamma(link = log)"
    ),
    "censored towards a bound": Case(
        "kidney", "years | cens(censored) + trunc(ub = 3) + weights(w) ~ age", "Gamma(link = log)"
    ),
    "ar": Case("huron", "level ~ year + ar(time, p = 2)"),
    "stationary ar": Case("sleep", "Reaction ~ Days + ar(Days, Subject, cov = TRUE)"),
    "latent ar": Case("epilepsy", "count ~ zBase + ar(visit, patient)", "poisson"),
    "stationary latent ar": Case("epilepsy", "count ~ zBase + ar(visit, patient, cov = TRUE)", "poisson"),
    "known covariance": Case("sleep", "Reaction ~ Days + (1 + Days | gr(Subject, cov = A))"),
    "contrasts": Case("iris", 'Sepal.Length ~ C(Species, "contr.helmert")'),
    "new priors": Case(
        "cars",
        "mpg ~ wt + hp + (1 | cyl)",
        priors=(
            ("b", "double_exponential(0, 2)"),
            ("Intercept", "logistic(20, 3)"),
            ("sigma", "lognormal(1, 0.5)"),
            ("sd", "uniform(0, 9)", "'uniform(0, 9)', class = 'sd', ub = 9"),
        ),
    ),
    "bounds": Case(
        "epilepsy",
        _COUNT,
        "zero_inflated_poisson",
        (("b", "normal(0, 1, lb = 0)", "'normal(0, 1)', lb = 0"), ("zi", "beta(2, 5)")),
    ),
    "horseshoe": Case(
        "cars", "mpg ~ wt + hp + qsec + drat", priors=(("b", "horseshoe(3, par_ratio = 0.5)"),)
    ),
    "prior alone": Case("sleep", "Reaction ~ Days + (1 | Subject)", priors=WEAK, sample_prior="only"),
}


def _at_random(seed):
    pick = random.Random(seed).choice
    family, other = pick(
        [
            ("student", "sigma"),
            ("lognormal", "sigma"),
            ("weibull", "shape"),
            ("Gamma(link = softplus)", "shape"),
            ("exgaussian", "beta"),
        ]
    )
    addition = pick(
        ["", " | cens(censored)", " | weights(w)", " | trunc(ub = 4)", " | cens(censored) + weights(w)"]
    )
    mean = pick(["age + sex", "sex + s(age, k = 5)", "age * sex"]) + pick(
        ["", " + (1 | i | disease)", " + (1 | patient)"]
    )
    side = pick(["1", "sex", "age + (1 | i | disease)"])
    prior = pick(["normal(0, 1)", "double_exponential(0, 1)", "logistic(0, 0.5)"])
    return Case("kidney", f"bf(years{addition} ~ {mean}, {other} ~ {side})", family, (("b", prior),))


CASES |= {f"combination {seed}": _at_random(seed) for seed in range(6)}
