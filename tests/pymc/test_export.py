"""The exported PyMC program, run from its files by PyTensor's interpreter, which compiles nothing."""

import runpy
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from trivet.reference.exports.table import Table
from trivet.reference.pymc.coordinates import Coordinates, in_prior_basis
from trivet.reference.pymc.emitter import emit, export
from trivet.reference.pymc.tuning import Tuning

import trivet
from tests.model.zoo import ZOO, assert_same_density, build, response
from tests.nuts import zoo
from trivet import distributions
from trivet.errors import InputError
from trivet.model import FAMILIES
from trivet.names import elements

MODELS = ZOO | {f"nuts: {name}": partial(zoo.model, name) for name in zoo.NAMES}
QUICK = {"nuts: unscaled slopes"}


def written(model, folder):
    for file, text in export(model).items():
        (folder / file).write_text(text, encoding="utf-8")
    return str(folder / "model.py")


def in_short_sums(graph):
    """The interpreter adds at most 32 terms at once."""
    import pytensor.tensor as pt
    from pytensor.graph import node_rewriter, rewrite_graph
    from pytensor.graph.rewriting.basic import in2out

    @node_rewriter([pt.add])
    def split(_, node):
        return [sum(node.inputs[1:], node.inputs[0])] if len(node.inputs) > 30 else None

    return rewrite_graph(graph, include=[], custom_rewrite=in2out(split))


class Exported:
    def __init__(self, model, folder):
        import pytensor
        from trivet.reference.pymc.lowering import log_density

        self.model, self.tuning = model, Tuning(model)
        self.data = emit(model, self.tuning).arrays(Table(model).arrays)
        self.built = built = runpy.run_path(written(model, folder))["model"]()
        self.shown = [*built.free_RVs, *built.deterministics]
        outputs = [in_short_sums(log_density(built)), *built.replace_rvs_by_values(self.shown)]
        self.run = pytensor.function(built.value_vars, outputs, mode=pytensor.Mode("py", None))

    def at(self, value):
        """The log density of the parameters, and every variable's elements by name."""
        placed, named = Coordinates(self.model, self.tuning, self.data, value), {}
        assert set(placed.parts) == {variable.name for variable in self.built.free_RVs}
        with np.errstate(all="ignore"):
            logp, *values = self.run(*(placed.parts[variable.name] for variable in self.built.free_RVs))
        for variable, array in zip(self.shown, values, strict=True):
            axes = [self.built.coords[axis] for axis in self.built.named_vars_to_dims.get(variable.name, ())]
            named |= zip(
                elements(variable.name, axes or [range(1, n + 1) for n in array.shape]),
                array.flat,
                strict=True,
            )
        return logp - placed.log_jacobian, named

    def log_density(self, points):
        return np.array([self.at(in_prior_basis(self.model, point))[0] for point in points])


def assert_is_the_model(model, folder):
    exported = Exported(model, folder)
    assert_same_density(exported.log_density, model)
    [point] = distributions.spread_of_points(model, np.random.default_rng(0), 1)
    named = exported.at(in_prior_basis(model, point))[1]
    assert [named[name] for name in model.parameters] == pytest.approx(point, rel=1e-6, abs=1e-8)
    assert np.isfinite(exported.at(exported.tuning.starting_point(1, boldness=1e-6))[0])


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in MODELS]
)
def test_it_has_the_models_density_and_brmss_names(name, tmp_path):
    assert_is_the_model(MODELS[name](), tmp_path)


@pytest.mark.parametrize("link", ["logit", "softit"])
def test_a_response_whose_mean_is_outside_the_links_range(link, tmp_path):
    assert_is_the_model(build("y ~ x", f"gaussian({link})", {"b": "normal(0, 1)"}), tmp_path)


def random_model(seed):
    """Drawn again until it is one that a Model takes."""
    rng = np.random.default_rng(seed)

    def some(options, chance=0.35):
        return [option for option in options if rng.random() < chance]

    while True:
        family = FAMILIES[rng.choice(list(FAMILIES))]
        y = response(family.name)
        additions = ["trials(n)"] * family.trials + some(
            ["weights(w)", "cens(right)", "trunc(ub = 30)"], 0.25
        )
        terms = ["x", *some(["f", "s(z, k = 4)", "offset(z / 9)", "ar(time, g)", "(1 | gr(g, cov = A))"])]
        sides = [f"{other.name} ~ z + (1 | i | f)" for other in some(family.parameters[1:])]
        left = f"{y} | {' + '.join(additions)}" if additions else y
        formula = (
            f"bf({', '.join([f'{left} ~ ' + ' + '.join(terms + ['(1 + x | i | f)'] * bool(sides)), *sides])})"
        )
        priors = {"b": rng.choice(["horseshoe(2)", "logistic(0, 1, lb = -2)", "normal(0, 1)"])}
        priors |= dict(some([("1/sd^2", "gamma(2, 1)"), ("sds", "uniform(0, 3)")]))
        with suppress(InputError):
            return build(formula, f"{family.name}({rng.choice(family.parameters[0].links)})", priors)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_random_combinations(seed, tmp_path):
    assert_is_the_model(random_model(seed), tmp_path)


def test_users_text_stays_text(tmp_path):
    levels = ["a\nraise SystemExit", "b\r', {0} \\", '한글 """ coding: rot13\u2028', "NA", "007"]
    rows = {"y": np.resize(levels[:3], 30), "f": np.resize(levels[1:], 30), "g": np.repeat(levels, 6)}
    priors = {"b": "normal(0, 1)"}
    assert_is_the_model(trivet.Model("y ~ f + (1 | g)", rows, family="categorical", priors=priors), tmp_path)


def test_only_log_gammas_that_add_a_constant_are_left_out():
    import pytensor.tensor as pt
    from pytensor.graph import ancestors, rewrite_graph
    from trivet.reference.pymc.lowering import log_density

    def has_one(formula, family, **priors):
        model = trivet.Model(formula, zoo.table(), family=family, priors=priors)
        program = emit(model, Tuning(model))
        logp = log_density(program.build(program.arrays(Table(model).arrays))[0])
        logp = rewrite_graph(logp, include=["ShapeOpt", "canonicalize", "specialize"])
        return any(part.owner and part.owner.op == pt.gammaln for part in ancestors([logp]))

    assert not has_one("count ~ x", "poisson", Intercept="flat")
    assert has_one("time ~ x", "weibull", Intercept="flat", shape="constant(2)")


def test_it_has_no_device_that_does_nothing_and_keeps_every_row():
    rows = zoo.table(3000)
    text = export(trivet.Model("y ~ x + (1 + year | g)", {**rows, "year": rows["x"] + 2000}))["model.py"]
    assert "fold_rows" not in text and "bridge" not in text
    assert "level_weights" not in export(zoo.model("no group effect"))["model.py"]


def test_an_older_pymc_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("pymc.__version__", "5.25.1")
    with pytest.raises(ImportError, match=r"needs PyMC 6\.3 or later, and this is PyMC 5\.25\.1"):
        runpy.run_path(written(zoo.model("plain"), tmp_path))


@pytest.mark.slow
def test_the_scripts_saved_draws_agree_with_no_map(tmp_path, capsys):
    model = zoo.model("slopes")
    runpy.run_path(written(model, tmp_path), run_name="__main__")
    assert "sd_g__Intercept" in capsys.readouterr().out
    draws = tmp_path / "model_draws.nc"
    result = trivet.check(model, draws=draws, engines=["handrolled"], resolution=0.4, seed=1)
    assert result.verdict == "agree", result.models[0].sentence
