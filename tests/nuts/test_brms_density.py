"""Both engines' log densities against that of the Stan program that brms itself generates."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from trivet.stan.cmdstan.compiling import compile_program

from tests.nuts import zoo
from trivet.engine import load
from trivet.model import Model

pytestmark = pytest.mark.r

GENERATE = """
a <- commandArgs(TRUE)
given <- list(as.formula(a[1]), read.csv("table.csv"), family = a[2], prior = eval(parse(text = a[3])))
writeLines(do.call(brms::stancode, given), "brms.stan")
data <- lapply(do.call(brms::standata, given), function(x) if (is.null(dim(x))) jsonlite::unbox(x) else x)
jsonlite::write_json(data, "brms.json", digits = I(17))
"""
CASES = [
    (
        "y ~ x * w + (1 + x + w | g) + (1 | h)",
        "gaussian",
        {"b": "normal(0, 3)", "cor": "lkj(2)"},
        "c(brms::set_prior('normal(0, 3)'), brms::set_prior('lkj(2)', class = 'cor'))",
    ),
    ("heavy | se(se, sigma = TRUE) ~ x + (1 | few/g)", "student", {}, "NULL"),
    ("lumpy ~ x + offset(log(time)) + (1 + x || g)", "negbinomial", {}, "NULL"),
    ("wins | trials(trials) ~ 0 + Intercept + x + (1 | g)", "binomial", {}, "NULL"),
    ("count ~ x + factor(few)", "poisson", {"b": "cauchy(0, 1)"}, "brms::set_prior('cauchy(0, 1)')"),
]


def run_brms(folder):
    """Some draws of brms's program, and its density of the constrained parameters at each."""
    program = compile_program(folder / "brms.stan")
    draws, densities = folder / "draws.csv", folder / "densities.csv"
    for method, output in [
        (["sample", "num_samples=20", "num_warmup=100", "random", "seed=1"], draws),
        (["log_prob", f"constrained_params={draws}", "jacobian=0"], densities),
    ]:
        files = ["data", f"file={folder / 'brms.json'}", "output", f"file={output}", "sig_figs=17"]
        subprocess.run([program.path, *method, *files], cwd=program.cmdstan.home, check=True)
    return pd.read_csv(draws, comment="#"), pd.read_csv(densities, comment="#")["lp__"].to_numpy()


def by_our_names(model, draws, data):
    """The draws as our parameters, and the log Jacobian from brms's z and L to effects and correlations."""
    named = {name: draws[name] for name in model.parameters if name in draws}
    named |= {name: draws[f"b.{k}"] for k, name in enumerate(model.coefficients[model.centred :], 1)}
    jacobian = 0
    for term in model.groups:
        t = next(key[2:] for key in data if key[:2] == "J_" and data[key] == (term.index + 1).tolist())
        size, levels = len(term.sds), len(term.levels)
        named |= {name: draws[f"cor_{t}.{k}"] for k, name in enumerate(term.cors, 1)}
        for c, sd in enumerate(term.sds, 1):
            named[sd] = draws[f"sd_{t}.{c}"]
            effects = term.effects[c - 1 :: size]
            named |= {name: draws[f"r_{t}_{c}.{j}"] for j, name in enumerate(effects, 1)}
            diagonal = draws[f"L_{t}.{c}.{c}"] if term.correlated else 1
            jacobian += levels * np.log(named[sd] * diagonal) + (size - c) * np.log(diagonal)
    return np.column_stack([named[name] for name in model.parameters]), jacobian


@pytest.mark.parametrize(("formula", "family", "priors", "r_priors"), CASES, ids=[case[1] for case in CASES])
def test_densities_differ_from_brms_by_a_constant(formula, family, priors, r_priors, rscript, tmp_path):
    pd.DataFrame(zoo.table()).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "generate.R").write_text(GENERATE)
    subprocess.run([rscript, "generate.R", formula, family, r_priors], cwd=tmp_path, check=True)
    draws, theirs = run_brms(tmp_path)
    model = Model(formula, tmp_path / "table.csv", family=family, priors=priors)
    points, jacobian = by_our_names(model, draws, json.loads((tmp_path / "brms.json").read_text()))
    assert np.ptp(theirs) > 1
    for engine in ("stan", "pymc"):
        assert np.ptp(load(engine)(model).log_density(points) - (theirs - jacobian)) < 1e-7, engine
