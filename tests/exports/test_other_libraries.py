"""The NumPyro and Bambi exports, run from their files and held to the harness's density."""

import runpy
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from trivet.reference.exports.variables import can_leave_range

import trivet
from tests.model.zoo import ZOO
from tests.nuts import zoo
from trivet import distributions
from trivet.engine import load
from trivet.errors import UnsupportedModelError
from trivet.names import elements

_OLDER = "plain, offset, known sigma, two ridges, student with errors, binomial, poisson, negbinomial, nested"
_OLDER += ", effects alone, three columns, fixed correlation"
MODELS = ZOO | {f"nuts: {name}": partial(zoo.model, name) for name in _OLDER.split(", ")}
STEP = 1e-6


def run(model, library, folder):
    for file, text in load(library, "exporters")(model).items():
        (folder / file).write_text(text, encoding="utf-8")
    return runpy.run_path(str(folder / "model.py"))


def around(start, model):
    """[point, step, coordinate]: three points, each followed by a step either way along every axis."""
    spread = 0.005 if any(can_leave_range(model, name) for name in model.predictors) else 0.3
    points = start + spread * np.random.default_rng(0).uniform(-1, 1, (3, 1, len(start)))
    return points + STEP * np.vstack([0 * start, np.eye(len(start)), -np.eye(len(start))])


def assert_is_the_posterior(model, log_density, arrays):
    """`arrays` has the values [point × step, ...] at `around`'s points, and their axes' labels."""
    named = {}
    for name, (values, axes) in arrays.items():
        labels = axes or [range(1, size + 1) for size in values.shape[1:]]
        named |= zip(elements(name, labels), np.reshape(values, (len(values), -1)).T, strict=True)
    size = len(model.parameters)
    points = np.column_stack([named[name] for name in model.parameters]).reshape(3, 1 + 2 * size, size)
    log_jacobian = np.linalg.slogdet(points[:, 1 : 1 + size] - points[:, 1 + size :])[1]
    expected = distributions.log_likelihood(model, points[:, 0]) + distributions.log_prior(
        model, points[:, 0]
    )
    assert np.isfinite(expected).all()
    assert np.ptp(log_density - log_jacobian - expected) < 1e-4 + 1e-9 * abs(expected).max()


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_numpyros_density(name, tmp_path):
    jax = pytest.importorskip("jax")
    from jax.flatten_util import ravel_pytree
    from numpyro.infer import init_to_value, util

    model = MODELS[name]()
    try:
        script = run(model, "numpyro", tmp_path)
    except UnsupportedModelError as error:
        assert model.family in ("student", "beta", "zero_inflated_beta")
        pytest.skip(str(error))
    data, function = (script["read"](),), script["model"]

    @jax.jit
    def start():
        from numpyro import handlers

        started = handlers.substitute(
            handlers.seed(function, 0), substitute_fn=init_to_value(values=script["START"])
        )
        sites = handlers.trace(started).get_trace(*data).values()
        free = (site for site in sites if site["type"] == "sample" and not site["is_observed"])
        return {
            s["name"]: util.biject_to(s["fn"].support).inv(s["value"]) * (s["name"] in script["START"])
            for s in free
        }

    vector, unravel = ravel_pytree(start())
    coordinates = around(np.array(vector), model)

    @jax.jit
    def evaluate(points):
        energy = jax.value_and_grad(lambda u: util.potential_energy(function, data, {}, unravel(u)))
        values = jax.vmap(
            lambda u: util.constrain_fn(function, data, {}, unravel(u), return_deterministic=True)
        )
        return jax.vmap(energy)(points[:, 0]), values(points.reshape(-1, len(vector)))

    (energy, gradient), values = evaluate(coordinates)
    axes = {name: [script["COORDS"][axis] for axis in dims] for name, dims in script["DIMS"].items()}
    assert_is_the_posterior(
        model, -np.array(energy), {n: (np.array(x), axes.get(n)) for n, x in values.items()}
    )
    assert np.isfinite(gradient).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_bambis_density(name, tmp_path):
    pytest.importorskip("bambi")
    import arviz as az
    import pytensor
    from pymc.blocking import DictToArrayBijection, RaveledVars
    from pymc.initial_point import make_initial_point_fn

    model = MODELS[name]()
    try:
        script = run(model, "bambi", tmp_path)
    except UnsupportedModelError as error:
        pytest.skip(str(error))
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        bambi = script["model"]()
        bambi.build()
        built = bambi.backend.model
        start = DictToArrayBijection.map(make_initial_point_fn(model=built)(0))
        shown = [
            v
            for v in (*built.free_RVs, *built.deterministics)
            if "__obs__" not in built.named_vars_to_dims.get(v.name, ())
        ]
        logp, values = (
            built.compile_fn(x, inputs=built.value_vars, on_unused_input="ignore")
            for x in (built.logp(), built.replace_rvs_by_values(shown))
        )
    points = around(start.data, model)
    points = [
        [DictToArrayBijection.rmap(RaveledVars(u, start.point_map_info)) for u in each] for each in points
    ]
    columns = zip(*(values(point) for each in points for point in each), strict=True)
    posterior = {v.name: np.array(column)[None] for v, column in zip(shown, columns, strict=True)}
    draws = az.from_dict(
        {"posterior": posterior},
        coords={k: list(v) for k, v in built.coords.items()},
        dims={k: list(v) for k, v in built.named_vars_to_dims.items()},
    )
    draws = bambi.backend._clean_results(draws, True, False)  # what `fit` does to a sampler's draws
    named = script["with_brms_names"](draws.posterior.to_dataset()).isel(chain=0)
    arrays = {
        name: (x.values, [x[axis].values for axis in x.dims[1:] if name != "b_Intercept"])
        for name, x in named.items()
    }
    assert_is_the_posterior(model, np.array([logp(each[0]) for each in points]), arrays)


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x + (1 + x | g)", {}, "correlated group effects"),
        ("y ~ s(x)", {}, "smooth"),
        ("y ~ 0 + Intercept + x", {}, "constant column"),
        ("y | se(se) ~ x", {}, r"se\(\)"),
        ("y ~ x", {"family": "exgaussian"}, "exgaussian"),
        ("y ~ x + w", {"priors": {"b": "normal(0, tau)", "tau": "exponential(1)"}}, "learnt scale"),
        ("count | cens(event) ~ x", {"family": "poisson"}, r"cens\(\) with the poisson"),
    ],
)
def test_bambi_refuses_what_it_cant_express(formula, options, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        load("bambi", "exporters")(trivet.Model(formula, zoo.table(), **options))


@pytest.mark.slow
@pytest.mark.parametrize("library", ["numpyro", "bambi"])
def test_saved_draws_agree_with_no_map(library, tmp_path):
    pytest.importorskip(library)
    model = zoo.model("negbinomial")
    run(model, library, tmp_path)["fit"]().to_netcdf(tmp_path / "draws.nc")
    result = trivet.check(model, draws=tmp_path / "draws.nc", engines=["handrolled"], resolution=0.5, seed=1)
    assert result.verdict == "agree", result.models[0].sentence


@pytest.mark.slow
def test_numpyros_fit_returns_its_draws_when_arviz_was_imported_first(tmp_path):
    pytest.importorskip("numpyro")
    run(zoo.model("plain"), "numpyro", tmp_path)
    notebook = (
        "import arviz; from numpyro.infer import MCMC; import model\n"
        "print(model.fit(draws=20, warmup=20, chains=2).posterior['sigma'].shape)"
    )
    done = subprocess.run([sys.executable, "-c", notebook], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "(2, 20)", done.stderr
