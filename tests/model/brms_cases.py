"""The formulas, families and priors on which Model is compared with real brms."""

import random

from trivet.model import FAMILIES

GAUSSIAN = """
y ~ 1
y ~ x * z * g
y ~ x:z + z
y ~ 0 + Intercept + x + f
y ~ 0 + intercept + f
y ~ 0 + x + Intercept + f:g
y ~ 0 + f + g
y ~ x + f - 1
y ~ 0 + x:f + x:g
y ~ 0 + x + x:f
y ~ f:g
y ~ f + f:g
y ~ f / x
y ~ g %in% f + f
y ~ (x + f + g)^2 - f:g
y ~ (x + z + w + g)^3
y ~ x:f + g:f
y ~ x:z + x:f + x:z:g
y ~ w + I(w^2) + I(w / 2 - 1) + I(-x * z) + I(w %% 3)
y ~ I(x * 100000) + I(z * 0.00010) + I(w * 1e3) + I(2^-z)
y ~ log(z) + sqrt(w) + exp(x) + log1p(count) + log(size, 2) + abs(x)
log(y) ~ scale(x) * scale(z, scale = FALSE)
y ~ poly(z, 3) + poly(x, 2, raw = TRUE)
y ~ poly(z, 2) * g + poly(x, 1)
y ~ factor(code) * x + as.factor(dose)
y ~ factor(code, levels = c(10, 2, 1)) + relevel(own, ref = "mid")
y ~ flag * x + I(z > 4) + I(f == "Talk")
y ~ 0 + flag + g
y ~ own + as.numeric(grade)
y ~ grade * g
y ~ 0 + grade + ordered(code)
y ~ odd + my.var + a_b
y ~ ifelse(x > 0, z, 0) + I(z - mean(z)) + pmax(x, 0)
y ~ x + offset(z) + offset(w / 3)
y | se(error) ~ x + (1 | id)
y | se(error, sigma = TRUE) ~ x
y ~ x + (1 + x | id)
y ~ x + (x + z + w | id)
y ~ x + (1 + x + f || id)
y ~ (0 + f | id)
y ~ 0 + (1 | id)
y ~ (1 | site) + (1 | id) + (0 + x | site) + (1 | f)
y ~ (x | id) + (0 + z + w | id)
y ~ x + (1 | site/id)
y ~ (x | h/g/f)
y ~ (1 | id:g) + (x * g | site)
y ~ (1 | own) + (1 | odd) + (1 | dose) + (1 | flag) + (1 | grade)
"""
GAPPY = """
y ~ scale(x) + f
y ~ poly(z, 2) * g + I(w - mean(w))
scale(y) ~ x + offset(w / max(x))
y ~ own + (scale(z) | f)
"""
OTHER_FAMILIES = [
    ("y ~ x + (1 | id)", "student", "plain"),
    ("y | se(error) ~ x", "student", "plain"),
    ("event ~ x * f + offset(z / 9) + (1 + x | site)", "bernoulli", "plain"),
    ("event ~ grade", "bernoulli", "gappy"),
    ("answer ~ x", "bernoulli", "plain"),
    ("flag ~ x", "bernoulli", "plain"),
    ("I(z > 5) ~ x", "bernoulli", "plain"),
    ("wins | trials(size) ~ f + (1 | site/g)", "binomial", "plain"),
    ("wins | trials(20) ~ x", "binomial", "gappy"),
    ("count ~ x + offset(log(z)) + (x || id)", "poisson", "gappy"),
    ("big ~ g + offset(log(size))", "negbinomial", "plain"),
    ("big ~ 0 + Intercept + x + (1 | id) + (1 | site)", "negbinomial", "plain"),
]
WITH_PRIORS = [
    {
        "formula": "y ~ x * g + (1 + x | id) + (1 + z | site)",
        "prior": """c(prior(normal(0, 3), class = b), prior(cauchy(1, 2), coef = "x:gm"),
            prior(normal(40, 5), class = Intercept), prior(exponential(2), class = sd),
            prior(gamma(2, 3), class = sd, group = id), prior(lkj(4), class = cor, group = site),
            prior(constant(2), class = sd, group = id, coef = x), prior(inv_gamma(2, 3), class = sigma))""",
        "priors": {
            "b": "normal(0, 3)",
            "b_x:gm": "cauchy(1, 2)",
            "Intercept": "normal(40, 5)",
            "sd": "exponential(2)",
            "sd_id": "gamma(2, 3)",
            "cor_site": "lkj(4)",
            "sd_id__x": "constant(2)",
            "sigma": "inv_gamma(2, 3)",
        },
    },
    {"formula": "y ~ x", "prior": "prior(normal(0, 3), class = b)", "priors": {"b": "normal(0, 3)"}},
    {"formula": "y ~ 0 + Intercept + x", "prior": "prior(cauchy(0, 3))", "priors": {"b": "cauchy(0, 3)"}},
]


