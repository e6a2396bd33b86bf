"""The harness's densities and simulators for what SciPy has no single distribution for."""

import numpy as np
import pytest
from scipy import special, stats

import trivet
from tests.model.zoo import KINSHIP, LEVELS, ZOO, build, harness_density, table
from trivet import distributions, loo
from trivet.distributions.likelihood import row_law, row_parameters
from trivet.errors import InputError, UnsupportedModelError
from trivet.model import FAMILIES

DATA = table()
X, Z = DATA["x"].to_numpy(), DATA["z"].to_numpy()


def points(model, count=3):
    return distributions.spread_of_points(model, np.random.default_rng(3), count)


def linear(at, of=""):
    return at[f"b{of}_Intercept"] + at.get(f"b{of}_x", 0) * X + at.get(f"b{of}_z", 0) * Z


def hurdle_poisson(y, at):
    base = stats.poisson(np.exp(linear(at)))
    return np.where(y == 0, at["hu"], (1 - at["hu"]) * base.pmf(y) / base.sf(0))


def zero_inflated_negbinomial(y, at):
    shape, zi = np.exp(linear(at, "_shape")), special.expit(linear(at, "_zi"))
    return zi * (y == 0) + (1 - zi) * stats.nbinom.pmf(y, shape, shape / (shape + np.exp(linear(at))))


def zero_one_inflated_beta(y, at):
    mu, zoi = special.expit(linear(at)), at["zoi"]
    between = (1 - zoi) * stats.beta.pdf(y, mu * at["phi"], (1 - mu) * at["phi"])
    return np.select([y == 0, y == 1], [zoi * (1 - at["coi"]), zoi * at["coi"]], between)


def cumulative(y, at):
    cuts, disc = (
        np.array([-np.inf, *(at[f"b_Intercept[{k}]"] for k in (1, 2, 3)), np.inf]),
        np.exp(linear(at, "_disc")),
    )
    upper, lower = (special.expit(disc * (cuts[k.astype(int)] - at["b_x"] * X)) for k in (y, y - 1))
    return upper - lower


def categorical(y, at):
    odds = np.exp([0 * X, linear(at, "_mumedium"), linear(at, "_musmall")])
    return np.choose(y.astype(int) - 1, odds) / odds.sum(axis=0)


def every_addition(y, at):
    law, side = stats.lognorm(at["sigma"], scale=np.exp(linear(at))), DATA["side"]
    seen = np.select(
        [side == "right", side == "interval"], [law.sf(y), law.sf(y) - law.sf(y + 1)], law.pdf(y)
    )
    return seen ** (DATA["w"].to_numpy() + 1) / law.sf(0.05)


def censored_gamma(y, at):
    law = stats.gamma(at["shape"], scale=np.exp(linear(at)) / at["shape"])
    seen = {"none": law.pdf(y), "left": law.cdf(y), "right": law.sf(y), "interval": law.sf(y) - law.sf(y + 2)}
    return np.select([DATA["side"] == side for side in seen], seen.values())


def truncated_poisson(y, at):
    law = stats.poisson(np.exp(linear(at)))
    return law.pmf(y) / (law.cdf(y + 2) - law.cdf(np.minimum(y, 2) - 1))


def lagged(values):
    return (
        DATA.assign(value=values).sort_values("time").groupby("g")["value"].shift(fill_value=0).sort_index()
    )


def autoregression(y, at):
    return stats.norm.pdf(y, linear(at) + at["ar[1]"] * lagged(y - linear(at)), at["sigma"])


BY_DEFINITION = {
    "hurdle_poisson": hurdle_poisson,
    "zero_inflated_negbinomial, distributional": zero_inflated_negbinomial,
    "zero_one_inflated_beta": zero_one_inflated_beta,
    "cumulative, distributional": cumulative,
    "categorical": categorical,
    "every addition": every_addition,
    "gamma, censored": censored_gamma,
    "poisson, truncated": truncated_poisson,
    "ar": autoregression,
}


@pytest.mark.parametrize("name", BY_DEFINITION)
def test_each_rows_likelihood(name):
    model = ZOO[name]()
    values = points(model)
    expected = np.log([BY_DEFINITION[name](model.y, model.columns(point)) for point in values])
    assert distributions.pointwise_log_likelihood(model, values) == pytest.approx(expected)
    assert distributions.pointwise_log_likelihood(model, values, slice(7, 20)) == pytest.approx(
        expected[:, 7:20]
    )


