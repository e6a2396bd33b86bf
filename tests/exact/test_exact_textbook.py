"""The exact engine under textbook priors, bounds and weights, against closed forms and brute force."""

import numpy as np
import pytest
from scipy import stats
from trivet.reference.exact import Exact

from tests.exact.test_exact_oracles import LEVELS, assert_matches, brute_force, nodes, table
from trivet import Model, distributions
from trivet.errors import UnsupportedModelError

# The wing lengths of Grogan and Wirth's nine midges, as in chapters 5 and 6 of Hoff's first course.
MIDGES = {"y": np.array([1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08])}


def assert_quantiles(found, expected, within=1e-8):
    assert expected.cdf(found) == pytest.approx(LEVELS, abs=within)


@pytest.mark.parametrize("noise", [{"1/sigma^2": "gamma(0.5, 0.005)"}, {"sigma^2": "inv_gamma(0.5, 0.005)"}])
@pytest.mark.parametrize(("kappa", "scale"), [(1, "sigma"), (4, "sigma / sqrt(4)")])
def test_hoffs_conjugate_normal_model(noise, kappa, scale):
    y, model = MIDGES["y"], Model("y ~ 1", MIDGES, priors={"Intercept": f"normal(1.9, {scale})"} | noise)
    squares = 0.01 + 9 * y.var() + kappa * 9 / (kappa + 9) * (y.mean() - 1.9) ** 2
    theta, sigma = Exact(model).marginals(LEVELS).quantiles
    assert_quantiles(
        theta, stats.t(10, (kappa * 1.9 + y.sum()) / (kappa + 9), (squares / 10 / (kappa + 9)) ** 0.5)
    )
    assert_quantiles(sigma**2, stats.invgamma(5, scale=squares / 2))


def test_hoffs_semiconjugate_normal_model():
    model = Model(
        "y ~ 1", MIDGES, priors={"Intercept": "normal(1.9, 0.95)", "1/sigma^2": "gamma(0.5, 0.005)"}
    )
    [precision] = nodes((-4, 7, 0.02))
    log_weights = stats.gamma(0.5, scale=200).logpdf(precision) + np.log(precision)
    variances, errors = np.full((len(precision), 1), 0.95**2), np.outer(1 / precision, np.ones(9))
    found = brute_force(model.X, model.y, np.array([1.9]), variances, errors, log_weights)
    assert_matches(model, model.coefficients, *found, {"sigma": precision**-0.5})


def test_a_flat_prior_on_log_sigma_gives_weighted_least_squares():
    rows = table(15) | {"w": np.arange(15) / 4}
    model = Model("y | weights(w) ~ x", rows, priors={"Intercept": "flat", "log(sigma)": "flat"})
    X, root, df = model.X * np.sqrt(rows["w"])[:, None], np.sqrt(rows["w"]), rows["w"].sum() - 2
    fit, [squares], *_ = np.linalg.lstsq(X, model.y * root)
    _, slope, sigma = Exact(model).marginals(LEVELS).quantiles
    assert_quantiles(slope, stats.t(df, fit[1], np.sqrt(squares / df * np.linalg.inv(X.T @ X)[1, 1])))
    assert_quantiles(sigma**2, stats.invgamma(df / 2, scale=squares / 2))


@pytest.mark.parametrize(
    ("prior", "lower", "upper"),
    [
        ("uniform(0, 100)", 0, 100),
        ("uniform(1.2, 1.5)", 1.2, 1.5),
        ("uniform(0, 0.6)", 0, 0.6),
        ("flat(lb = 3)", 3, np.inf),
    ],
)
def test_bounds_cut_sigmas_posterior_where_they_fall(prior, lower, upper):
    model = Model("y ~ 1", table(12), priors={"Intercept": "flat", "sigma": prior})
    whole = stats.invgamma(5, scale=6 * model.y.var())
    exact, (start, end) = Exact(model), whole.cdf(np.square([lower, upper]))
    shares = (whole.cdf(exact.marginals(LEVELS).quantiles[1] ** 2) - start) / (end - start)
    assert shares == pytest.approx(LEVELS, abs=1e-7)
    drawn = exact.sample([1], 5000).draws[0, :, 1]
    assert stats.kstest((whole.cdf(drawn**2) - start) / (end - start), "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    "priors",
    [
        {"b": "double_exponential(0.5, 0.3)", "sigma": "lognormal(0, 0.3)"},
        {"b": "logistic(0, 0.2)", "sigma^2": "logistic(1, 0.5)"},
        {"b": "logistic(-20, 0.1)", "log(sigma)": "normal(0, 0.02)"},
        {"b": "student_t(4, 0, 0.2 * sigma)", "sigma": "double_exponential(0, 1)"},
        {"b": "double_exponential(0, 0.2 * sigma)", "1/sigma": "beta(4, 3)"},
    ],
    ids=str,
)
def test_other_priors_against_the_harnesss_density_on_a_grid(priors):
    model = Model("y ~ 0 + x", table(14), priors=priors)
    found = Exact(model).marginals(np.array([1e-9, 1 - 1e-9]))
    grid = np.stack(
        np.meshgrid(*(np.linspace(*ends, n) for ends, n in zip(found.quantiles, (700, 200), strict=True))), -1
    )
    points = grid.reshape(-1, 2)
    density = distributions.log_likelihood(model, points) + distributions.log_prior(model, points)
    weights = np.exp(density - density.max())
    mean = np.average(points, axis=0, weights=weights)
    assert (mean - found.mean) / found.sd == pytest.approx([0, 0], abs=1e-3)  # the grid's error at a kink
    assert np.average((points - mean) ** 2, axis=0, weights=weights) == pytest.approx(found.sd**2, rel=1e-3)