# A table from R's packages, a family and a formula.
REAL = """
kidney; lognormal; time ~ age * sex + (1 | patient)
kidney; Gamma; time ~ age
kidney; Gamma(); time ~ age
kidney; Gamma(link = identity); time ~ age
kidney; weibull; time | cens(censored) ~ age + disease + (1 | patient)
kidney; exponential; time | cens(side, later) + weights(age, scale = TRUE) ~ sex
kidney; inverse.gaussian; time ~ age
kidney; inverse.gaussian(link = "log"); bf(time | trunc(lb = 1, ub = 600) ~ age, shape ~ sex)
kidney; lognormal(link = "inverse"); time | cens(censored == 1) + trunc(ub = time + 50) ~ age
sleep; exgaussian; bf(Reaction ~ Days + (Days | Subject), beta ~ Days, sigma ~ (1 | Subject))
sleep; exgaussian; Reaction ~ Days
sleep; gaussian(link = "log"); Reaction ~ Days + (1 | Subject)
sleep; brmsfamily("gaussian", "softplus", link_sigma = "identity"); bf(Reaction ~ Days, sigma ~ Days)
sleep; student; bf(Reaction ~ Days + (Days | p | Subject), nu ~ (1 | p | Subject), sigma ~ (1 | p | Subject))
sleep; student; bf(Reaction ~ Days, center = FALSE) + lf(sigma ~ 0 + Intercept + offset(Days / 9))
sleep; student; bf(Reaction ~ Days, sigma + nu ~ Days)
sleep; gaussian; Reaction ~ (1 | a | Subject) + (0 + Days | a | Subject)
sleep; gaussian; Reaction ~ Days + (Days | gr(Subject, cov = A))
sleep; gaussian; Reaction ~ (1 | gr(Subject, cor = F, id = 1)) + (0 + Days | gr(Subject, cor = F, id = 1))
sleep; gaussian; Reaction | weights(Days) ~ Days + ar(Days, Subject)
sleep; gaussian; Reaction ~ ar(time = Days, gr = Subject, cov = TRUE)
ovary; student; follicles ~ sin(6.28 * Time) + (1 | Mare) + ar(gr = Mare, p = 3)
epilepsy; poisson; count ~ zBase + ar(visit, patient, p = 2)
epilepsy; poisson(link = "sqrt"); count | trunc(ub = 104) ~ zBase * Trt
epilepsy; negbinomial; bf(count ~ zBase + offset(log(Age)), shape ~ Trt + (1 | patient))
epilepsy; hurdle_poisson; bf(count ~ zAge + (1 | q | patient), hu ~ Trt + (1 | q | patient))
epilepsy; hurdle_negbinomial; count ~ zAge
epilepsy; hurdle_gamma; bf(rate ~ zAge, hu ~ 1)
epilepsy; hurdle_lognormal; bf(rate ~ zAge + (1 | patient), sigma ~ Trt)
ticks; zero_inflated_poisson; bf(TICKS ~ YEAR + (1 | LOCATION/BROOD), zi ~ cHEIGHT)
ticks; zero_inflated_negbinomial; TICKS ~ YEAR
cbpp; zero_inflated_binomial; incidence | trials(size) ~ period
cbpp; beta_binomial(link = "cloglog"); bf(incidence | trials(size) ~ period + (1 | herd), phi ~ 1)
cbpp; binomial(link = "log"); incidence | trials(size) ~ period
cbpp; zero_inflated_beta; share ~ period
cbpp; zero_one_inflated_beta; bf(mirrored ~ period, coi ~ size, zoi ~ 1)
cbpp; zero_one_inflated_beta; mirrored ~ period
swiss; Beta(link = "probit"); bf(farming ~ Education, phi ~ Catholic)
cars; bernoulli(link = "cauchit"); am ~ wt
inhaler; cumulative; rating ~ period + carry + treat + (1 | subject)
inhaler; cumulative("probit"); bf(rating ~ 1, disc ~ treat)
housing; cumulative("cloglog"); Sat | weights(Freq) ~ Infl * Cont
iris; categorical; Species ~ Sepal.Width
housing; categorical(refcat = "Medium"); bf(Infl ~ Cont + (1 | i | Type), muHigh ~ (1 | i | Type))
chicks; categorical; Diet ~ s(weight, k = 4) + (1 + Time | Chick)
coded; gaussian; len ~ dose * supp + (supp | helmert)
coded; gaussian; len ~ helmert + named:supp + named
coded; gaussian; len ~ short + factor(dose) + as.factor(named)
cars; gaussian; mpg ~ C(factor(cyl), "contr.sum") + C(factor(gear), "contr.helmert", 1)
cars; gaussian; mpg ~ C(factor(cyl), contr.treatment(3, base = 2)) * wt
mcycle; gaussian; accel ~ s(times)
mcycle; gaussian; bf(accel ~ s(times, k = 20), sigma ~ s(times, k = 5))
air; gaussian; Ozone ~ s(Temp) + s(Wind, k = 7) + s(log(Solar.R), k = 3) + Month
air; Gamma(link = "log"); Ozone ~ s(Month, k = 5) + s(Temp, by = Wind)
iris; gaussian; Sepal.Length ~ Species + s(Petal.Length, by = Species)
chicks; gaussian; weight ~ s(Time, by = ordered(Diet), k = 6)
inhaler; cumulative; rating ~ treat + s(subject, k = 8)
quakes; poisson; stations ~ s(mag) + s(depth, k = 30) + s(lat, bs = "tp")
faithful; gaussian; waiting ~ s(eruptions, k = 15)
trees; gaussian; Volume ~ s(Girth) + s(Height, k = 4)
cars; gaussian; mpg ~ s(hp) + s(wt, k = 5) + s(disp, k = 12)
trees; gaussian; Volume ~ s(Girth, k = 3, by = Height)
air; gaussian; Ozone ~ s(Day, k = 6)
air; gaussian; Ozone ~ s(Day)
air; gaussian; Solar.R ~ s(Day, k = 7)
air; gaussian; Ozone ~ s(Month, k = 4)
sleep; gaussian; Reaction ~ s(Days)
air; gaussian; Temp ~ s(Day)
sales; lognormal; median ~ s(volume)
"""
WITH_PRIORS += [
    {
        "table": "sleep",
        "formula": "bf(Reaction ~ Days + I(Days^2) + (1 | Subject), sigma ~ s(Days, k = 4) + (1 | Subject))",
        "prior": """c(prior(normal(0, 9), lb = 0), prior(lognormal(0, 1), coef = Days),
            prior(normal(250, 50), class = Intercept, lb = 100, ub = 400),
            prior(uniform(0, 90), class = sd, ub = 90),
            prior(double_exponential(0, 1), dpar = sigma),
            prior(logistic(3, 1), class = Intercept, dpar = sigma),
            prior(beta(2, 3), class = sds, dpar = sigma, ub = 1))""",
        "priors": {
            "b": "normal(0, 9, lb = 0)",
            "b_Days": "lognormal(0, 1)",
            "Intercept": {"prior": "normal(250, 50)", "lb": 100, "ub": 400},
            "sd": "uniform(0, 90), ub = 90",
            "b_sigma": "double_exponential(0, 1)",
            "Intercept_sigma": "logistic(3, 1)",
            "sds_sigma": "beta(2, 3) T[, 1]",
        },
    },
    {
        "table": "inhaler",
        "family": "cumulative",
        "formula": "rating ~ treat",
        "prior": "prior(normal(0, 4), Intercept) + prior(normal(1, 2), Intercept, coef = 2)",
        "priors": {"Intercept": "normal(0, 4)", "Intercept[2]": "normal(1, 2)"},
    },
    *(
        {"table": "cars", "formula": formula, "prior": f"prior({prior})", "priors": {"b": prior}}
        for formula, prior in (
            ("mpg ~ .", "horseshoe(3, par_ratio = 0.2, df_slab = 6)"),
            ("mpg ~ wt + s(hp)", "horseshoe(scale_global = 0.3, scale_slab = 5, autoscale = FALSE)"),
            ("bf(mpg ~ wt + hp, sigma ~ wt)", "horseshoe()"),
        )
    ),
    {
        "formula": "y ~ f * g + h + factor(code)",
        "prepare": """table[c("f", "g", "h")] <- lapply(table[c("f", "g", "h")], factor)
            contrasts(table$f) <- contr.sum
            contrasts(table$h) <- cbind(a = c(1, 1, -1, -1), b = c(1, -1, 0, 0))
            contrasts(table$g) <- matrix(c(-0.5, 0.5))""",
        "contrasts": {"f": "sum", "h": {"a": [1, 1, -1, -1], "b": [1, -1, 0, 0]}, "g": [[-0.5], [0.5]]},
    },
]


