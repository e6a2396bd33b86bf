"""The fast paths' targets against the harness's own density, to many digits."""

from functools import partial

import numba
import numpy as np
import pytest
from trivet.handrolled import target, vectors
from trivet.handrolled.chains import generator
from trivet.handrolled.distributional.sampler import DistributionalSampler
from trivet.handrolled.effects import arrange, clusters
from trivet.handrolled.engine import Handrolled
from trivet.handrolled.standardised.problem import Problem
from trivet.handrolled.standardised.tuning import Pilot

from tests.handrolled.examples import HARD, SLOPES, generated, growth
from trivet import distributions

_RIDGE = {"b": "normal(0.3, tau)", "tau": "gamma(2, 1)"}
MODELS = {
    "logistic": ("y ~ x * w", "bernoulli", {"b": "cauchy(0, 2)", "b_w": "flat"}),
    "correlated": ("y | trials(trials) ~ x + (1 + x + w | g)", "binomial", {"cor": "lkj(1.7)"}),
    "fixed correlations": ("y ~ x + (1 + x + w | g)", "poisson", {"cor": "constant(0.5, -0.3, 0.2)"}),
    "nested": ("y ~ x + offset(log(exposure)) + (1 | g / c)", "negbinomial", _RIDGE),
    "crossed": ("y ~ 0 + Intercept + x + (1 + x || g) + (1 | h)", "student", {"sd": "exponential(2)"}),
    "known errors": ("y | se(se) ~ x + (1 | g)", "student", {"nu": "normal(3, 10)"}),
    "errors and sigma": ("y | se(se, sigma = TRUE) ~ x + (1 | h)", "gaussian", {"sigma": "inv_gamma(2, 1)"}),
    "sheared": ("y ~ x + (1 + I(x + 9) + I(w - 5) | g)", "poisson", {"cor": "lkj(1.7)"}),
    "pooled": ("y ~ x + (1 + I(x + 9) || g) + (0 + I(w - 5) | g)", "bernoulli", {}),
    "constants": ("y ~ x + (1 | g)", "student", {"sigma": "constant(1.5)", "nu": "constant(40)"}),
}


def look(pilot, point):
    """The log density and the parameters at (x, the effects' noise)."""
    x, noise = np.split(point, [len(pilot.x)])
    draw = np.empty((1, len(point)))
    return pilot.chain(pilot.plan._replace(sweeps=0), x, noise, generator(0)).advance(draw), draw[0]


@numba.njit
def find_gradient(posterior, x, out):
    target.gradient(posterior, x, out)


def log_jacobian(pilot, point):
    steps = 1e-5 * np.eye(len(point))
    return np.linalg.slogdet([look(pilot, point + step)[1] - look(pilot, point - step)[1] for step in steps])[
        1
    ]


def assert_is_posterior_times_jacobian(model):
    pilot, differences = Pilot(Problem(model)), []
    for point in np.random.default_rng(0).normal(size=(4, len(model.parameters))):
        own, values = look(pilot, point)
        posterior = distributions.log_likelihood(model, values[None]) + distributions.log_prior(
            model, values[None]
        )
        differences.append(own - posterior[0] - log_jacobian(pilot, point))
    assert np.ptp(differences) < 1e-5


@pytest.mark.parametrize("name", MODELS)
def test_the_target_is_the_posterior_times_the_jacobian(name):
    assert_is_posterior_times_jacobian(generated(*MODELS[name], intercept=2.0 * (name == "nested")))


