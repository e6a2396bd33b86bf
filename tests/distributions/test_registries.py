"""Every family, link and prior that has a record, in the harness and in each engine, against SciPy.

Nothing is listed here, so a new record is covered. SciPy's form of it is in the harness's entry.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from scipy import stats

import trivet
from tests.model import zoo
from trivet import Model, distributions
from trivet.distributions import families, links, priors
from trivet.engine import HasDensity, load, registered
from trivet.errors import EngineError, UnsupportedModelError
from trivet.model import FAMILIES, LINKS, PRIORS, Feature, Prior
from trivet.model.support import REAL

ROWS = 24
ENGINES = [name for name in registered() if issubclass(load(name), HasDensity)]
ON_NUMBERS = [
    kind for kind in PRIORS.values() if kind.arguments and kind.name != "constant" and not kind.matrix
]
PLAIN = {name: family for name, family in FAMILIES.items() if not (family.base or family.joint_link)}
PROPER = {"b": "normal(0, 1)"}


def table(family="gaussian"):
    rng, candidates = np.random.default_rng(0), np.array([0, 1, 2, 5, 0.2, 0.7, 1.6, -0.9])
    y = rng.choice(candidates[FAMILIES[family].response.allows(candidates)], ROWS)
    columns = {f"x{at}": rng.normal(size=ROWS) for at in range(len(PRIORS))}
    return columns | {"y": y, "x": rng.normal(size=ROWS), "n": np.ceil(abs(y)) + 2, "g": np.arange(ROWS) % 4}


@cache
def with_family(name, link, other=None):
    """`other` is a parameter that gets a predictor too."""
    formula = "y | trials(n) ~ x" if FAMILIES[name].trials else "y ~ x"
    if other:
        return Model(
            f"bf({formula}, {other} ~ x)",
            table(name),
            family=name,
            priors=PROPER | {f"b_{other}": "normal(0.3, 2)"},
        )
    return Model(formula, table(name), family=f"{name}({link})", priors=PROPER)


def example(kind):
    """Arguments that all differ, so that a swap shows."""
    return Prior(
        kind.name, (0.1, 2.5) if kind.name == "uniform" else tuple(np.linspace(2.5, 0.6, len(kind.arguments)))
    )


def with_every_prior():
    """One model, and so one program, with each prior on a coefficient and on an SD."""
    terms = " + ".join(f"x{at}" for at in range(len(ON_NUMBERS)))
    chosen = {
        f"{stem}x{at}": example(kind) for at, kind in enumerate(ON_NUMBERS) for stem in ("b_", "sd_g__")
    }
    chosen |= {"cor": "lkj(2.5)", "b_x": "flat", "sigma": "constant(1.5)"}
    return Model(f"y ~ x + {terms} + (1 + x | g) + (0 + {terms} || g)", table(), priors=chosen)


def _first_uses():
    """Each family with its default link, and each other link with one family."""
    seen = set()
    for name, family in sorted(PLAIN.items(), key=lambda item: item[1].parameters[0].support == REAL):
        for at, link in enumerate(family.parameters[0].links):
            if not at or link not in seen:
                yield name, link
            seen.add(link)


MODELS = {"every prior": with_every_prior} | {
    f"{name}({link})": partial(with_family, name, link) for name, link in _first_uses()
}
MODELS |= {
    f"{name} with {parameter.name} ~ x": partial(with_family, name, None, parameter.name)
    for name, family in PLAIN.items()
    for parameter in family.parameters[1:]
}


def frozen(entry, named):
    return getattr(stats, entry.scipy.name)(*entry.scipy.arguments(**named))


def response(model, point):
    """SciPy's distribution of the rows at one point."""
    named = {name: point[name] for name in model.auxiliary}
    for name, predictor in model.predictors.items():
        eta = predictor.X @ [point[coefficient] for coefficient in predictor.coefficients]
        for term in predictor.groups:
            eta += (effects(term, point)[term.index] * term.Z).sum(axis=1)
        named[name] = links.INVERSE_LINKS[predictor.link](eta)
    trials = {} if model.trials is None else {"trials": model.trials}
    return frozen(families.FAMILIES[model.family], named | trials)


def effects(term, point):
    return np.reshape([point[name] for name in term.effects], (len(term.levels), -1))


def scipy_log_posterior(model, values):
    point = model.columns(values)
    rows = response(model, point)
    total = (rows.logpmf if FAMILIES[model.family].response.whole else rows.logpdf)(model.y).sum()
    for predictor in model.predictors.values():
        point[predictor.prior_names[0]] = predictor.X.mean(axis=0) @ [
            point[b] for b in predictor.coefficients
        ]
    for name, prior in model.priors.items():
        if PRIORS[prior.kind] in ON_NUMBERS:
            total += frozen(priors.PRIORS[prior.kind], prior.named).logpdf(point[name])
    for term in model.terms:
        sds = [point[name] for name in term.sds]
        correlation = np.eye(len(sds))
        if term.correlated:  # LKJ on two coefficients is a beta distribution
            [r], [eta] = [point[name] for name in term.cors], model.priors[term.cor_key].args
            correlation[0, 1] = correlation[1, 0] = r
            total += stats.beta(eta, eta, -1, 2).logpdf(r)
        total += (
            stats.multivariate_normal(cov=correlation * np.outer(sds, sds)).logpdf(effects(term, point)).sum()
        )
    return total


