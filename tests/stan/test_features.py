"""Stan's program for every family, link and feature: that it is valid, has the right density, and mixes."""

import json

import pytest
from trivet.stan.cmdstan.compiling import translate
from trivet.stan.emitter import emit, export
from trivet.stan.engine import Stan
from trivet.stan.variables import Variables

import trivet
from tests.model.zoo import ZOO, assert_same_density, build

# Each program takes a minute to compile, so these few hold every speed device and special function.
COMBINED = {
    "beta": (
        "bf(share | cens(side, (share + 1) / 2) + trunc(ub = 0.99) + weights(w) ~ x + s(z, k = 5), phi ~ z)",
        "beta(log)",
        {"b_x": "normal(0, 1, lb = 0)", "1/sds^2": "gamma(2, 0.1)"},
    ),
    "counts": (
        "bf(count | cens(right) ~ x + z + ar(time, g, cov = TRUE), zi ~ x)",
        "zero_inflated_negbinomial",
        {"b": "horseshoe(3)"},
    ),
    "ordinal": (
        "bf(grade ~ x + (1 | i | gr(g, cov = A)), disc ~ 0 + z + (1 | i | gr(g, cov = A)))",
        "cumulative(probit)",
    ),
    "student": (
        "y | cens(right) ~ x + z + ar(time, g, p = 2)",
        "student",
        {
            "Intercept": "normal(1, 2, lb = 0)",
            "b_x": "normal(0, tau * sigma)",
            "b_z": "cauchy(0, sigma)",
            "tau": "lognormal(0, 1)",
        },
    ),
}


@pytest.mark.parametrize("name", COMBINED)
def test_the_data_file_has_all_that_the_program_reads(name, tmp_path):
    model = build(*COMBINED[name])
    files = export(model)
    (tmp_path / "model.stan").write_text(files["model.stan"], encoding="utf-8")
    blocks = json.loads(translate(tmp_path / "model.stan", "--info"))
    reported = {*blocks["parameters"], *blocks["transformed parameters"], *blocks["generated quantities"]}
    assert {own.partition("[")[0] for own in Variables(model).names.values()} <= reported
    assert set(blocks["inputs"]) <= set(json.loads(files["model.json"]))


def test_a_categorys_label_stays_in_comments():
    table = {"y": ["*/ a", "b b", "c\n}"] * 4, "x": range(12)}
    program = emit(trivet.Model("y ~ x", table, family="categorical", priors={"b": "normal(0, 1)"}))
    assert "[0, mu2[n], mu3[n]]'" in program and "mubb" not in program


def test_the_prior_alone_compiles_nothing_new():
    assert emit(ZOO["prior alone"]()) == emit(build("y ~ x + (1 + x | g)"))


@pytest.mark.slow
@pytest.mark.parametrize("name", COMBINED)
def test_combined_features_have_the_harnesss_density_and_posterior(name):
    model = build(*COMBINED[name])
    assert_same_density(Stan(model).log_density, model)
    result = trivet.check(model, engines=["stan", "handrolled"], resolution=0.3, seed=1)
    assert result.verdict == "agree", result.models[0].sentence


@pytest.mark.slow
@pytest.mark.parametrize("name", ["inverse.gaussian", "bernoulli(log)", "zi(identity)"])
def test_a_posterior_against_the_edge_of_a_links_range_does_not_diverge(name):
    run = Stan(ZOO[name]()).sample([1, 2], 500)
    assert run.divergences < 10


@pytest.mark.slow
@pytest.mark.parametrize("name", ZOO)
def test_each_features_density(name):
    assert_same_density(Stan(ZOO[name]()).log_density, ZOO[name]())
