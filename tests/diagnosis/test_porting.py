"""The usual slips of a port."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import trivet
from trivet.draws import load_draws

RNG = np.random.default_rng(0)
DATA = {"x": RNG.normal(3, 1, 12), "y": RNG.normal(size=12), "k": RNG.negative_binomial(1, 0.2, 12)}
DATA["y"] += 2 * DATA["x"]


def draws_of(model, engine="exact"):
    run = trivet.engine.load(engine)(model).sample([1, 2, 3, 4], 4000)
    return dict(zip(model.parameters, np.moveaxis(run.draws, -1, 0), strict=True))


def causes(model, draws, engine="exact", **options):
    result = trivet.check(model, draws=draws, engines=engine, seed=1, **options).models[0]
    assert result.verdict == "disagree"
    return {cause.id: cause.text for cause in result.causes}


@pytest.mark.slow
def test_bambis_autoscaled_priors_are_named():
    x, y = DATA["x"], DATA["y"]
    slope = 2.5 * y.std() / x.std()
    intercept = f"normal({y.mean()}, {np.hypot(2.5 * y.std(), slope * x.mean())})"
    priors = {"b": f"normal(0, {slope})", "Intercept": intercept, "sigma": f"student_t(4, 0, {y.std()})"}
    port = draws_of(trivet.Model("y ~ x", DATA, priors=priors))
    port = replace(
        load_draws({name.removeprefix("b_"): one for name, one in port.items()}), versions={"bambi": "0.21"}
    )
    found = causes(trivet.Model("y ~ x", DATA, priors={"b": "normal(0, 1)", "sigma": "exponential(2)"}), port)
    assert (
        next(iter(found)) == "default-priors" and f"b_x ~ normal(0, {slope:.3g})" in found["default-priors"]
    )


@pytest.mark.slow
def test_a_default_prior_on_a_variance_is_shown_on_that_variance():
    port = draws_of(
        trivet.Model("y ~ x", DATA, priors={"Intercept": "flat", "sigma^2": "inv_gamma(5e-4, 5e-4)"})
    )
    port = replace(load_draws(port), versions={"mcmcpack": "1.7"})
    found = causes(trivet.Model("y ~ x", DATA, priors={"Intercept": "flat", "sigma": "exponential(5)"}), port)
    assert "sigma^2 ~ inv_gamma(0.0005, 0.0005). Give MCMCpack" in found["default-priors"]


@pytest.mark.slow
def test_an_inverted_dispersion_is_named():
    def model(key):
        return trivet.Model("k ~ 1", DATA, family="negbinomial", priors={key: "gamma(2, 1)"})

    port = draws_of(model("1/shape"), "handrolled")
    assert "inverted-dispersion" in causes(model("shape"), port | {"shape": 1 / port["shape"]}, "handrolled")


@pytest.mark.slow
@pytest.mark.parametrize("only", [None, "b_*,sd_*,sigma,r_*"])
def test_bambis_missing_correlation_is_named(shared, only):
    model, port = shared / "ports/sleep.toml", shared / "ports/bambi_sleep.nc"
    assert next(iter(causes(model, port, "handrolled", only=only))) == "uncorrelated-effects"


@pytest.mark.slow
def test_a_bambi_model_is_a_party_under_its_own_names():
    bambi = pytest.importorskip("bambi")
    data = pd.DataFrame(DATA | {"f": ["3", "2", "4"] * 4})
    normal = bambi.Prior("Normal", mu=0, sigma=3)
    priors = {"Intercept": normal, "common": normal, "sigma": bambi.Prior("Exponential", lam=1)}
    model = trivet.Model(
        "y ~ x + f",
        data,
        priors={"Intercept": "normal(0, 3)", "b": "normal(0, 3)", "sigma": "exponential(1)"},
    )
    port = bambi.Model("y ~ x + f", data, priors=priors)
    result = trivet.check(model, parties={"port": port}, engines="exact", resolution=0.25, seed=1)
    assert result.verdict == "agree"


@pytest.mark.slow
def test_a_right_port_to_bambi_agrees(shared):
    assert (
        trivet.check(shared / "ports/cbpp.toml", draws=shared / "ports/bambi_cbpp.nc", seed=1).verdict
        == "agree"
    )