def assert_is_scipys(log_density, model):
    points = distributions.spread_of_points(model, np.random.default_rng(1), 8)
    expected = np.array([scipy_log_posterior(model, point) for point in points])
    assert np.isfinite(expected).all()
    assert np.ptp(log_density(points) - expected) < 1e-6


def harness(model):
    return lambda points: distributions.log_likelihood(model, points) + distributions.log_prior(model, points)


def test_the_walk_reaches_every_record():
    models = [make() for make in MODELS.values()]
    assert {prior.kind for model in models for prior in model.priors.values()} == set(PRIORS) - {"horseshoe"}
    assert {predictor.link for model in models for predictor in model.predictors.values()} == set(LINKS)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_a_links_inverse_fits_its_record(link):
    eta = np.linspace(0.1, 3, 5)
    mu = (
        links.INVERSE_LINKS[link.name](np.r_[eta, -eta])
        if link.rising
        else links.INVERSE_LINKS[link.name](eta)
    )
    assert ((link.support.lower < mu) & (mu < link.support.upper)).all()
    assert (np.diff(mu[:5]) > 0).all() or not link.rising
    if link.of_response:
        assert link.of_response(mu[:5]) == pytest.approx(eta)


@pytest.mark.parametrize("name", MODELS)
def test_the_harnesss_density(name):
    model = MODELS[name]()
    assert_is_scipys(harness(model), model)


@pytest.mark.parametrize("name", MODELS)
def test_the_harnesss_simulator(name):
    model, rng = MODELS[name](), np.random.default_rng(2)
    point = distributions.spread_of_points(model, rng, 1)
    y = distributions.simulate_response(model, point.repeat(1000, axis=0), rng)
    rows, allowed = response(model, model.columns(point[0])), FAMILIES[model.family].response
    assert allowed.allows(y).all()
    shares = rows.cdf(y) - (rows.pmf(y) * rng.random(y.shape) if allowed.whole else 0)
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-4


@pytest.mark.parametrize("kind", ON_NUMBERS, ids=lambda kind: kind.name)
def test_the_harnesss_truncated_quantiles(kind):
    prior, levels = example(kind), np.array([0.01, 0.5, 0.99])
    expected = frozen(priors.PRIORS[kind.name], prior.named)
    assert expected.support() == (prior.support.lower, prior.support.upper)
    for within in (REAL, replace(REAL, lower=0.2), replace(REAL, lower=0, upper=0.9)):
        start, end = expected.cdf([within.lower, within.upper])
        shares = expected.cdf(distributions.prior_quantile(prior, levels, within))
        assert (shares - start) / (end - start) == pytest.approx(levels)


# An engine compiles for each model, so the default tier has only one, which other tests use too.
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "name",
    [name if name == "gaussian(identity)" else pytest.param(name, marks=pytest.mark.slow) for name in MODELS],
)
def test_each_engines_density(name, engine):
    model = MODELS[name]()
    assert_is_scipys(load(engine)(model).log_density, model)


@pytest.fixture(params=["family", "link", "prior on b_x", "prior on sigma"])
def without_entry(request, monkeypatch):
    """A model with a record that nothing has an entry for."""
    model = Model("y ~ x", table(), priors=PROPER)
    for registry, like in ((FAMILIES, "gaussian"), (LINKS, "identity"), (PRIORS, "normal")):
        monkeypatch.setitem(registry, "made_up", replace(registry[like], name="made_up"))
    if request.param.startswith("prior"):
        return model.with_priors({request.param.removeprefix("prior on "): "made_up(0, 1)"})
    return model.replace(**{request.param: "made_up"})


@pytest.mark.parametrize("engine", registered())
def test_an_engine_refuses_what_it_has_no_entry_for(without_entry, engine):
    with pytest.raises(UnsupportedModelError):
        load(engine)(without_entry)


def test_the_harness_and_the_ladder_refuse_it_too(without_entry):
    with pytest.raises(UnsupportedModelError, match="made_up"):
        harness(without_entry)(np.ones((2, 3)))
    with pytest.raises(EngineError, match=r"doesn't cover the \w+ made_up"):
        trivet.sbc(without_entry, lambda model, samples, rng: rng.random((samples, 3)), workers=1)
    with pytest.raises(UnsupportedModelError, match="made_up"):
        trivet.ladder(without_entry)


@pytest.mark.parametrize("feature", Feature, ids=lambda feature: feature.name)
def test_whatever_solves_a_plain_regression_refuses_a_feature_that_it_lacks(feature):
    model = next(model for make in reversed(zoo.ZOO.values()) if feature in (model := make()).features)
    with pytest.raises(UnsupportedModelError):
        load("textbook")(model)
    if feature in (Feature.DISTRIBUTIONAL, Feature.CENSORING, Feature.AR, Feature.HORSESHOE):
        for run in (load("exact"), trivet.ladder):
            with pytest.raises(UnsupportedModelError):
                run(model)
