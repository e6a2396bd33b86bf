"""A model's Stan and PyMC exports, whose variables `compare` pairs under brms's names."""

import pytest
from trivet.stan.legend import brms_names
from trivet.stan.variables import Variables

import trivet
from tests.model.zoo import build
from tests.nuts import zoo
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
