"""Every engine would share a mistake in Model, so it is compared with what real brms builds."""

import json
import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

from trivet.model import Model, Prior

pytestmark = pytest.mark.r

GAUSSIAN = """
y ~ 1
y ~ x * z * g
y ~ x:z + z
y ~ 0 + Intercept + x + f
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
        *({"formula": random_formula(random.Random(seed))} for seed in range(40)),
    ]
]


@pytest.fixture(scope="module")
def brms(rscript, tmp_path_factory):
    folder = tmp_path_factory.mktemp("brms")
    (folder / "cases.json").write_text(json.dumps(CASES))
    script = Path(__file__).with_name("brms_answers.R")
    subprocess.run([rscript, script, folder], check=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
    return folder, json.loads((folder / "answers.json").read_text(encoding="utf-8"))


def assert_same(ours, theirs):
    if theirs is None:
        assert ours is None
    else:
        np.testing.assert_allclose(ours, np.reshape(theirs, ours.shape), rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case["formula"] for case in CASES])
def test_model_is_what_brms_builds(brms, number, monkeypatch):
    # brms builds collinear designs under flat priors, which trivet would go on to refuse.
    monkeypatch.setattr("trivet.model.model.require_proper", lambda model: None)
    folder, answers = brms
    case, theirs = CASES[number], answers[number]
    assert "error" not in theirs, theirs["error"]
    table = folder / f"{case['table']}.rds"
    model = Model(case["formula"], table, family=case["family"], priors=case.get("priors"))

    assert list(model.coefficients) == [f"b_{name}" for name in theirs["coefficients"]]
    for name in ("y", "X", "offset", "trials", "se"):
        assert_same(getattr(model, name), theirs[name])
    priors = dict(theirs["priors"])
    for term, expected in zip(model.groups, theirs["groups"], strict=True):
        assert [*term.sds, *term.cors, *term.effects] == expected["names"]
        assert term.index.tolist() == expected["index"]
        assert_same(term.Z, expected["Z"])
        priors |= zip(term.sds, expected["sd"], strict=True)
        if expected["cor"]:
            priors[term.cor_key] = expected["cor"]
    assert dict(model.priors) == {name: Prior.parse(text) for name, text in priors.items()}
    assert model.centred == ("Intercept" in priors)
