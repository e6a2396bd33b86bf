"""A user's PyMC or Bambi model as a target."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray
from scipy import stats

import trivet
from tests.programs.helpers import CENTRES, HERE, assert_mean, drawn, supports, to_six_digits
from trivet.draws import load_draws, match
from trivet.draws.labelled import by_position
from trivet.engine import load
from trivet.errors import InputError
from trivet.runner import columns_of, split
from trivet.targets import as_target


def labelled():
    with pm.Model(coords={"row": ["b", "a"], "column": [3, 1, 2]}) as model:
        m = pm.Normal("m", pm.Data("centres", CENTRES), dims=("row", "column"))
        pm.Gamma("v", 5, 1)
        pm.Deterministic("twice", 2 * m[0], dims="column")
    return model


def fingerprint(model):
    return as_target(model).fingerprint


def test_supports_are_read_without_compiling():
    with pm.Model() as model:
        top = pm.Uniform("top", 0, pm.Data("most", 2.5))
        pm.Uniform("below", 0, top)
        weights = pm.Dirichlet("w", np.ones((2, 3)))
        pm.Normal("o", [0, 1], transform=pm.distributions.transforms.ordered, initval=[0, 1])
        pm.VonMises("angle", 0, 1)
        pm.Categorical("z", weights)
        pm.Binomial("k", pm.Poisson("n", 4), 0.5)
        pm.DiscreteUniform("year", 1, 49)
    runner = trivet.Program(model).runner
    assert supports(runner) == {
        "top": "interval(0, 2.5)",
        "below": "constrained",
        "w": "simplex[2,3]",
        "o": "constrained[2]",
        "angle": "interval(-3.14159265359, 3.14159265359)",
        "z": "integer(0, 2)[2]",
        "n": "integer(0, inf)",
        "k": "integer(0, inf)",
        "year": "integer(1, 49)",
    }
    coordinates = runner.centre + ~runner.whole * np.random.default_rng(0).normal(
        size=(20, len(runner.centre))
    )
    points = to_six_digits(runner.constrain(coordinates))
    points[0, 1], points[1, 2], points[2, -1], points[3, -1] = 2.5, 0.999, 50, 1.5
    found = runner.unconstrain(points)
    assert np.isnan(found[:4]).all()
    assert found[4:] == pytest.approx(coordinates[4:], abs=1e-3)


def test_the_identity_follows_whatever_decides_the_posterior():
    def model(prior=1.0, y=(1.0, 2.0), penalty=None, kind=pm.Normal, power=2):
        with pm.Model() as made:
            mu = kind("mu", 0, prior)
            pm.CustomDist("y", mu, logp=lambda value, mu: -(abs(value - mu) ** power), observed=np.array(y))
            pm.Potential("penalty", -pm.Data("weight", penalty or 1.0) * mu**2)
        return made

    changes = [
        {},
        {"prior": 1.001},
        {"y": (1.0, 2.001)},
        {"penalty": 2.0},
        {"kind": pm.Laplace},
        {"power": 1},
    ]
    assert len({fingerprint(model(**change)) for change in changes}) == len(changes)
    program = trivet.Program(model())
    assert fingerprint(program) == fingerprint(model())
    assert not program.runner.volatile
    program.source.set_data("weight", 2.0)
    assert fingerprint(program) == fingerprint(model(penalty=2.0))


def test_a_graph_that_hides_its_numbers_is_volatile():
    with pm.Model() as model:
        pm.Interpolated("x", np.arange(4.0), np.array([1.0, 2.0, 2.0, 1.0]))
    assert as_target(model).volatile


def test_a_continuous_model_has_its_density_scores_and_draws():
    runner = trivet.Program(labelled()).runner
    draws = drawn(runner)[0]
    for name, mean in {"m[1,3]": 2, "m[2,1]": 3, "v": 5, "twice[2]": 2}.items():
        assert_mean(draws[name], mean, within=0.3)
    points = np.column_stack([draws[name][0, :20] for name in columns_of(runner.variables)])
    points[0, -1] = -1
    expected = stats.norm.logpdf(points[:, :6], np.ravel(CENTRES)).sum(axis=1) + stats.gamma.logpdf(
        points[:, 6], 5
    )
    assert runner.log_density(points) == pytest.approx(expected)
    assert runner.scores(points).gradient[1:, 6] == pytest.approx(5 - points[1:, 6])


@pytest.mark.parametrize("groups", [[3, 1, 2], [2, 3, 5], [2, 0, 1], ["c", "a", "b"]])
def test_labels_are_placed_as_the_model_has_them(groups):
    with pm.Model(coords={"group": groups}) as model:
        pm.Normal("m", dims="group")
    values = np.random.default_rng(0).normal([0, 10, 20], size=(2, 200, 3))
    saved = xarray.Dataset({"m": (("chain", "draw", "group"), values)}, {"group": groups}).isel(
        group=[1, 0, 2]
    )
    target = as_target(model)
    found = match(by_position(load_draws(saved), target.labels), target.parameters)
    np.testing.assert_array_equal(np.stack(found.chains), values)


def test_only_a_model_with_a_fixed_density_is_taken():
    with pytest.raises(InputError, match="not NoneType"):
        load("pymc", "programs")(None)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=pm.Minibatch(np.arange(9.0), batch_size=3), total_size=9)
    with pytest.raises(InputError, match="density is random"):
        as_target(model)


@pytest.mark.slow
def test_the_identity_is_the_same_in_another_process():
    code = "from tests.programs.test_pymc import *; print(fingerprint(labelled()))"
    done = subprocess.run([sys.executable, "-c", code], cwd=HERE.parents[1], capture_output=True, text=True)
    assert done.stdout.strip() == fingerprint(labelled())


@pytest.mark.slow
def test_discrete_variables_are_sampled():
    y = np.random.default_rng(0).poisson(np.repeat([2, 4], 15))
    with pm.Model() as model:
        change, rates = pm.DiscreteUniform("change", 1, 29), pm.Gamma("rate", 2, 1, shape=2)
        pm.Poisson("y", rates[(np.arange(30) >= change).astype(int)], observed=y)
        pm.Binomial("k", pm.Poisson("n", 20), 0.25)
        pm.Multinomial("counts", 6, [0.2, 0.3, 0.5])
    draws = drawn(trivet.Program(model).runner, 20_000)[0]
    places = np.arange(1, 30)
    before, after = 2 + np.cumsum(y)[:-1], 2 + y.sum() - np.cumsum(y)[:-1]
    from scipy.special import gammaln, softmax

    chances = softmax(
        gammaln(before) - before * np.log(1 + places) + gammaln(after) - after * np.log(31 - places)
    )
    assert_mean(draws["change"], chances @ places, within=0.5)
    assert_mean(draws["rate[1]"], chances @ (before / (1 + places)), within=0.05)
    assert_mean(draws["k"], 5, within=0.2)
    assert_mean(draws["counts[3]"], 3, within=0.2)


@pytest.mark.slow
def test_a_python_callback_is_sampled_without_a_gradient():
    @pytensor.wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def hidden(mu):
        return np.asarray(-((mu - 2) ** 2) / 2)

    with pm.Model() as model:
        pm.Potential("hidden", hidden(pm.Normal("mu")))
    runner = trivet.Program(model).runner
    assert runner.volatile
    assert_mean(drawn(runner, 500)[0]["mu"], 1, within=0.2)


def ridge():
    pm.Normal("y", pm.Flat("a") + pm.Flat("b"), pm.HalfNormal("s"), observed=[1.0, 2.0, 4.0])


def separated():
    pm.Bernoulli("y", logit_p=pm.Flat("b") * np.array([-2.0, -1.0, 1.0, 2.0]), observed=[0, 0, 1, 1])


def no_data():
    pm.Normal("z", 0, pm.HalfFlat("s"))


def impossible():
    pm.HalfNormal("y", pm.HalfNormal("s"), observed=[-1.0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "message"),
    [
        (ridge, "improper: a, b can"),
        (separated, "improper: b"),
        (no_data, "improper: s"),
        (impossible, "start.*y is -inf"),
    ],
)
def test_a_model_that_cannot_be_sampled_is_one_message(build, message):
    with pm.Model() as model:
        build()
    with pytest.raises(InputError, match=message):
        trivet.fit(model, samples=10)


@pytest.mark.slow
def test_what_pm_sample_gives_matches_its_model():
    model = labelled()
    found = pm.sample(model=model, cores=1, chains=4, random_seed=1, progressbar=False)
    result = trivet.check(model, draws=found, seed=1)
    assert result.verdict == "agree", result.models[0].sentence
    assert len(result.models[0].engines["user"].parameters) == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "family"), [("y ~ x + kind + (kind | g)", "gaussian"), ("kind ~ x + (1 | g)", "categorical")]
)
def test_what_bambi_fits_matches_its_model(formula, family):
    bambi, rng = pytest.importorskip("bambi"), np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.normal(5, 1, 150), "kind": rng.choice(list("cab"), 150), "g": rng.integers(7, size=150)}
    )
    table["y"] = table.x + rng.normal(size=7)[table.g] + rng.normal(size=150)
    effects = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("Gamma", alpha=5, beta=10))
    model = bambi.Model(formula, table, family=family, priors={"group_specific": effects})
    runner = trivet.Program(model).runner
    found = model.fit(cores=1, chains=4, random_seed=1, progressbar=False)
    assert {one.name: one.shape for one in runner.variables} == {
        name: array.shape[2:] for name, array in found["posterior"].data_vars.items()
    }
    result = trivet.check(model, draws=found, seed=1)
    assert result.verdict == "agree", result.models[0].sentence

    # The density is that of the effects themselves, as in the centred model.
    centred = bambi.Model(
        formula, table, family=family, priors={"group_specific": effects}, noncentered=False
    )
    other, points = trivet.Program(centred).runner, runner.constrain(rng.normal(size=(5, len(runner.centre))))
    values = split(runner.variables, points)
    theirs = np.hstack([values[one.name].reshape(5, -1) for one in other.variables])
    assert runner.log_density(points) == pytest.approx(other.log_density(theirs))


@pytest.mark.slow
def test_a_centred_hierarchy_gets_a_reference_that_reaches_its_neck():
    with pm.Model() as model:
        pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 3), shape=6)

    def sampler(model, samples, rng, least=0):
        mu, tau = rng.normal(0, 5, samples), np.maximum(abs(rng.normal(0, 3, samples)), least)
        return {"mu": mu, "tau": tau, "theta": rng.normal(mu, tau, (6, samples)).T}

    assert "NUTS is unreliable here" in str(trivet.assert_agrees(sampler, model, resolution=0.1, seed=1))
    short = trivet.check(model, sampler=lambda *given: sampler(*given, least=0.1), resolution=0.1, seed=1)
    assert short.verdict == "disagree"
