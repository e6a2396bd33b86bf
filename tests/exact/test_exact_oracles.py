"""The exact engine against closed forms, brute-force integration, certified values and brms."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from trivet.reference.exact import Exact

from trivet import Model, demo

LEVELS = np.array([1e-4, 0.025, 0.3, 0.5, 0.975, 1 - 1e-4])
FLAT = {"Intercept": "flat", "sigma": "flat"}


def table(rows, groups=4, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(2, 1, rows), np.arange(rows) % groups
    y = 1 + 0.5 * x + rng.normal(size=groups)[g] + rng.normal(size=rows)
    return {"y": y, "x": x, "z": rng.normal(size=rows), "g": g, "s": rng.uniform(0.5, 2, rows)}


@pytest.mark.parametrize("rows", [4, 5, 6, 9, 200, 50_000])
def test_flat_priors_give_student_t_coefficients_and_no_moments_that_dont_exist(rows):
    model = Model("y ~ x", table(rows), priors=FLAT)
    fit, [squares], *_ = np.linalg.lstsq(model.X, model.y)
    df = rows - 3
    coefficients = stats.t(df, fit, np.sqrt(squares / df * np.linalg.inv(model.X.T @ model.X).diagonal()))
    variance = stats.invgamma(df / 2, scale=squares / 2)

    found = Exact(model).marginals(LEVELS)

    assert coefficients.cdf(found.quantiles[:2].T) == pytest.approx(np.c_[LEVELS, LEVELS], abs=1e-9)
    assert variance.cdf(found.quantiles[2] ** 2) == pytest.approx(LEVELS, abs=1e-8)
    assert found.mean[:2] == pytest.approx(fit if df > 1 else [np.nan] * 2, nan_ok=True)
    assert found.sd[:2] == pytest.approx(coefficients.std() if df > 2 else [np.nan] * 2, nan_ok=True)
    assert np.isnan([found.mean[2], found.sd[2]]).tolist() == [df <= 1, df <= 2]


def brute_force(design, y, loc, prior_variances, error_variances, log_weights):
    """Each node's weight, and its conditional means and SDs, from the rows' dense covariance."""
    spread = prior_variances[:, None, :] * design
    covariance = spread @ design.T + error_variances[:, :, None] * np.eye(len(y))
    residual = y - design @ loc
    precision = np.linalg.inv(covariance)
    log_weights = log_weights - 0.5 * (np.linalg.slogdet(covariance)[1] + residual @ precision @ residual)
    weights = np.exp(log_weights - log_weights.max())
    means = loc + np.einsum("nrp,nr->np", spread, precision @ residual)
    variances = prior_variances - np.einsum("nrp,nrp->np", spread, precision @ spread)
    return weights / weights.sum(), means, np.sqrt(variances)


def assert_matches(model, names, weights, means, sds, scales):
    found = Exact(model).marginals(LEVELS)
    for name, mean, sd in zip(names, means.T, sds.T, strict=True):
        if name in model.parameters:
            at = model.parameters.index(name)
            assert stats.norm.cdf(found.quantiles[at, :, None], mean, sd) @ weights == pytest.approx(
                LEVELS, abs=1e-6
            )
            assert found.mean[at] == pytest.approx(weights @ mean, abs=1e-6)
            assert found.sd[at] ** 2 == pytest.approx(
                weights @ (sd**2 + (mean - weights @ mean) ** 2), rel=1e-5
            )
    for name, values in scales.items():
        assert found.mean[model.parameters.index(name)] == pytest.approx(weights @ values, rel=1e-5)


def nodes(*ranges):
    return [np.exp(axis.ravel()) for axis in np.meshgrid(*(np.arange(*span) for span in ranges))]


def test_a_group_sd_a_student_intercept_and_an_offset():
    priors = {
        "Intercept": "student_t(5, 1, 2)",
        "b": "normal(0.2, 1)",
        "sd": "gamma(4, 4)",
        "sigma": "gamma(6, 6)",
    }
    model = Model("y ~ x + offset(z) + (1 | g)", table(9, groups=3), priors=priors)
    sigma, sd, mixing = nodes((-3, 2.2, 0.17), (-4.6, 2.2, 0.22), (-7, 2.6, 0.4))
    log_weights = sum(
        stats.gamma(shape, scale=1 / shape).logpdf(x) + np.log(x)
        for shape, x in [(6, sigma), (4, sd), (2.5, mixing)]
    )
    design = np.c_[np.ones(9), model.X[:, 1] - model.X[:, 1].mean(), np.eye(3)[model.groups[0].index]]
    variances = np.c_[4 / mixing, np.ones_like(sd), sd**2, sd**2, sd**2]
    errors = np.outer(sigma**2, np.ones(9))
    found = brute_force(
        design, model.y - model.offset, np.r_[1, 0.2, 0, 0, 0], variances, errors, log_weights
    )
    names = ["Intercept", "b_x", *model.groups[0].effects]
    assert_matches(model, names, *found, {"sigma": sigma, "sd_g__Intercept": sd})


def test_a_learnt_prior_scale():
    priors = {
        "b": "normal(0, tau)",
        "b_Intercept": "normal(3, 2)",
        "tau": "exponential(1)",
        "sigma": "normal(1, 1)",
    }
    model = Model("y ~ 0 + Intercept + x + z", table(12), priors=priors)
    sigma, tau = nodes((-2, 2.2, 0.1), (-17, 3.5, 0.15))
    log_weights = stats.norm(1, 1).logpdf(sigma) - tau + np.log(sigma * tau)
    variances, errors = np.c_[np.full(len(tau), 4), tau**2, tau**2], np.outer(sigma**2, np.ones(12))
    found = brute_force(model.X, model.y, np.r_[3, 0, 0], variances, errors, log_weights)
    assert_matches(model, model.coefficients, *found, {"sigma": sigma, "tau": tau})


def test_sigma_beside_known_errors():
    priors = {"b": "normal(0, 2)", "sigma": "inv_gamma(3, 2)"}
    model = Model("y | se(s, sigma = TRUE) ~ 0 + Intercept + x", table(10), priors=priors)
    [sigma] = nodes((-4, 4, 0.02))
    log_weights = stats.invgamma(3, scale=2).logpdf(sigma) + np.log(sigma)
    errors = sigma[:, None] ** 2 + model.se**2
    found = brute_force(model.X, model.y, np.zeros(2), np.full((len(sigma), 2), 4.0), errors, log_weights)
    assert_matches(model, model.coefficients, *found, {"sigma": sigma})


def test_both_modes_of_sigma_count_when_the_prior_and_the_data_conflict():
    y = np.random.default_rng(1).normal(size=12)
    y = 14 + 0.02 * (y - y.mean()) / y.std()
    model = Model("y ~ 1", {"y": y}, priors={"Intercept": "normal(0, 1.2)", "sigma": "flat"})
    [sigma] = nodes((-7, 7, 0.01))
    errors = np.outer(sigma**2, np.ones(12))
    found = brute_force(model.X, y, np.zeros(1), np.full((len(sigma), 1), 1.44), errors, np.log(sigma))
    assert 0.001 < found[0][sigma < 1].sum() < 0.999
    assert_matches(model, model.coefficients, *found, {"sigma": sigma})


def test_constant_scales_and_correlations_give_one_normal():
    priors = {"b": "normal(0, 2)", "sd": "constant(0.7)", "cor_g__Intercept__x": "constant(-0.6)"}
    model = Model("y ~ 0 + Intercept + (1 + x | g)", table(12), priors=priors | {"sigma": "constant(1.5)"})
    [term] = model.groups
    design = np.c_[model.X, (np.eye(4)[term.index, :, None] * term.Z[:, None]).reshape(12, -1)]
    prior = np.diag(np.r_[0.25, np.zeros(8)])
    prior[1:, 1:] = np.kron(np.eye(4), np.linalg.inv(0.49 * np.array([[1, -0.6], [-0.6, 1]])))
    covariance = np.linalg.inv(design.T @ design / 2.25 + prior)
    mean, sd = covariance @ design.T @ model.y / 2.25, np.sqrt(covariance.diagonal())
    assert_matches(model, model.parameters, np.ones(1), mean[None], sd[None], {})


@pytest.mark.parametrize(
    ("name", "formula", "digits"),
    [
        ("Norris", "y ~ x1", 9),
        ("Pontius", "y ~ x1 + I(x1^2)", 9),
        ("Longley", "y ~ x1 + x2 + x3 + x4 + x5 + x6", 9),
        ("Filip", "y ~ x1 + " + " + ".join(f"I(x1^{power})" for power in range(2, 11)), 6),
    ],
)
@pytest.mark.parametrize("intercept", ["", "0 + Intercept + "])
def test_nist_certified_coefficients(shared, name, formula, digits, intercept):
    text = (shared / "data" / "nist" / f"{name}.dat").read_text()
    certified = [float(value) for value in re.findall(r"^ +B\d+ +(\S+)", text, re.MULTILINE)]
    rows = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:])
    data = {f"x{j}" if j else "y": column for j, column in enumerate(rows.T)}
    model = Model(
        formula.replace("~ ", f"~ {intercept}"), data, priors={"sigma": "flat"} if intercept else FLAT
    )
    assert Exact(model).marginals(LEVELS).mean[:-1] == pytest.approx(certified, rel=10.0**-digits, abs=0)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_demo_has_the_real_study_s_posterior(shared, number):
    real = Exact(Model.from_file(shared / "cases" / f"ern{number}.toml")).marginals(LEVELS)
    synthetic = Exact(demo.models()[number - 1]).marginals(LEVELS)
    for field in ("mean", "sd", "quantiles"):
        assert getattr(synthetic, field) == pytest.approx(getattr(real, field), abs=1e-8, rel=0)


CASES = "ern1 ern2 ern3 ern3_centred ern3_ridge homework_multilevel ocd_defaults ocd_trials"
POSTERIORDB = "pdb_earnings pdb_eight_schools pdb_kidiq pdb_kilpisjarvi pdb_sblrc"


@pytest.mark.parametrize("name", [*CASES.split(), *POSTERIORDB.split()])
def test_outside_references(shared, name):
    model = Model.from_file(shared / "cases" / f"{name}.toml")
    found = Exact(model).marginals(np.array([0.025, 0.975]))
    mine = pd.DataFrame(np.c_[found.mean, found.sd, found.quantiles], model.parameters)
    reference = pd.read_csv(shared / "cases" / f"{name}.ref.csv", index_col=0)
    errors = (mine.loc[reference.index].to_numpy() - reference.iloc[:, :4]) / reference.iloc[:, 4:].to_numpy()
    # About 400 statistics in all, each with an estimated error: Bonferroni at 0.1% is 4.7.
    assert abs(errors).max(axis=None) < 4.7
