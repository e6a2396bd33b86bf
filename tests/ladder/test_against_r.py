"""The ladder against lme4, lm, glm and glm.nb."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import trivet

pytestmark = pytest.mark.r

MIXED = """
fit <- lme4::lmer(formula, data, control = lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-9)))
parts <- as.data.frame(lme4::VarCorr(fit))
label <- ifelse(is.na(parts$var2), paste0("sd_", parts$grp, "__", parts$var1),
                paste0("cor_", parts$grp, "__", parts$var1, "__", parts$var2))
scales <- setNames(parts$sdcor, ifelse(parts$grp == "Residual", "sigma", sub("[.]1__", "__", label)))
effects <- as.data.frame(lme4::ranef(fit))
c(setNames(lme4::fixef(fit), paste0("b_", names(lme4::fixef(fit)))), scales,
  setNames(effects$condval, with(effects, paste0("r_", grpvar, "[", grp, ",", term, "]"))),
  reml = as.numeric(logLik(fit)))
"""
COEFFICIENTS = 'c(setNames(coef(fit), paste0("b_", names(coef(fit)))), shape = fit$theta)'


def in_r(rscript, tmp_path, data, formula, code):
    data.to_csv(tmp_path / "data.csv", index=False)
    script = f"""data <- read.csv("data.csv"); formula <- {formula}; found <- {{ {code} }}
    cat(jsonlite::toJSON(as.list(found), auto_unbox = TRUE, digits = NA))"""
    (tmp_path / "fit.R").write_text(script)
    done = subprocess.run([rscript, "fit.R"], cwd=tmp_path, capture_output=True, text=True, check=True)
    return {name.replace("(", "").replace(")", ""): value for name, value in json.loads(done.stdout).items()}


def assert_is_reml(rscript, tmp_path, data, formula):
    theirs = in_r(rscript, tmp_path, data, formula, MIXED)
    model = trivet.Model(formula, data, priors={"Intercept": "flat"})
    rung = trivet.ladder(model, samples=100, seed=1).rungs["ml2"]
    assert rung.log_marginal_likelihood == pytest.approx(theirs.pop("reml"), abs=1e-6)
    assert rung.estimates == pytest.approx(theirs, rel=1e-4, abs=1e-5 * theirs["sigma"])


@pytest.mark.parametrize(
    ("table", "formula"),
    [
        ("sleepstudy", "Reaction ~ Days + (1 + Days | Subject)"),
        ("sleepstudy", "Reaction ~ Days + (1 + Days || Subject)"),
        ("homework", "math ~ homework + (1 | schnum)"),
        ("homework", "math ~ homework + (1 + homework | schnum)"),
        ("ern_ocd_trials", "ern ~ group + (1 | participant_id)"),
    ],
)
def test_ml2_is_reml(rscript, tmp_path, shared, table, formula):
    assert_is_reml(rscript, tmp_path, pd.read_csv(shared / "data" / f"{table}.csv"), formula)


@pytest.mark.parametrize(
    "terms", ["(1 | a) + (1 | b)", "(1 + x | a) + (1 | b)", "(1 + x + z | a)", "(1 | a) + (1 | b) + (1 | c)"]
)
def test_ml2_is_reml_on_crossed_designs(rscript, tmp_path, terms):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(count, size=900) for count in (30, 12, 200))
    x, z = rng.normal(3, 1, (2, 900))
    by_a = rng.normal(size=(30, 3)) @ [[2, 0.3, 0], [0, 0.6, -0.2], [0, 0, 0.5]]
    y = 5 + x + (by_a[a] * np.c_[np.ones(900), x, z]).sum(axis=1) + rng.normal(size=12)[b]
    y += rng.normal(size=200)[c] + rng.normal(size=900)
    data = pd.DataFrame({"y": y, "x": x, "z": z, "a": a, "b": b, "c": c})
    assert_is_reml(rscript, tmp_path, data, f"y ~ x + z + {terms}")


GLM = "glm(formula, {}, data, control = list(epsilon = 1e-13))"


@pytest.mark.parametrize(
    ("table", "formula", "family", "call"),
    [
        ("ern", "ern_mean ~ anxiety * sex", "gaussian", "lm(formula, data)"),
        ("earnings", "log(earn) ~ height * male", "gaussian", "lm(formula, data)"),
        ("eight_schools", "y | se(se) ~ 1", "gaussian", "lm(y ~ 1, data, weights = 1 / se^2)"),
        ("admissions", "admit ~ gre + gpa + factor(rank)", "bernoulli", GLM.format("binomial")),
        ("awards", "num_awards ~ factor(prog) + math", "poisson", GLM.format("poisson")),
        (
            "cbpp",
            "incidence | trials(size) ~ factor(period)",
            "binomial",
            "glm(cbind(incidence, size - incidence) ~ factor(period), binomial, data, epsilon = 1e-13)",
        ),
        (
            "polyps",
            "number12m ~ age + offset(log(baseline))",
            "negbinomial",
            "MASS::glm.nb(formula, data, control = glm.control(1e-12, 100))",
        ),
    ],
)
def test_ml_is_lm_and_glm(rscript, tmp_path, shared, table, formula, family, call):
    data = pd.read_csv(shared / "data" / f"{table}.csv")
    theirs = in_r(rscript, tmp_path, data, formula, f"fit <- {call}\n{COEFFICIENTS}")
    model = trivet.Model(formula, data, family=family, priors={"Intercept": "normal(0, 1)"})
    mine = trivet.ladder(model, samples=100, seed=1).rungs["ml"].estimates
    assert {name: mine[name] for name in theirs} == pytest.approx(
        theirs, rel=1e-5 if "shape" in theirs else 1e-8
    )
