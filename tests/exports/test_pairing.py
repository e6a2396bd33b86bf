"""A model's Stan export, whose variables are read under brms's names."""

import numpy as np
import pytest
from trivet.stan.cmdstan.compiling import compile_program
from trivet.stan.legend import brms_names
from trivet.stan.variables import Variables

import trivet
from tests.model.zoo import build
from tests.nuts import zoo
from trivet.draws import Draws, match
from trivet.engine import load


def test_the_legend_gives_every_parameter_its_name():
    formula = "bf(size ~ s(x, k = 4) + ar(time, g) + (1 | i | g) + (0 + z | g), shape ~ (1 | i | g))"
    model = build(formula, "Gamma(log)")
    variables = Variables(model)
    columns = [*variables.names.values(), "z_1[1,1]", "cor_1[1,1]", "mine"]
    found = brms_names("\n".join(variables.header()), columns, variables.data())
    for name, own in variables.names.items():
        if name.startswith("r_"):
            level, coefficient = name[:-1].partition("[")[2].split(",")
            name = f"{name.partition('[')[0]}[{'abcdef'.index(level) + 1},{1 + (coefficient == 'z')}]"
        assert found.get(own, own) == name
    assert [found.get(column, column) for column in columns[-3:]] == [None, None, "mine"]


@pytest.mark.slow
def test_the_two_exports_agree_with_no_map(tmp_path):
    for language in ("stan", "pymc"):
        for name, text in load(language, "exporters")(zoo.model("intercepts")).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
    parties = {"stan": tmp_path / "model.stan", "pymc": f"{tmp_path / 'model.py'}:model"}
    result = trivet.compare(parties, data=tmp_path / "model.json", resolution=0.3, seed=1)
    assert result.verdict == "agree", result.models[0].sentence


@pytest.mark.slow
def test_cmdstans_draws_of_an_export_need_no_map(tmp_path):
    """The rows are out of order, so the export's `err[1]` isn't brms's."""
    rng = np.random.default_rng(1)
    rows = {"t": rng.permutation(16), "x": rng.normal(size=16), "g": np.repeat(list("dbca"), 4)}
    rows["k"] = rng.poisson(np.exp(1 + rng.normal(size=16)))
    priors = {"sd": "lognormal(-2, 0.1)", "sderr": "lognormal(-1, 0.1)", "ar": "normal(0, 0.2)"}
    model = trivet.Model("k ~ x + (1 | g) + ar(t)", rows, family="poisson", priors=priors)
    for name, text in load("stan", "exporters")(model).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    stan, data, draws = (tmp_path / name for name in ("model.stan", "model.json", "draws"))
    draws.mkdir()
    settings = ["sample", "num_chains=4", "num_samples=2000", "random", "seed=1", "data", f"file={data}"]
    assert compile_program(stan).run([*settings, "output", f"file={draws / 'chain.csv'}"]).returncode == 0
    options = {"resolution": 0.4, "seed": 1}
    for result in (
        trivet.check(model, draws=draws, engines=["stan"], **options),
        trivet.check(model, parties={"port": stan}, data=data, engines=["stan"], **options),
        trivet.compare({"draws": draws, "model": model}, **options),
        trivet.compare({"port": stan, "model": model}, data=data, **options),
    ):
        assert result.sentence.startswith("Agree:"), result.sentence
        assert all(set(one.parameters) == set(model.parameters) for one in result.models[0].engines.values())


def test_an_exports_columns_are_known_by_its_coordinates():
    model = trivet.Model("k ~ 1 + ar(t)", {"k": [3, 5, 4], "t": [2, 3, 1]}, family="poisson")
    names = ("b_Intercept", "ar[1]", "sderr", "err[1]", "err[2]", "err[3]")

    def errors(*others):
        draws = Draws((*names, *others), (np.arange(6.0 + len(others))[None],))
        return match(draws, model.parameters, model=model).select(names[3:]).chains[0][0].tolist()

    assert errors("zerr[1]") == [5, 3, 4]
    assert errors() == errors("zerr[1]", "lprior") == [3, 4, 5]
