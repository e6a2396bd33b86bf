"""Saved brms fits as targets."""

import lzma
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trivet
from trivet import distributions
from trivet.cli import main
from trivet.draws import load_draws
from trivet.errors import InputError
from trivet.targets.brms import formula_in, open_fit

FIT = Path(__file__).with_name("small_fit.rds")


def test_a_real_fit_gives_its_model_and_its_draws():
    fit = open_fit(FIT)
    assert (fit.model.formula, fit.model.family, len(fit.model.y)) == ("y ~ x + f + (1 | g)", "gaussian", 24)
    assert [str(fit.model.priors[name]) for name in ("b_flowdose", "sd_g__Intercept")] == [
        "normal(0, 20)",
        "exponential(0.05)",
    ]
    assert fit.model.describe().baselines == {"f": "high"} and not fit.model.describe().notes
    assert [len(chain) for chain in fit.draws.chains] == [500, 500] and fit.draws.versions["brms"] == "2.23.0"
    assert set(fit.model.parameters) <= set(load_draws(FIT).names) and fit.only is None


@pytest.mark.slow
def test_one_command_checks_the_fit(capsys):
    assert main(["check", str(FIT), "--engines", "handrolled", "--resolution", "0.8", "--seed", "1"]) == 0
    assert capsys.readouterr().out.startswith("Agree: brms and handrolled")


def edited(tmp_path, old, new):
    content = lzma.decompress(FIT.read_bytes())
    assert old in content
    (tmp_path / "fit.rds").write_bytes(content.replace(old, new))
    return tmp_path / "fit.rds"


def test_a_fit_that_no_formula_covers_runs_nothing_unasked(tmp_path, monkeypatch):
    path = edited(tmp_path, b"normal(0, 20)", b"gumbel(0, 20)")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a program was started"))
    with pytest.raises(InputError, match=r"No formula of trivet's covers fit.rds.*gumbel.*add --run-code"):
        trivet.check(path)
    monkeypatch.setenv("TRIVET_RSCRIPT", str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"no Rscript.*portable.R fit.rds copy.rds"):
        trivet.check(path, run_code=True)


def test_draws_of_other_parameters_than_the_formulas_are_noticed(tmp_path):
    with pytest.raises(InputError, match="and its draws differ in b_flowdose, b_fhighest"):
        open_fit(edited(tmp_path, b"b_flowdose", b"b_fhighest"))


def test_other_files_are_named(tmp_path):
    (tmp_path / "cut.rds").write_bytes(lzma.decompress(FIT.read_bytes())[:5000])
    with pytest.raises(InputError, match="cut short"):
        trivet.check(tmp_path / "cut.rds")
    with pytest.raises(InputError, match=r"holds no brmsfit, but another object \(stanreg\)"):
        trivet.check(edited(tmp_path, b"\x07brmsfit", b"\x07stanreg"))
    with pytest.raises(InputError, match="checked by itself"):
        trivet.check([FIT, FIT])