@pytest.mark.parametrize("family", ["student", "negbinomial"])
def test_with_many_rows_the_target_is_the_same_though_its_matrix_is_fixed(family):
    assert_is_posterior_times_jacobian(generated("y ~ x + w", family, rows=200))


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_is_the_targets(name):
    problem = Problem(generated(*MODELS[name]))
    pilot, slopes = Pilot(problem), np.empty(problem.k)
    point = np.random.default_rng(0).normal(size=len(problem.model.parameters))
    x, noise = np.split(point, [len(pilot.x)])
    find_gradient(problem.posterior(*pilot.fit, noise), x, slopes)
    steps = 1e-5 * np.eye(problem.k, len(point))
    rises = [look(pilot, point + step)[0] - look(pilot, point - step)[0] for step in steps]
    np.testing.assert_allclose(slopes, np.divide(rises, 2e-5), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("y ~ x + (1 + x | g) + (1 | h)", {"b": "cauchy(1, 0.5)"}),
        ("y | se(se) ~ x + w + offset(exposure) + (1 | g / c)", _RIDGE),
    ],
)
def test_integrating_the_effects_out_leaves_standard_normal_noise(formula, priors):
    problem = Problem(generated(formula, priors=priors))
    pilot = Pilot(problem)
    points = np.random.default_rng(0).normal(size=(4, len(problem.model.parameters)))
    collapsed = [look(pilot, point.copy())[0] for point in points]
    problem.collapses, problem.clusters = False, clusters(problem.effects)
    joint = [look(pilot, point)[0] + np.sum(point[len(pilot.x) :] ** 2) / 2 for point in points]
    assert np.ptp(np.subtract(joint, collapsed)) < 1e-7


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
def test_overflow_far_out_makes_up_no_density(family):
    pilot = Pilot(Problem(generated("y ~ x + (1 | g)", family, {"b": "cauchy(0, 1)"})))
    point = np.concatenate([pilot.x, pilot.noise])
    usual = look(pilot, point)[0]
    for coordinate in range(len(pilot.x)):
        for far in np.outer([-1, 1], 10 ** np.arange(2, 308, 0.9)).ravel():
            assert not look(pilot, np.where(np.arange(len(point)) == coordinate, far, point))[0] > usual


_LINEAR = {
    "linear": ("y ~ x * w", "gaussian", {"b_x": "normal(1, 0.1)"}),
    "linear with known errors": ("y | se(se) ~ x + offset(w)", "gaussian", {}),
    "narrow priors in groups": ("y ~ x + w + (1 | g)", "gaussian", {"b": "cauchy(0.1, 1e-5)"}),
}
EVERY_PATH = {name: partial(generated, *arguments) for name, arguments in (MODELS | _LINEAR).items()}
EVERY_PATH |= {name: HARD[name] for name in ("a spike of a prior", "narrow priors beside a learnt one")}
EVERY_PATH |= {name: SLOPES[name] for name in ("years and doses", "uncorrelated years and doses")}
EVERY_PATH["a cubic in the year"] = partial(growth, "y ~ year + I(year^2) + I(year^3)")


@pytest.mark.parametrize("name", EVERY_PATH)
def test_the_engines_log_density_is_the_posterior(name):
    model = EVERY_PATH[name]()
    points = distributions.spread_of_points(model, np.random.default_rng(0), 8)
    expected = distributions.log_likelihood(model, points) + distributions.log_prior(model, points)
    for own in (
        Handrolled(model).log_density(points),
        list(map(DistributionalSampler(model).log_posterior, points)),
    ):
        assert np.ptp(own - expected) < 1e-6 + 1e-10 * abs(expected).max()


def test_clusters_follow_nesting_and_crossing():
    nested = clusters(arrange(generated("y ~ (1 + x | g / c)", rows=200)))
    assert [len(np.unique(labels[:24])) for labels in nested] == [12, 6]
    crossed = clusters(arrange(generated("y ~ (1 | g) + (1 | h)", rows=200)))
    assert [len(np.unique(labels)) for labels in crossed] == [6, 1]


def test_exp_and_log1p_match_the_c_library():
    exp, log1p = vectors.exp, vectors.log1p
    both = numba.njit(lambda x: (exp(x), log1p(abs(x))))
    xs = np.concatenate(
        [np.linspace(-700, 700, 5001), 10 ** np.linspace(-300, 2, 5001), np.linspace(0, 3, 5001)]
    )
    np.testing.assert_allclose(
        [both(x) for x in xs], np.column_stack([np.exp(xs), np.log1p(abs(xs))]), rtol=2e-15
    )
    assert np.isnan(both(np.nan)).all()
