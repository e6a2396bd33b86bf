"""A user's NumPyro model as a target."""

import numpy as np
import pytest
from scipy import stats

import trivet
from tests.programs.helpers import CENTRES, assert_mean, drawn, supports
from trivet.errors import EngineError, InputError
from trivet.runner import columns_of
from trivet.targets import as_target

numpyro = pytest.importorskip("numpyro")
dist = numpyro.distributions


def model(centres, top=2.5):
    m = numpyro.sample("m", dist.Normal(np.array(centres), 1))
    numpyro.sample("v", dist.Uniform(0, top))
    numpyro.deterministic("twice", 2 * m[0])


def test_a_model_has_its_supports_density_and_identity():
    import jax

    target = as_target(trivet.Program(model, CENTRES, top=3))
    assert supports(target.runner) == {"m": "real[2,3]", "v": "interval(0, 3)"}
    assert target.derived == ("twice[1]", "twice[2]", "twice[3]")
    assert target.subject.data["top"] == 3
    points = np.random.default_rng(0).uniform(-1, 3, (9, 7))
    expected = stats.norm.logpdf(points[:, :6], np.ravel(CENTRES)).sum(axis=1)
    assert target.log_density(points) == pytest.approx(
        expected + stats.uniform.logpdf(points[:, 6], 0, 3), rel=1e-12
    )
    others = [as_target(trivet.Program(model, *given)) for given in ((CENTRES, 3), (np.flip(CENTRES), 3))]
    assert [one.fingerprint == target.fingerprint for one in others] == [True, False]
    assert not target.volatile and not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((model,), "missing a required argument: 'centres'"),
        ((lambda x: -(x**2), 1), "trivet.Density"),
        ((model, "a"), "raised"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(InputError, match=message):
        as_target(trivet.Program(*given))


def test_a_missing_numpyro_is_named(monkeypatch):
    monkeypatch.setattr("trivet.reference.numpyro.find_spec", lambda name: None)
    with pytest.raises(EngineError, match="NumPyro isn't installed"):
        as_target(trivet.Program(model, CENTRES))


@pytest.mark.slow
def test_what_numpyro_draws_matches_its_model_from_a_file(tmp_path):
    import jax

    (path := tmp_path / "mine.py").write_text(
        "import trivet\nfrom tests.programs.test_numpyro import CENTRES, model\n"
        "def program():\n    return trivet.Program(model, CENTRES)\n"
    )
    mcmc = numpyro.infer.MCMC(
        numpyro.infer.NUTS(model),
        num_warmup=500,
        num_samples=1000,
        num_chains=4,
        chain_method="vectorized",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(1), CENTRES)
    import arviz

    tree = arviz.from_numpyro(
        mcmc, coords={"row": ["b", "a"], "column": [3, 1, 2]}, dims={"m": ["row", "column"]}
    )
    for draws in (tree, mcmc.get_samples(group_by_chain=True), mcmc.get_samples()):
        result = trivet.check(f"{path}:program", draws=draws, seed=1)
        assert result.verdict == "agree", result.models[0].sentence


@pytest.mark.slow
def test_discrete_variables_and_scans_are_sampled():
    from numpyro.contrib.control_flow import scan

    def mixed():
        weights = numpyro.sample("w", dist.Dirichlet(np.array([1.0, 2.0, 3.0])))
        z = numpyro.sample("z", dist.Categorical(weights))
        numpyro.sample("x", dist.Normal(z, 1))
        numpyro.sample("k", dist.Binomial(numpyro.sample("n", dist.Poisson(8)), 0.25))
        scan(
            lambda last, _: (numpyro.sample("walk", dist.LogNormal(last / 10, 0.1)), None),
            0.0,
            None,
            length=3,
        )

    runner = trivet.Program(mixed).runner
    assert supports(runner) == {
        "w": "simplex[3]",
        "z": "integer(0, 2)",
        "x": "real",
        "n": "integer(0, inf)",
        "k": "integer(0, inf)",
        "walk": "positive[3]",
    }
    draws = drawn(runner, 5000)[0]
    for name, mean in {"w[3]": 0.5, "z": 4 / 3, "x": 4 / 3, "n": 8, "k": 2, "walk[1]": np.exp(0.005)}.items():
        assert_mean(draws[name], mean, within=0.3)
    point = np.array([[draws[name][0, 0] for name in columns_of(runner.variables)]] * 2)
    point[1, 6] = point[1, 5] + 1
    assert np.isfinite(runner.log_density(point)).tolist() == [True, False]


@pytest.mark.slow
def test_every_labelling_of_a_mixture_is_found_and_weighed_alike():
    y = np.random.default_rng(0).normal(np.repeat([-6, 0, 6, 12], 15))

    def mixture():
        weights = numpyro.sample("w", dist.Dirichlet(np.full(4, 5.0)))
        means = numpyro.sample("mu", dist.Normal(np.zeros(4), 10))
        numpyro.sample("y", dist.MixtureSameFamily(dist.Categorical(weights), dist.Normal(means, 1)), obs=y)

    draws, run = drawn(trivet.Program(mixture).runner, 2500)
    assert "found 24 modes" in run.notes[-1]
    assert_mean(draws["mu[1]"] > 9, 0.25, within=0.06)