DATA = """set.seed(1); n <- 40
d <- data.frame(x = rnorm(n), z = runif(n, 1, 2), f = factor(c("m", "b b", "a", "m"), c("m", "b b", "a")),
  g = rep(letters[1:5], each = 8), t = rep(1:8, 5), y = rnorm(n), k = rpois(n, 3), o = rep(1:4, 10),
  c = rep(c(0, 0, 1, 0), 10), p = runif(n))
write.csv(d, "d.csv", row.names = FALSE)
summed <- d; contrasts(summed$f) <- contr.sum(3)
gappy <- d; gappy$y[1] <- NA"""
# brm()'s arguments, and the same model as one would write it for trivet.
KINDS = {
    "y ~ x * f + I(x^2) + scale(z) + poly(p, 2) + offset(z) + (1 + x || g), d": (
        "y ~ x * f + I(x^2) + scale(z) + poly(p, 2) + offset(z) + (1 + x || g)",
        {},
    ),
    "bf(y ~ x + f + (1 + x | i | g), sigma ~ x + (1 | i | g), nu = 4), d, student(), c(prior(normal(0, 1), "
    "lb = 0), prior(normal(1, 2), coef = x), prior(lkj(2), class = cor), prior(exponential(1), class = sd, "
    "group = g, dpar = sigma), prior(cauchy(0, 1), class = sd, group = g, coef = x))": (
        "bf(y ~ x + f + (1 + x | i | g), sigma ~ x + (1 | i | g), nu = 4)",
        {
            "family": "student",
            "priors": {
                "b": "normal(0, 1, lb = 0)",
                "b_x": "normal(1, 2)",
                "cor": "lkj(2)",
                "sd_g__sigma_Intercept": "exponential(1)",
                "sd_g__x": "cauchy(0, 1)",
            },
        },
    ),
    "o ~ x, d, cumulative('probit'), prior(normal(-1, 1), class = Intercept, coef = 1)": (
        "o ~ x",
        {"family": "cumulative(probit)", "priors": {"Intercept[1]": "normal(-1, 1)"}},
    ),
    "f ~ x, d, categorical(refcat = 'a'), prior(normal(0, 1), dpar = mum)": (
        "f ~ x",
        {"family": 'categorical(refcat = "a")', "priors": {"b_mum": "normal(0, 1)"}},
    ),
    "z | cens(c) + weights(p) ~ 0 + Intercept + x, d, Gamma('log')": (
        "z | cens(c) + weights(p) ~ 0 + Intercept + x",
        {"family": "Gamma(link = log)"},
    ),
    "bf(k ~ x, zi ~ z), d, zero_inflated_negbinomial(link_zi = 'identity')": (
        "bf(k ~ x, zi ~ z)",
        {"family": "zero_inflated_negbinomial(link_zi = identity)"},
    ),
    "k ~ x, d, hurdle_poisson()": ("k ~ x", {"family": "hurdle_poisson"}),
    "k ~ x + ar(t, g), d, poisson()": ("k ~ x + ar(t, g)", {"family": "poisson"}),
    "y ~ x + z, d, student(), prior(horseshoe(2))": (
        "y ~ x + z",
        {"family": "student", "priors": {"b": "horseshoe(2)"}},
    ),
    "y ~ f, summed": ("y ~ f", {"contrasts": {"f": "sum"}}),
    "bf(y ~ x, center = FALSE), d, prior = prior(normal(0, 1)), sample_prior = 'only'": (
        "bf(y ~ x, center = FALSE)",
        {"priors": {"b": "normal(0, 1)"}, "sample_prior": "only"},
    ),
}
UNCOVERED = {
    "y ~ mo(o), d": "monotonic",
    "y ~ scale(x), gappy": r"scale\(x\) can't be computed again",
    "y ~ x, d, stanvars = stanvar(scode = 'target += sigma;', block = 'model')": "stanvars",
    "y ~ x, d, prior = prior_string('target += -b[1]^2', check = FALSE)": "adds to the target",
    "bf(y ~ a * x, a ~ 1, nl = TRUE), d, prior = prior(normal(0, 1), nlpar = a)": "non-linear",
    "bf(mvbind(y, z) ~ x) + set_rescor(FALSE), d": "several responses",
}


@pytest.mark.r
def test_fits_of_many_kinds_are_the_models_that_one_would_write(rscript, tmp_path):
    calls = [f"saveRDS(brm({one}, empty = TRUE), '{at}.rds')" for at, one in enumerate([*KINDS, *UNCOVERED])]
    (tmp_path / "fits.R").write_text("\n".join(["library(brms)", DATA, *calls]))
    subprocess.run([rscript, "fits.R"], cwd=tmp_path, check=True, capture_output=True)
    table = pd.read_csv(tmp_path / "d.csv")
    table["f"] = pd.Categorical(table.f, ["m", "b b", "a"])
    for at, (formula, options) in enumerate(KINDS.values()):
        found, written = formula_in(tmp_path / f"{at}.rds"), trivet.Model(formula, table, **options)
        assert found.parameters == written.parameters and found.features == written.features, formula
        assert found.prior_supports == written.prior_supports, formula
        points = distributions.spread_of_points(written, np.random.default_rng(1), 5)
        for density in (distributions.log_prior, distributions.log_likelihood):
            assert density(found, points) == pytest.approx(density(written, points), rel=1e-9), formula
    for at, said in enumerate(UNCOVERED.values(), len(KINDS)):
        with pytest.raises(InputError, match=said):
            formula_in(tmp_path / f"{at}.rds")


