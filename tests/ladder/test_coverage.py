"""The ladder's other families, links and priors, against the harness's density and closed forms."""

import numpy as np
import pytest
from scipy import optimize, stats

import trivet
from tests.model.zoo import KINSHIP, ZOO, build, table
from trivet import distributions
from trivet.empirical_bayes.design import Design
from trivet.empirical_bayes.evidence import log_evidence
from trivet.empirical_bayes.families import slopes
from trivet.errors import UnsupportedModelError

COVERED = ["lognormal", "gamma", "exponential", "binomial(probit)", "bernoulli(cloglog)"]


@pytest.mark.parametrize("name", COVERED)
def test_slopes_are_the_densitys_derivatives(name):
    model, xi, step = ZOO[name](), {"sigma": np.array(0.7), "shape": np.array(2.5)}, 1e-4
    model, eta = model.replace(weights=table()["z"].to_numpy()), table()["x"].to_numpy()
    low, middle, high = (
        distributions.response_log_density(model, eta + way * step, xi) for way in (-1, 0, 1)
    )
    found = slopes(model, eta, xi)
    assert found.score == pytest.approx((high - low) / (2 * step), abs=1e-5)
    assert found.curvature == pytest.approx((2 * middle - high - low) / step**2, abs=1e-4)


def test_the_evidence_with_related_levels_and_a_prior_that_scales_with_sigma():
    model = build("y ~ 0 + Intercept + x + (1 | gr(g, cov = A))", priors={"b": "normal(0, 2 * sigma)"})
    related = KINSHIP.loc[table()["g"], table()["g"]].to_numpy()
    covariance = 0.8**2 * (np.eye(len(model.y)) + 4 * model.X @ model.X.T) + 0.3**2 * related
    expected = stats.multivariate_normal(cov=covariance).logpdf(model.y)
    assert log_evidence(Design(model), {"sigma": 0.8, "sd_g__Intercept": 0.3}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("smooth", "smooth"),
        ("bounds", "bounds"),
        ("weights", "weights of 0"),
        ("gamma(inverse)", "link inverse"),
        ("cumulative", "family cumulative"),
    ],
)
def test_the_rest_is_refused_by_name(name, words):
    with pytest.raises(UnsupportedModelError, match=words):
        trivet.ladder(ZOO[name]())


@pytest.mark.slow
@pytest.mark.parametrize("name", [*COVERED, "conjugate", "log scale", "variances", "known covariance"])
def test_every_rung_is_reached(name, tmp_path):
    model = ZOO[name]()
    rungs = trivet.ladder(model, samples=1000, seed=1, out=tmp_path).rungs
    assert all(np.isfinite(list(rung.estimates.values())).all() for rung in rungs.values())
    if not model.groups:
        start = [rungs["full"].estimates[name] for name in model.parameters]
        best = optimize.minimize(
            lambda x: -distributions.log_likelihood(model, x[None])[0], start, method="Nelder-Mead", tol=1e-8
        )
        assert list(rungs["ml"].estimates.values()) == pytest.approx(best.x, abs=1e-3)
