import csv
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from trivet.errors import InputError
from trivet.model import Model


def test_every_case_has_the_parameters_of_its_reference(shared):
    for path in (shared / "cases").glob("*.toml"):
        with path.with_suffix(".ref.csv").open() as file:
            names = {row["parameter"] for row in csv.DictReader(file)}
        assert names and names <= set(Model.from_file(path).parameters), path.name


def test_a_model_cannot_be_changed(table):
    model = pickle.loads(pickle.dumps(Model("y ~ x + (x | id)", table), protocol=4))
    with pytest.raises(AttributeError):
        model.family = "student"
    with pytest.raises(TypeError):
        model.priors["sigma"] = None
    for array in (model.y, model.X, model.groups[0].Z):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_a_model_keeps_its_own_copy_of_the_data(table):
    y = np.array(table.y)
    model = Model("y ~ 1", {"y": y})
    y[0] = 99
    assert model.y[0] == table.y[0]


def test_the_fingerprint_follows_the_posterior_alone(table):
    model = Model("y ~ x + (1 | id)", table)
    assert Model("y~x+(1|id)", table[["id", "x", "y"]], name="other").fingerprint == model.fingerprint
    changed = [
        model.replace(y=model.y + 1),
        model.replace(offset=model.y),
        model.replace(centred=False),
        model.with_priors({"sd": "normal(0, 1)"}),
        Model("y ~ x + (1 | id)", table.assign(id=table.id.to_numpy()[::-1])),
    ]
    assert len({other.fingerprint for other in (model, *changed)}) == 6


def test_replace_keeps_the_resolved_priors(table):
    model = Model("y ~ x", table)
    assert model.replace(y=model.y * 100).priors == model.priors
    assert model.replace(centred=False).priors["b_Intercept"] == model.priors["Intercept"]


def test_importing_the_model_loads_no_heavy_library():
    code = "import sys, trivet.model; print(*{'pandas', 'scipy', 'lark', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize(
    ("coding", "predicted"),
    [([0, 1], "is 1."), ([False, True], "'TRUE', not 'FALSE'"), (["dead", "Well"], "'Well', not 'dead'")],
)
def test_binary_responses_say_what_is_predicted(table, coding, predicted):
    model = Model("outcome ~ x", table.assign(outcome=np.array(coding)[table.event]), family="bernoulli()")
    np.testing.assert_array_equal(model.y, table.event)
    assert predicted in model.describe().notes[0]


def test_known_errors_replace_sigma_unless_it_is_asked_for(table):
    assert Model("y | se(z) ~ 1", table).parameters == ("b_Intercept",)
    assert Model("y | se(z, sigma = TRUE) ~ 1", table).parameters == ("b_Intercept", "sigma")


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ x", "poisson", "whole number from 0, but is 10.5"),
        ("I(-count) ~ x", "negbinomial", "whole number from 0"),
        ("count ~ x", "bernoulli", "must be 0 or 1"),
        ("I(event + 1) ~ x", "bernoulli", "write factor("),
        ("f ~ x", "bernoulli", "needs two levels"),
        ("g ~ x", "gaussian", "family bernoulli"),
        ("count ~ x", "binomial", "trials(n)"),
        ("count | trials(2) ~ x", "binomial", "can't exceed"),
        ("count | se(z) ~ x", "poisson", "se() needs"),
        ("y ~ x", "gausian", "Did you mean 'gaussian'?"),
        ("y ~ x", "skew_normal", "'skew_normal' isn't supported"),
        ("event ~ x", 'bernoulli(link = "sqrt")', "'sqrt' isn't supported"),
    ],
)
def test_responses_and_families_out_of_range(refusal, formula, family, words):
    assert words in refusal(formula, family=family)


def spoilt(column, value):
    return pd.Series([*column[:4], value, *column[5:]], dtype=object)


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("x", "oops", "'oops' in row 5"),
        ("x", np.inf, "inf in row 5"),
        ("x", [1], "lists"),
        ("id", "unknown", "'unknown' in row 5"),
        ("f", "talk", "'talk' (row 5) and 'Talk' (row 1)"),
        ("f", "con trol", "differ only by case, spaces"),
    ],
)
def test_a_bad_cell_is_named(table, refusal, column, value, words):
    table[column] = spoilt(table[column], value)
    assert words in refusal("y ~ x + f + (1 | id)")
    Model("y ~ z", table)