def test_a_learnt_scale_in_units_of_sigma():
    priors = {"b": "normal(0, tau * sigma)", "tau^2": "inv_gamma(3, 2)", "sigma^2": "inv_gamma(2, 2)"}
    model = Model("y ~ 0 + x + z", table(10), priors=priors)
    sigma2, tau2 = nodes((-3, 6, 0.15), (-4, 8, 0.2))
    log_weights = stats.invgamma(2, scale=2).logpdf(sigma2) + stats.invgamma(3, scale=2).logpdf(tau2)
    variances, errors = np.outer(sigma2 * tau2, np.ones(2)), np.outer(sigma2, np.ones(10))
    found = brute_force(model.X, model.y, np.zeros(2), variances, errors, log_weights + np.log(sigma2 * tau2))
    assert_matches(model, model.coefficients, *found, {"sigma": sigma2**0.5, "tau": tau2**0.5})


def test_a_smooth_of_a_lognormal_response():
    rows = table(14) | {"t": np.exp(table(14)["y"])}
    priors = {
        "b": "normal(0, 2)",
        "Intercept": "normal(0, 2)",
        "sds": "gamma(4, 2)",
        "sigma": "constant(1.2)",
    }
    model = Model("t ~ s(x, k = 5)", rows, family="lognormal", priors=priors)
    [smooth], [sd] = model.smooths, nodes((-7, 3.5, 0.05))
    variances, errors = np.c_[np.full((len(sd), 2), 4), sd**2, sd**2, sd**2], np.full((len(sd), 14), 1.44)
    log_weights = stats.gamma(4, scale=0.5).logpdf(sd) + np.log(sd)
    found = brute_force(np.c_[model.X, smooth.Z], rows["y"], np.zeros(5), variances, errors, log_weights)
    assert_matches(model, [*model.coefficients, *smooth.effects], *found, {smooth.sd: sd})


def test_levels_with_a_known_covariance():
    import pandas as pd

    A = pd.DataFrame((-0.5) ** abs(np.subtract.outer(range(4), range(4))), list("0123"), list("0123"))
    priors = {"sd": "constant(0.7)", "sigma": "constant(1.5)"}
    model = Model("y ~ 0 + (1 | gr(g, cov = A))", table(12), data2={"A": A}, priors=priors)
    design = np.eye(4)[model.groups[0].index]
    covariance = np.linalg.inv(design.T @ design / 2.25 + np.linalg.inv(0.49 * A.to_numpy()))
    mean, sd = covariance @ design.T @ model.y / 2.25, np.sqrt(covariance.diagonal())
    assert_matches(model, model.parameters, np.ones(1), mean[None], sd[None], {})


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x", {"priors": {"b": "normal(0, 1, lb = 0)"}}, "b_x has bounds"),
        ("y ~ x", {"priors": {"b": "horseshoe(1)"}}, "horseshoe"),
        ("y ~ x", {"priors": {"sigma": "double_exponential(1, 1)"}}, "kink"),
        ("y | trunc(lb = -9) ~ x", {}, r"trunc\(\)"),
        ("y ~ x + ar()", {}, r"ar\(\)"),
        ("y ~ 1", {"sample_prior": "only"}, "prior alone"),
        ("y | se(s, sigma = TRUE) + weights(s) ~ x", {}, "weights"),
    ],
)
def test_what_it_doesnt_cover_is_named(formula, options, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        Exact(Model(formula, table(12), **options))