def random_combination(rng):
    """Any family, link and additions on the epilepsy data, with any terms in any of the formulas."""
    family = rng.choice(list(FAMILIES.values()))
    response = {
        "bernoulli": "I(count > 4)",
        "cumulative": "ordered(pmin(count, 3))",
        "categorical": "pmin(count, 2)",
        "beta": "I((count + 1) / 110)",
    }.get(family.name, "count" if family.response.whole else "I(rate + 1)")
    if family.base and not family.response.whole:
        response = "I(count / 110)" if family.base == "beta" else "rate"
    additions = ["trials(count + 9)"] * family.trials + ["weights(Age)"] * (rng.random() < 0.3)
    if family.censorable:
        additions += rng.sample(["cens(visit > 3)", "trunc(ub = 103)"], rng.randint(0, 2))

    def side():
        terms = [
            "zAge",
            "Trt * zBase",
            "offset(visit / 9)",
            "s(Base, k = 5)",
            "s(Age, by = Trt)",
            "(1 | visit)",
        ]
        return " + ".join(rng.sample([*terms, "(1 + zAge | i | patient)"], rng.randint(1, 4)))

    ar = " + ar(visit, patient)" * (family.name != "categorical" and rng.random() < 0.3)
    sides = [f"{response}{' | ' * bool(additions)}{' + '.join(additions)} ~ {side()}{ar}"]
    sides += [
        f"{one.name} ~ {side()}"
        for one in rng.sample(family.parameters[1:], len(family.parameters) - 1)
        if rng.random() < 0.6
    ]
    links = [
        f'link{"" if one.name == "mu" else "_" + one.name} = "{rng.choice(one.links)}"'
        for one in family.parameters
    ]
    return {
        "table": "epilepsy",
        "formula": f"bf({', '.join(sides)})",
        "family": f'brmsfamily("{family.name}", {", ".join(links)})',
    }


def random_formula(rng):
    def terms(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(["x", "z", "f", "g", "flag", "ordered(code)"])
        sign = rng.choice(["+", "+", "*", ":", ":", "/"])
        return f"({terms(depth - 1)} {sign} {terms(depth - 1)})"

    return f"y ~ {rng.choice(['', '0 + ', '0 + Intercept + '])}{terms(2)} + {terms(2)}"


CASES = [
    {"family": "gaussian", "table": "plain"} | case
    for case in [
        *({"formula": formula} for formula in GAUSSIAN.strip().splitlines()),
        *({"formula": formula, "table": "gappy"} for formula in GAPPY.strip().splitlines()),
        *(dict(zip(("formula", "family", "table"), case, strict=True)) for case in OTHER_FAMILIES),
        *WITH_PRIORS,
        *(
            dict(zip(("table", "family", "formula"), line.split("; "), strict=True))
            for line in REAL.strip().splitlines()
        ),
        *(random_combination(random.Random(seed)) for seed in range(40)),
        *({"formula": random_formula(random.Random(seed))} for seed in range(40)),
    ]
]