def test_a_stationary_series_is_jointly_normal():
    model = ZOO["stationary ar"]()
    [point] = values = points(model, 1)
    at, step = model.columns(point), DATA.groupby("g")["time"].rank().to_numpy()
    same, sigma = np.equal.outer(*[DATA["g"].to_numpy()] * 2), np.exp(linear(at, "_sigma"))
    correlation = same * at["ar[1]"] ** abs(np.subtract.outer(step, step)) / (1 - at["ar[1]"] ** 2)
    expected = stats.multivariate_normal(linear(at), correlation * np.outer(sigma, sigma)).logpdf(model.y)
    assert distributions.log_likelihood(model, values) == pytest.approx(expected)


def conjugate(at):
    precision = stats.gamma(3, scale=1 / 2).logpdf(at["sigma"] ** -2) + np.log(2 / at["sigma"] ** 3)
    return (
        precision
        + stats.norm(0.5, 2 * at["sigma"]).logpdf([at[f"b_{name}"] for name in ("Intercept", "x", "z")]).sum()
    )


def horseshoe(at):
    total = stats.t(3, 0, 2.5).logpdf(linear(at).mean()) + stats.cauchy.logpdf(at["hs_global"])
    total += stats.invgamma(2, scale=2).logpdf(at["hs_slab"])
    for name, local in (("b_x", at["hs_local[1]"]), ("b_z", at["hs_local[2]"])):
        slab = 4 * at["hs_slab"]
        sd = at["hs_global"] * local * np.sqrt(slab / (slab + at["hs_global"] ** 2 * local**2))
        total += stats.cauchy.logpdf(local) + stats.norm(0, sd).logpdf(at[name])
    return total


def known_covariance(at):
    sds, r = np.array([at["sd_g__Intercept"], at["sd_g__x"]]), at["cor_g__Intercept__x"]
    covariance = np.kron(KINSHIP.loc[LEVELS, LEVELS], np.outer(sds, sds) * [[1, r], [r, 1]])
    effects = [at[f"r_g[{level},{name}]"] for level in LEVELS for name in ("Intercept", "x")]
    total = stats.multivariate_normal(cov=covariance).logpdf(effects) + stats.t(3, 0, 2.5).logpdf(sds).sum()
    location = round(float(np.median(np.log(DATA["count"].replace(0, 0.1).astype(float)))), 1)
    return (
        total + stats.t(3, location, 2.5).logpdf(linear(at).mean()) + stats.norm(0.1, 0.8).logpdf(at["b_x"])
    )


@pytest.mark.parametrize(
    ("name", "density"),
    [
        ("conjugate", conjugate),
        ("horseshoe without sigma", horseshoe),
        ("known covariance with slopes", known_covariance),
    ],
)
def test_a_joint_prior(name, density):
    model = ZOO[name]()
    values = points(model, 5)
    assert (
        np.ptp(distributions.log_prior(model, values) - [density(model.columns(one)) for one in values])
        < 1e-9
    )


@pytest.mark.parametrize(
    "name",
    [
        "variances",
        "log scale",
        "scales with sigma",
        "bounds",
        "horseshoe",
        "smooth",
        "thresholds with their own priors",
        "cumulative",
        "stationary latent ar",
        "known covariance with slopes",
    ],
)
def test_draws_from_the_prior_follow_its_density(name):
    """Under the right draws, a step along one parameter is accepted as often forwards as backwards."""
    model, rng = ZOO[name](), np.random.default_rng(4)
    draws = distributions.draw_prior(model, rng, 4000)
    here = distributions.log_prior(model, draws)
    assert np.isfinite(here).all()
    for at in range(min(14, draws.shape[1])):
        step = np.eye(draws.shape[1])[at] * np.subtract(*np.quantile(draws[:, at], [0.65, 0.35]))
        forth, back = (
            np.exp(np.minimum(distributions.log_prior(model, draws + way) - here, 0)) for way in (step, -step)
        )
        assert abs(np.mean(forth - back)) < 4.5 * stats.sem(forth - back), model.parameters[at]


