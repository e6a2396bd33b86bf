"""Each rung against a calculation that shares no code with it."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from scipy.sparse import csr_array

import trivet
from trivet import Model, demo, distributions, engine
from trivet.empirical_bayes.design import Design
from trivet.empirical_bayes.evidence import log_evidence, mode_given

RNG = np.random.default_rng(11)
GROUP = np.arange(60) % 6
DATA = {"x": RNG.normal(2, 1, 60), "z": RNG.normal(size=60), "g": GROUP, "h": np.arange(60) // 20}
SIGNAL = 0.4 * DATA["x"] + RNG.normal(size=6)[GROUP]
DATA |= {"y": SIGNAL + RNG.standard_t(4, 60), "count": RNG.poisson(np.exp(SIGNAL) * RNG.gamma(3, 1, 60))}
DATA |= {"event": RNG.binomial(1, special.expit(SIGNAL - 1)), "n": np.full(60, 20)}
DATA |= {"events": RNG.binomial(20, special.expit(SIGNAL - 1))}
RIDGE = {
    "b_Intercept": "normal(0, 3)",
    "b": "normal(0, tau)",
    "tau": "cauchy(0, 2.5)",
    "sigma": "cauchy(0, 2.5)",
}
SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18], "school": range(8)}


def climb(model, **options):
    return trivet.ladder(model, samples=200, seed=1, **options)


def values(rung, names):
    return np.array([rung.estimates[name] for name in names])


@pytest.mark.parametrize(("rows", "columns"), [(80, 6), (25, 20)])
def test_ml2_is_bayesian_ridge(rows, columns):
    from sklearn.linear_model import BayesianRidge

    rng = np.random.default_rng(rows)
    X = rng.normal(1, 1, (rows, columns))
    y = X @ rng.normal(0, 0.5, columns) + rng.normal(size=rows)
    off = dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), 0)
    theirs = BayesianRidge(fit_intercept=False, tol=1e-13, max_iter=10_000, **off).fit(X, y)
    data = {f"x{j}": column for j, column in enumerate(X.T)}
    priors = {"b": "normal(0, tau)", "tau": "cauchy(0, 1)"}
    model = Model("y ~ 0 + " + " + ".join(data), data | {"y": y}, priors=priors)

    rung = climb(model).rungs["ml2"]

    expected = [*theirs.coef_, theirs.lambda_**-0.5, theirs.alpha_**-0.5]
    assert values(rung, model.parameters) == pytest.approx(expected, rel=1e-5)
    sds = [rung.intervals[name]["sd"] for name in model.coefficients]
    assert sds == pytest.approx(np.sqrt(theirs.sigma_.diagonal()), rel=1e-5)
    assert rung.approximation is None


def test_every_rung_of_the_ern_ridge_model():
    model = Model("ern_mean ~ 0 + Intercept + anxiety * sex", demo.rows(), priors=RIDGE)
    X, y = model.X, model.y

    def evidence(tau, sigma):
        covariance = X * [9, tau**2, tau**2, tau**2] @ X.T + sigma**2 * np.eye(len(y))
        return stats.multivariate_normal(cov=covariance).logpdf(y)

    def given(tau, sigma):
        penalty = np.diag(sigma**2 / np.array([9, tau**2, tau**2, tau**2]))
        return [*np.linalg.solve(X.T @ X + penalty, X.T @ y), tau, sigma]

    def best(weight):
        def depth(scales):
            return -evidence(*scales) - weight * stats.cauchy(0, 2.5).logpdf(scales).sum()

        return optimize.minimize(depth, [1, 1], method="Nelder-Mead", tol=1e-7).x

    rungs = climb(model, fix={"tau": 1}).rungs
    fit, [squares], *_ = np.linalg.lstsq(X, y)
    assert list(rungs["ml"].estimates.values()) == pytest.approx([*fit, np.sqrt(squares / 81)])
    assert values(rungs["map"], model.parameters) == pytest.approx(given(1, 2.5))
    assert values(rungs["ml2"], model.parameters) == pytest.approx(given(*best(0)), rel=1e-5)
    assert values(rungs["map2"], model.parameters) == pytest.approx(given(*best(1)), rel=1e-5)
    assert rungs["ml2"].log_marginal_likelihood == pytest.approx(evidence(*best(0)))


def test_the_full_rung_of_the_ern_ridge_model(shared):
    import pandas as pd

    reference = pd.read_csv(shared / "cases" / "ern3_ridge.ref.csv", index_col=0)
    full = trivet.ladder(Model.from_file(shared / "cases" / "ern3_ridge.toml")).rungs["full"]
    assert (abs(values(full, reference.index) - reference["mean"]) < reference["mcse_mean"]).all()


def test_eight_schools_is_on_the_boundary():
    priors = {"Intercept": "flat", "sd": "cauchy(0, 5)"}
    rungs = climb(Model("y | se(se) ~ 1 + (1 | school)", SCHOOLS, priors=priors)).rungs
    pooled = np.average(SCHOOLS["y"], weights=np.array(SCHOOLS["se"]) ** -2.0)
    for key in ("ml2", "map2"):
        assert rungs[key].boundary == ("sd_school__Intercept",)
        assert list(rungs[key].estimates.values()) == pytest.approx([pooled] + [0] * 9, rel=1e-9, abs=0)
    assert rungs["full"].estimates["sd_school__Intercept"] > 1


def test_a_hyperprior_that_vanishes_at_zero_moves_map2_off_the_boundary():
    rungs = climb(Model("y | se(se) ~ 1 + (1 | school)", SCHOOLS, priors={"sd": "gamma(2, 0.2)"})).rungs
    assert rungs["ml2"].boundary
    assert not rungs["map2"].boundary
    assert rungs["map2"].estimates["sd_school__Intercept"] > 1


def balanced(intercepts, slopes):
    """Each group has the same errors, so the groups differ by exactly these amounts."""
    x, errors = np.tile([-1.0, 0, 1, 0], 6), np.tile([0.5, -1, 0.5, 0], 6)
    g = np.arange(24) // 4
    data = {"x": x, "g": g, "y": np.asarray(intercepts)[g] + np.asarray(slopes)[g] * x + errors}
    return Model("y ~ x + (1 + x | g)", data, priors={"Intercept": "flat", "cor": "lkj(2)"})


def test_a_correlation_on_the_boundary():
    rungs = climb(balanced(np.arange(6.0), -np.arange(6.0))).rungs
    assert rungs["ml2"].boundary == ("cor_g__Intercept__x",)
    assert rungs["ml2"].estimates["cor_g__Intercept__x"] == -1
    assert rungs["map2"].estimates["cor_g__Intercept__x"] > -1


def test_a_correlation_has_no_value_when_an_sd_is_zero():
    rung = climb(balanced(np.arange(6.0), np.ones(6))).rungs["ml2"]
    assert (rung.boundary, rung.not_unique) == (("sd_g__x",), ("cor_g__Intercept__x",))
    assert np.isnan(rung.estimates["cor_g__Intercept__x"])


def test_counts_with_no_overdispersion_put_shape_at_infinity():
    result = climb(Model("k ~ 1", {"k": [3, 4, 5] * 10}, family="negbinomial"))
    assert result.rungs["ml"].estimates == {"b_Intercept": pytest.approx(np.log(4)), "shape": np.inf}
    assert result.to_dict()["rungs"]["ml2"]["boundary"] == ["shape"]


def test_scales_that_the_data_cant_tell_apart():
    model = Model("y ~ x + (1 | row)", DATA | {"row": np.arange(60)}, priors={"Intercept": "flat"})
    rung = climb(model).rungs["ml2"]
    assert set(rung.not_unique) == {"sd_row__Intercept", "sigma"}
    [squares] = np.linalg.lstsq(model.X, model.y)[1]
    assert np.hypot(*values(rung, rung.not_unique)) == pytest.approx(np.sqrt(squares / 58), rel=1e-4)


def test_the_higher_of_two_modes_is_found():
    y = 20 + np.array([-0.1, 0.1] * 5)
    rung = climb(Model("y ~ 1", {"y": y}, priors={"Intercept": "normal(0, 1)"})).rungs["ml2"]
    assert rung.estimates["sigma"] > 15


def test_ml_says_what_is_not_unique():
    collinear = climb(Model("y ~ x + I(2 * x) + z", DATA, priors={"b": "normal(0, 1)"})).rungs["ml"]
    assert collinear.not_unique == ("b_x", "b_I2MUx")
    model = Model("y ~ x + (1 | g)", DATA)
    grouped, [term] = climb(model).rungs["ml"], model.groups
    assert grouped.not_unique == ("b_Intercept", *term.effects)
    slope, *means = np.linalg.lstsq(np.c_[DATA["x"], np.eye(6)[GROUP]], DATA["y"])[0]
    expected = [np.mean(means), slope, *(means - np.mean(means))]
    assert values(grouped, [*model.coefficients, *term.effects]) == pytest.approx(expected)
    assert list(grouped.intervals) == ["b_x"]


@pytest.mark.parametrize(
    ("formula", "family", "response", "infinite"),
    [
        ("k ~ x", "bernoulli", DATA["x"] > 2, ("b_Intercept", "b_x")),
        ("k ~ x + factor(h)", "bernoulli", DATA["event"] * (DATA["h"] < 2), ("b_factorh2",)),
        ("k ~ x + factor(h)", "poisson", DATA["count"] * (DATA["h"] != 1), ("b_factorh1",)),
        ("k ~ x + (1 | g)", "poisson", DATA["count"] * (GROUP != 3), ("r_g[3,Intercept]",)),
        ("k ~ I(x^9)", "bernoulli", (DATA["x"] > 2) | (DATA["z"] > 0), ()),
    ],
)
def test_ml_says_what_is_not_finite(formula, family, response, infinite):
    model = Model(formula, DATA | {"k": response}, family=family, priors={"b": "normal(0, 2)"})
    rungs = climb(model).rungs
    assert rungs["ml"].not_finite == infinite
    assert tuple(name for name, value in rungs["ml"].estimates.items() if np.isnan(value)) == infinite
    assert np.isfinite(list(rungs["map"].estimates.values())).all()


FAMILIES = {"student": "y", "bernoulli": "event", "binomial": "events | trials(n)"}
FAMILIES |= {"poisson": "count", "negbinomial": "count", "gaussian": "y"}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("terms", ["(1 + z | g)", "(1 + z || g) + (1 | h)", "(1 | h/g)"])
def test_the_mode_is_the_joint_density_s_maximum(family, terms):
    priors = {"b": "student_t(3, 0.1, 1)"}
    model = Model(f"{FAMILIES[family]} ~ x + offset(z / 9) + {terms}", DATA, family=family, priors=priors)
    design = Design(model)
    xi = {name: 3.0 if name == "nu" else 0.6 for name in model.parameters if name not in design.names}
    point = dict(zip(design.names, mode_given(design, xi).theta, strict=True)) | xi
    steps = 1e-5 * np.eye(len(point))[np.isin(model.parameters, design.names)]
    around = np.array([point[name] for name in model.parameters]) + np.r_[steps, -steps]
    up, down = np.split(
        distributions.log_likelihood(model, around) + distributions.log_prior(model, around), 2
    )
    assert abs(up - down).max() / 2e-5 < 1e-5


@pytest.mark.parametrize("family", FAMILIES)
def test_laplace_s_approximation_is_near_the_integral(family):
    model = Model(f"{FAMILIES[family]} ~ 0 + (1 | g)", DATA, family=family)
    xi = {"sd_g__Intercept": 0.8, "sigma": 1.1, "nu": 8.0, "shape": 2.0}
    effects = np.linspace(-8, 8, 4001)
    scales = [np.full(len(effects), xi[name]) for name in model.parameters[:-6]]
    by_row = distributions.pointwise_log_likelihood(model, np.column_stack([*scales, *[effects] * 6]))
    joint = by_row @ np.eye(6)[GROUP] + stats.norm(0, 0.8).logpdf(effects)[:, None]
    integral = special.logsumexp(joint, b=effects[1] - effects[0], axis=0).sum()
    # Laplace's error is of order 1/rows a group; Fisher's information adds one of order 1/sqrt(rows).
    allowed = {"gaussian": 1e-9, "student": 6 / np.sqrt(10) / 2}.get(family, 6 / 10 / 4)
    assert log_evidence(Design(model), xi) == pytest.approx(integral, abs=allowed)


def test_sparse_and_dense_algebra_agree():
    model = Model("count ~ x + (1 + z | g) + (1 | h)", DATA, family="poisson")
    dense, sparse = Design(model), Design(model)
    sparse.dense, sparse.matrix = False, csr_array(sparse.matrix)
    xi = {name: 0.5 for name in model.parameters if name not in dense.names}
    one, other = mode_given(dense, xi), mode_given(sparse, xi)
    assert one.log_evidence == pytest.approx(other.log_evidence, abs=1e-9)
    assert np.r_[one.theta, one.sd()] == pytest.approx(np.r_[other.theta, other.sd()])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_whole_ladder_in_each_family(family, tmp_path):
    model = Model(f"{FAMILIES[family]} ~ x + (1 | g)", DATA, family=family)
    rungs = climb(model, out=tmp_path).rungs
    assert rungs["ml2"].approximation == "laplace"
    assert rungs["ml2"].log_marginal_likelihood > rungs["map2"].log_marginal_likelihood
    for name, ends in rungs["full"].intervals.items():
        assert ends["q2.5"] < rungs["map2"].estimates[name] < ends["q97.5"]
    assert "Laplace" in (tmp_path / "ladder.html").read_text()


def test_the_posterior_given_the_scales_is_that_of_the_model_with_constant_priors():
    result = climb(balanced([0, 3, 1, 5, 2, 4], [2, 0, 4, 5, -1, 1]))
    given = result.given("ml2")
    exact = engine.load("exact")(given).marginals(np.array([0.025, 0.975]))
    mine = [[result.rungs["ml2"].intervals[n][key] for key in ("q2.5", "q97.5")] for n in given.parameters]
    assert np.array(mine) == pytest.approx(exact.quantiles)
