"""The PyMC program as text and as a model. Nothing here compiles machine code."""

import numpy as np
import pytest
from trivet.reference.exports.table import Table
from trivet.reference.pymc import families
from trivet.reference.pymc.emitter import emit, export
from trivet.reference.pymc.tuning import Tuning

import trivet
from tests.nuts import zoo
from trivet import demo
from trivet.errors import UnsupportedModelError
from trivet.model import FAMILIES, LINKS, PRIORS


def program(model):
    return emit(model, Tuning(model))


def arrays(model):
    return program(model).arrays(Table(model).arrays)


def test_sizes_data_and_priors_values_are_no_part_of_the_structure():
    small = trivet.Model("y ~ x + (1 | g)", zoo.table(), priors={"b": "normal(0, 1)"})
    large = trivet.Model("noise ~ x * w + (1 | h)", zoo.table(3000), priors={"b": "normal(2, 7)"})
    assert program(small).definition == program(large).definition
    assert list(arrays(small)) == list(arrays(large))
    centrings = [arrays(zoo.model(name)) for name in ("no group effect", "three sharp groups")]
    assert len({tuple(array.dtype for array in data.values()) for data in centrings}) == 1
    assert len({program(model).definition for model in demo.models()}) == 1


def test_priors_are_pymcs_own_distributions():
    text = program(zoo.model("slopes")).definition
    for call in ('pm.HalfStudentT("sigma", nu=', "L_1 = pm.LKJCorr(", 'pm.Normal("Y", mu=mu, sigma=sigma'):
        assert call in text


def test_every_record_has_an_entry():
    assert set(families.PRIORS) == set(PRIORS) - {"constant", "horseshoe"}
    assert (set(families.FAMILIES), set(families.LINKS)) == (set(FAMILIES), set(LINKS))


def test_bounds_categories_and_a_smooths_size_are_data_too():
    def structure(k, bound, labels):
        rows = zoo.table() | {"pick": np.resize(labels, 120)}
        priors = {"b": f"normal(0, 1, lb = {bound})"}
        return program(
            trivet.Model(f"pick ~ w + s(x, k = {k})", rows, family="categorical", priors=priors)
        ).definition

    assert structure(5, -2, ["a", "b", "c"]) == structure(8, -2.5, ["no", "so so", "yes"])


@pytest.mark.parametrize(
    ("table", "name"),
    [("FAMILIES", "gaussian"), ("LINKS", "identity"), ("PRIORS", "cauchy"), ("PRIORS", "gamma")],
)
def test_a_missing_entry_is_refused(table, name, monkeypatch):
    monkeypatch.delitem(getattr(families, table), name)
    with pytest.raises(UnsupportedModelError, match=name):
        export(zoo.model("plain"))


@pytest.mark.parametrize("formula", ["y ~ x + offset(time)", "y ~ 0 + x + (1 + few | h) + (1 | g)"])
def test_folded_rows_have_the_same_squared_error(formula):
    model = trivet.Model(formula, zoo.table(3000))
    data, rng = arrays(model), np.random.default_rng(1)
    assert len(data["Y"]) == 3000 - data["N_folded"] < 100
    b = rng.normal(size=model.X.shape[1])
    whole = model.y - model.X @ b - (0 if model.offset is None else model.offset)
    folded = data["Y"] - data["X"] @ b[model.centred :] - data.get("offsets", 0)
    if model.centred:
        folded -= (model.X.mean(axis=0) @ b) * data["ones"]
    for t, term in enumerate(model.terms, 1):
        for c, effects in enumerate(rng.normal(size=(len(term.sds), len(term.levels)))):
            whole -= effects[term.index] * term.Z[:, c]
            folded -= effects[data[f"J_{t}"]] * data[f"Z_{t}_{c + 1}"]
    assert folded @ folded == pytest.approx(whole @ whole, rel=1e-12)


def test_effects_are_centred_where_the_data_pin_them_down():
    assert set(Tuning(zoo.model("three sharp groups")).thresholds.values()) == {0}
    held = zoo.model("three sharp groups").with_priors({"sd": "constant(0.01)"})
    assert min(Tuning(held).thresholds.values()) > 0
    assert min(Tuning(zoo.model("no group effect")).thresholds.values()) > 0.2  # the means of ten rows


def test_a_program_refuses_new_data_that_it_has_no_term_for():
    model = trivet.Model("time | cens(event) ~ x", zoo.table(), family="weibull")
    with pytest.raises(ValueError, match="censored below"):
        program(model).arrays(Table(model).arrays | {"censoring": np.full(120, -1)})