@pytest.mark.parametrize(
    "name",
    [
        *(name for name, family in FAMILIES.items() if family.base and family.censorable),
        "cumulative(cloglog)",
        "gamma, truncated",
        "exgaussian, truncated",
        "beta_binomial, truncated",
        "hurdle_poisson, truncated",
        "truncated below",
    ],
)
def test_simulated_responses_follow_the_distribution_function(name):
    model, rng = ZOO[name](), np.random.default_rng(5)
    values = points(model, 1)
    y = distributions.simulate_response(model, values.repeat(100, axis=0), rng).T
    law, whole = row_law(model, *row_parameters(model, values)), FAMILIES[model.family].response.whole

    @np.errstate(all="ignore")
    def below(limits):
        return np.exp(np.vstack([law.log_below(column) for column in limits.T]).T)

    least, most = (
        np.full((len(y), 1), otherwise) if bound is None else below(bound[:, None] - less)
        for bound, less, otherwise in ((model.lb, whole, 0), (model.ub, 0, 1))
    )
    low, high = below(y - 1 if whole else np.where(y == 0, -1, y)), below(y)
    shares = (rng.uniform(low, high) - least) / (most - least)
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    "name",
    [
        "categorical",
        "zero_one_inflated_beta",
        "ar(p = 2) with groups",
        "stationary ar",
        "latent ar",
        "weibull, censored",
    ],
)
def test_simulated_data_have_the_likelihoods_score_of_zero(name):
    model, rng = ZOO[name](), np.random.default_rng(6)
    [point] = values = points(model, 1)
    steps = 1e-5 * np.eye(len(point))[:8]
    scores = []
    for y in distributions.simulate_response(model, values.repeat(120, axis=0), rng):
        heights = distributions.log_likelihood(
            distributions.with_response(model, y), point + np.vstack([steps, -steps])
        )
        scores.append(np.subtract(*np.split(heights, 2)))
    assert (abs(np.mean(scores, axis=0)) <= 4 * stats.sem(scores)).all()


def test_a_link_that_leaves_the_range_has_no_density_and_no_data():
    model = ZOO["poisson(identity)"]()
    values = np.array([[3.0, 0.1], [3.0, 9.0]])
    assert np.isfinite(harness_density(model, values)).tolist() == [True, False]
    assert np.isnan(distributions.simulate_response(model, values, np.random.default_rng(0))).all(
        axis=1
    ).tolist() == [False, True]


def test_a_far_tail_is_reached_by_inversion():
    model = build("I(y + 30) | trunc(lb = 25) ~ 1")
    y = distributions.simulate_response(
        model, np.array([[0.0, 2.0]]).repeat(20, axis=0), np.random.default_rng(0)
    )
    assert stats.kstest(y.ravel(), stats.truncnorm(12.5, np.inf, 0, 2).cdf).pvalue > 1e-4


def test_what_makes_no_data_is_refused():
    with pytest.raises(UnsupportedModelError, match="weights"):
        trivet.sbc(ZOO["weights"]())
    with pytest.raises(InputError, match="the prior alone"):
        loo.require_feasible([ZOO["prior alone"]()])


def test_loo_ranks_only_what_shares_its_observations(tmp_path):
    names = ["weibull", "gamma", "right-censored", "categorical", "ar", "gaussian"]
    models = [ZOO[name]().replace(name=name) for name in names]
    models.append(build("kind ~ x", 'categorical(refcat = "small")').replace(name="recoded"))
    rng = np.random.default_rng(0)
    draws = [points(model, 1) + rng.normal(0, 0.01, (2, 100, len(model.parameters))) for model in models]
    ranking = loo.compare_models(models, draws, 1, tmp_path)
    expected = [{"weibull", "gamma"}, {"right-censored"}, {"categorical", "recoded"}, {"ar", "gaussian"}]
    assert [{score.name for score in scores} for scores in ranking.sets] == expected
    assert all(np.isfinite(score.elpd) for scores in ranking.sets for score in scores)


@pytest.mark.slow
@pytest.mark.parametrize("name", ZOO)
def test_the_whole_zoo_has_densities_and_simulators(name):
    model, rng = ZOO[name](), np.random.default_rng(1)
    assert np.isfinite(harness_density(model, points(model, 8))).all()
    assert np.isfinite(
        distributions.log_prior(model, draws := distributions.draw_prior(model, rng, 20))
    ).all()
    assert distributions.simulate_response(model, draws, rng).shape == (20, len(model.y))