SMOOTHS = (
    "y ~ s(x, k = 5), d, prior = prior(exponential(2), class = sds, coef = 's(x, k = 5)')",
    "bf(y ~ f + s(z, by = f, k = 4) + s(x, by = p, k = 3), sigma ~ s(p)), d",
    "y ~ s(x, k = 6) + ar(t, g), d[order(d$p), ]",
    "o ~ s(t, k = 5), d[-c(1, 2, 9, 17), ], cumulative()",  # evenly spaced, and so with two scales
    "f ~ s(x, k = 4), d, categorical(), set_prior('normal(0, 1)', dpar = c('mubb', 'mua'))",
)


@pytest.mark.r
def test_a_fits_smooths_have_the_basis_that_brms_sampled_in(rscript, tmp_path):
    calls = [
        f"fit <- brm({one}, empty = TRUE); saveRDS(fit, '{at}.rds'); s <- standata(fit); "
        f"rows <- attr(s, 'old_order'); s <- do.call(cbind, s[grep('^[XZ]s', names(s))]); "
        f"write.csv(if (is.null(rows)) s else s[rows, ], '{at}.csv', row.names = FALSE)"
        for at, one in enumerate(SMOOTHS)
    ]
    (tmp_path / "fits.R").write_text("\n".join(["library(brms)", DATA, *calls]))
    subprocess.run([rscript, "fits.R"], cwd=tmp_path, check=True, capture_output=True)
    for at, call in enumerate(SMOOTHS):
        model = formula_in(tmp_path / f"{at}.rds")
        columns = [
            part
            for one in model.predictors.values()
            for part in (*(smooth.Z for smooth in one.smooths), one.X[:, -one.uncentred :])
        ]
        assert np.hstack(columns) == pytest.approx(pd.read_csv(tmp_path / f"{at}.csv").to_numpy()), call
        assert "two scales" not in " ".join(model.describe().notes), call
    assert str(formula_in(tmp_path / "0.rds").priors["sds_sx_1"]) == "exponential(2)"


def port_of_the_fit(rename):
    """The fit's own chains in reverse, as another party's under other names."""
    draws = load_draws(FIT)
    values = np.array(draws.chains)[:, ::-1] * (1 + 1e-4)
    return {rename(name): values[..., at] for at, name in enumerate(draws.names) if rename(name)}


def as_rstanarm(name):
    if effect := re.fullmatch(r"r_g\[(\w),Intercept\]", name):
        return f"b[(Intercept) g:{effect[1]}]"
    return {"b_Intercept": "(Intercept)", "b_x": "x", "b_flowdose": "flow dose", "sigma": "sigma"}.get(name)


def test_compare_reads_other_libraries_names_by_a_fits_model():
    port, parameters = port_of_the_fit(as_rstanarm), formula_in(FIT).parameters
    port["Sigma[g:(Intercept),(Intercept)]"] = port_of_the_fit(str)["sd_g__Intercept"] ** 2
    port["mean_PPD"] = port["x"]
    result = trivet.compare({"brms": FIT, "port": port}, resolution=1, seed=1).models[0]
    assert set(result.engines["port"].parameters) == set(parameters) and not result.not_compared
    assert "Matched by rstanarm's names" in " ".join(result.notes)
    more = trivet.compare({"brms": FIT, "port": port | {"z": port["x"]}}, resolution=1, seed=1)
    assert more.verdict == "inconclusive" and "nothing matches z of port" in more.sentence


def test_a_ports_intercept_isnt_taken_for_brmss_centred_one():
    port = port_of_the_fit(lambda name: {"b_Intercept": "Intercept", "Intercept": None}.get(name, name))
    result = trivet.compare({"brms": FIT, "port": port}, resolution=1, seed=1)
    assert result.verdict == "inconclusive" and "b_Intercept of brms and Intercept of port" in result.sentence
    assert set(result.models[0].not_compared) == {"b_Intercept", "Intercept"}