def test_the_formula_can_settle_a_doubtful_column(table, refusal):
    table["w"] = spoilt(table.w % 2, "2+")
    assert Model("y ~ factor(w)", table).coefficients[-1] == "b_factorw2P"
    table["g"] = spoilt(table.g, "M")
    assert Model("y ~ g", table, levels={"g": ["F", "m", "M"]}).coefficients[1:] == ("b_gm", "b_gM")
    assert "leaves out 'M'" in refusal("y ~ g", levels={"g": ["F", "m"]})
    table["text"] = table.x.map(repr)
    assert "stored as text" in refusal("y ~ text")
    np.testing.assert_array_equal(Model("y ~ as.numeric(text)", table).X[:, 1], table.x)
    table["code"] = (table.id * 3).astype(str)
    np.testing.assert_array_equal(Model("y ~ as.numeric(code)", table).X[:, 1], table.id * 3)


def test_measurements_and_dates_never_become_levels(table, refusal):
    days = pd.date_range("1970-01-02", periods=60)
    assert "'1.0 kg' in row 1" in refusal("y ~ x", table.assign(x=[f"{n + 1.0} kg" for n in range(60)]))
    assert "dates" in refusal("y ~ x", table.assign(x=days))
    assert "times" in refusal("y ~ x", table.assign(x=days - days[0]))
    assert "'1:00' in row 1" in refusal("y ~ x", table.assign(x=[f"1:{n:02}" for n in range(60)]))
    assert "dates" in refusal("y ~ x", table.assign(x=days.strftime("%d/%m/%Y")))
    assert Model("y ~ as.numeric(x)", table.assign(x=days)).X[:, 1].tolist() == list(range(1, 61))


def test_long_identifiers_stay_apart(table):
    assert len(Model("y ~ (1 | id)", table.assign(id=table.id + 10**18)).groups[0].levels) == 10


def test_no_rows(table, refusal):
    assert "no rows" in refusal("y ~ x", table[:0])
    assert "every value of 'x' is missing" in refusal("y ~ x", table.assign(x=None))


MODEL_FILE = """data = "my data/t.csv"
formula = "y ~ 나이 + Sepal.Width + g"
[priors]
b_Sepal.Width = "normal(0, 2)"
[levels]
g = ["m", "F"]
"""


@pytest.fixture
def model_file(tmp_path, table):
    (tmp_path / "my data").mkdir()
    table.rename(columns={"x": "나이", "z": "Sepal.Width"}).to_csv(
        tmp_path / "my data/t.csv", encoding="utf-8-sig"
    )
    return tmp_path / "study.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
def test_model_files(model_file, encoding):
    model_file.write_text(MODEL_FILE, encoding=encoding, newline="\r\n")
    model = Model.from_file(model_file, encoding="cp949")
    assert (model.name, model.priors["b_Sepal.Width"].scale) == ("study", 2)
    assert model.coefficients == ("b_Intercept", "b_나이", "b_Sepal.Width", "b_gF")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[priors]", "[prior]", "Did you mean 'priors'?"),
        ("[priors]", "sigma = 'flat'\n[priors]", "under the heading [priors]"),
        ("[priors]", "[priors]\nfamily = 'student'", "above the heading"),
        ("[priors]", "link = 'log'\n[priors]", "A link goes in the family"),
        ("b_Sepal.Width", "b_x:z", "line 4"),
        ("my data/t", "my data\\t", "forward slashes"),
        ("t.csv", "tt.csv", "Did you mean 't.csv'?"),
        ('"my data/t.csv"', "3", "text in quotes"),
        ("formula", "# formula", "needs a line such as formula"),
        ('["m", "F"]', '"m"', "must give a list"),
        ("g = ", "gg = ", "[levels] uses 'gg'"),
    ],
)
def test_mistakes_in_model_files(model_file, old, new, words):
    model_file.write_text(MODEL_FILE.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=r"study\.toml") as caught:
        Model.from_file(model_file)
    assert words in str(caught.value)
