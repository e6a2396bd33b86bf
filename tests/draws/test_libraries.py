"""Other libraries' names for a formula's parameters."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import ndtr

import trivet
from trivet import distributions
from trivet.diagnosis.library_priors import LIBRARIES
from trivet.draws import load_draws, match, rename
from trivet.errors import InputError

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(2, 1, 48),
        "f": ["a", "b, c", "d"] * 16,
        "h": np.repeat(["u", "v"], 24),
        "g": np.tile(np.repeat(["n e", "s", "w", "z:1"], 3), 4),
        "y": RNG.normal(size=48),
        "k": RNG.poisson(1.5, 48),
        "z": RNG.gamma(3, size=48),
        "p": RNG.uniform(size=48),
        "b": RNG.integers(0, 2, 48),
        "o": RNG.integers(1, 4, 48),
    }
)


def matched(source, model, map=None):
    draws = match(rename(load_draws(source), map), model.parameters, model=model)
    return dict(zip(draws.names, np.vstack(draws.chains).T, strict=True)), " ".join(draws.notes)


@pytest.mark.parametrize("name", ["cbpp", "sleep"])
def test_bambis_files_match_with_no_option(shared, name):
    path, model = shared / f"ports/bambi_{name}.nc", trivet.Model.from_file(shared / f"ports/{name}.toml")
    found, notes = matched(path, model)
    assert "Matched by Bambi's names: b_Intercept = Intercept; " in notes
    with xr.open_datatree(path) as tree:
        for parameter, values in found.items():
            if effect := re.fullmatch(r"r_(\w+)\[(\d+),(\w+)\]", parameter.replace("Intercept", "1")):
                own = tree.posterior[f"{effect[3]}|{effect[1]}"].loc[:, :, effect[2]]
            elif sd := re.fullmatch(r"sd_(\w+)__(\w+)", parameter.replace("Intercept", "1")):
                own = tree.posterior[f"{sd[2]}|{sd[1]}_sigma"]
            elif parameter.startswith("b_period"):
                own = tree.posterior["period"].loc[:, :, parameter[-1]]
            elif parameter.startswith("cor_"):
                own = 0 * tree.posterior["sigma"]
            else:
                own = tree.posterior[parameter.removeprefix("b_")]
            np.testing.assert_array_equal(values, own.values.ravel())


def test_bambis_other_baseline_is_named(shared):
    model = trivet.Model.from_file(shared / "ports/cbpp.toml")
    with xr.open_datatree(shared / "ports/bambi_cbpp.nc") as tree:
        other = tree.posterior.to_dataset().assign_coords(period_dim=["1", "2", "3"])
        with pytest.raises(InputError, match="period has 4 as its baseline in the draws, and 1 in the model"):
            matched(other, model)


# Bambi's formulas and family, and brms's.
PORTS = [
    (
        ["y ~ x * f * h + I(x**2) + np.log(z) + (1 + x + h | g)"],
        "gaussian",
        "y ~ x * f * h + I(x^2) + log(z) + (1 + x + h || g)",
        "gaussian",
    ),
    (
        ["y ~ 0 + C(o) + poly(x, 2) + (1 | g:h)", "sigma ~ x + (1 | g)"],
        "t",
        "bf(y ~ 0 + factor(o) + poly(x, 2) + (1 | g:h), sigma ~ x + (1 | g))",
        "student",
    ),
    (
        ["k ~ x", "psi ~ h + (1 | g)"],
        "zero_inflated_negativebinomial",
        "bf(k ~ x, zi ~ h + (1 | g))",
        "zero_inflated_negbinomial",
    ),
    (["k ~ x"], "hurdle_poisson", "k ~ x", "hurdle_poisson"),
    (["p ~ x"], "beta", "p ~ x", "beta"),
    (["z ~ x"], "weibull", "z ~ x", "weibull"),
    (["y ~ x"], "exgaussian", "y ~ x", "exgaussian"),
    (["b ~ x + f + (1 | g)"], "bernoulli", "b ~ x + f + (1 | g)", "bernoulli"),
    (["f ~ x + h"], "categorical", "f ~ x + h", "categorical"),
    (["f ~ x"], "cumulative", "o ~ x", "cumulative"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("formulas", "family", "formula", "own_family"), PORTS)
def test_the_matches_give_bambis_own_likelihood_and_priors(formulas, family, formula, own_family):
    bambi = pytest.importorskip("bambi")
    import pytensor

    data = DATA.assign(o=pd.factorize(DATA.f)[0] + 1) if family == "cumulative" else DATA
    model = trivet.Model(formula, data, family=own_family, priors={"b": "normal(0, 1)"})
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        port = bambi.Model(bambi.Formula(*formulas), data, family=family)
        port.build()
        inner, rng = port.backend.model, np.random.default_rng(1)
        point = {name: rng.normal(0, 0.2, np.shape(value)) for name, value in inner.initial_point().items()}
        names = [one.name for one in inner.unobserved_value_vars if one.name in inner.named_vars]
        outputs = [one for one in inner.unobserved_value_vars if one.name in names]
        *values, expected = inner.compile_fn([*outputs, inner.observedlogp], inputs=inner.value_vars)(point)
        arrays = {
            name: (
                ("chain", "draw", *inner.named_vars_to_dims.get(name, ())),
                np.tile(value, (1, 4) + (1,) * np.ndim(value)),
            )
            for name, value in zip(names, values, strict=True)
            if "__obs__" not in inner.named_vars_to_dims.get(name, ())
        }
        coords = {name: list(labels) for name, labels in inner.coords.items()} | {
            "chain": [0],
            "draw": range(4),
        }
        tree = xr.DataTree.from_dict({"posterior": xr.Dataset(arrays, coords)})
        fit = port.backend._clean_results(tree, omit_offsets=True, include_response_params=False)
    found = np.array([values[:1] for values in matched(fit, model)[0].values()]).T
    assert distributions.log_likelihood(model, found)[0] == pytest.approx(expected, rel=1e-6)
    if family in ("gaussian", "bernoulli", "beta"):
        ours, theirs = LIBRARIES["Bambi"](model), port.parameters[port.family.likelihood.parent].terms
        assert ours["b_x"].args[1] == pytest.approx(theirs["x"].prior.args["sigma"])
        assert ours["Intercept"].args[1] == pytest.approx(theirs["Intercept"].prior.args["sigma"])
        if "1|g" in theirs:
            assert ours["sd_g__Intercept"].args[1] == pytest.approx(
                theirs["1|g"].prior.args["sigma"].args["sigma"]
            )


def test_rstanarms_covariances_become_sds_and_correlations():
    model = trivet.Model("k ~ x:f + (1 + x | g)", DATA[DATA.g < "t"], family="negbinomial")
    own = {"(Intercept)": 1, "x:fa": 2, "fb, c:x": 3, "x:fd": 4, "reciprocal_dispersion": 5}
    own |= {"b[(Intercept) g:n_e]": 6, "b[x g:n_e]": 7, "b[(Intercept) g:s]": 8, "b[x g:s]": 9}
    own |= {"Sigma[g:(Intercept),(Intercept)]": 4, "Sigma[g:x,(Intercept)]": -3, "Sigma[g:x,x]": 9}
    found, notes = matched(pd.DataFrame(own, range(20)) * (1 + 1e-9 * RNG.normal(size=(20, 12))), model)
    assert [round(values[0], 3) for values in found.values()] == [1, 2, 3, 4, 2, 3, -0.5, 5, 6, 7, 8, 9]
    assert "rstanarm's names" in notes and "sd_g__x = sqrt(Sigma[g:x,x])" in notes


@pytest.mark.r
def test_what_mcmcpack_saves_matches_with_no_option(rscript, tmp_path):
    DATA.to_csv(tmp_path / "d.csv", index=False)
    script = """library(MCMCpack); d <- read.csv("d.csv")
    saveRDS(MCMCregress(y ~ x + f, d, mcmc = 20000), "plain.rds")
    saveRDS(MCMCoprobit(o ~ x, d, mcmc = 500), "ordinal.rds")
    saveRDS(MCMChregress(y ~ x, ~x, "g", d, mcmc = 1000, r = 2, R = diag(2)), "levels.rds")"""
    subprocess.run([rscript, "-e", script], cwd=tmp_path, check=True, capture_output=True)
    priors = {"Intercept": "flat", "sigma^2": "inv_gamma(0.0005, 0.0005)"}
    options = {"draws": tmp_path / "plain.rds", "engines": "exact", "seed": 1}
    assert trivet.check(trivet.Model("y ~ x + f", DATA, priors=priors), **options).verdict == "agree"
    wrong = trivet.check(trivet.Model("y ~ x + f", DATA, priors={"b": "normal(0, 0.2)"}), **options).models[0]
    assert any("MCMCpack's own default priors" in cause.text for cause in wrong.causes)

    found, _ = matched(tmp_path / "ordinal.rds", trivet.Model("o ~ x", DATA, family="cumulative(probit)"))
    for cut in (1, 2):
        share = ndtr(found[f"b_Intercept[{cut}]"] - found["b_x"] * DATA.x.mean())
        assert share.mean() == pytest.approx((DATA.o <= cut).mean(), abs=0.1)
    found, _ = matched(tmp_path / "levels.rds", trivet.Model("y ~ x + (1 + x | g)", DATA))
    assert abs(found["cor_g__Intercept__x"]).max() < 1


@pytest.mark.parametrize(
    ("term", "shape", "entry"),
    [
        ("1", (4,), "u=r_g"),
        ("1", (4,), "u=r_g[*,Intercept]"),
        ("1 + x", (4, 2), "u=r_g"),
        ("1 + x", (2, 4), "u=r_g"),
    ],
)
def test_one_map_takes_an_indexed_array_to_a_group_term(term, shape, entry):
    model = trivet.Model(f"y ~ 1 + ({term} | g)", DATA)
    u = RNG.normal(size=(1, 20, *shape))
    others = {name: RNG.uniform(size=(1, 20)) for name in model.parameters if not name.startswith("r_")}
    found, notes = matched(others | {"u": u}, model, entry)
    expected = u[0].swapaxes(1, 2) if shape == (2, 4) else u[0]
    np.testing.assert_array_equal(
        np.array([found[name] for name in model.terms[0].effects]).T, expected.reshape(20, -1)
    )
    assert "in the order of the model's levels: r_g[n.e,Intercept] = r_g[1" in notes
    with pytest.raises(InputError, match=r"no column for r_g\["):
        matched(others | {"u": RNG.normal(size=(1, 20, 3))}, model, entry)
