import contextlib
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trivet.errors import InputError
from trivet.model import Model
from trivet.model.syntax import parse_expression

PROPER = {"b": "normal(0, 5)"}


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ 1", "Intercept"),
        ("y ~ x * f", "Intercept x fdrug fTalk x:fdrug x:fTalk"),
        ("y ~ x:z + z", "Intercept z z:x"),
        ("y ~ 0 + f + g", "fcontrol fdrug fTalk gm"),
        ("y ~ 0 + Intercept + g", "Intercept gm"),
        ("y ~ g / x", "Intercept gm gF:x gm:x"),
        ("y ~ (x + z + w)^2 - x:w - 1", "x z w x:z z:w"),
        ("y ~ I(w^2) + log(z) + I(x * 100000)", "Intercept IwE2 logz IxMU1eP05"),
        ("y ~ poly(x, 2) + scale(z, scale = F)", "Intercept polyx21 polyx22 scalezscaleEQF"),
        ("y ~ ordered(f) + I(z > 2)", "Intercept orderedf.L orderedf.Q Iz>2TRUE"),
        ('y ~ relevel(factor(g), ref = "m")', "Intercept relevelfactorgrefEQmF"),
        ("y ~ . - f - g - id - count - event", "Intercept x z w"),
    ],
)
def test_coefficients_are_named_and_ordered_as_in_brms(table, formula, names):
    assert Model(formula, table).coefficients == tuple(f"b_{name}" for name in names.split())


def test_columns_hold_what_the_terms_say(table):
    model = Model("log(z) ~ I(w^2) + x:g + I(-2^2 * x^3) + offset(w / 2)", table)
    expected = [
        np.ones(60),
        table.w**2,
        -4 * table.x**3,
        table.x * (table.g == "F"),
        table.x * (table.g == "m"),
    ]
    np.testing.assert_allclose(model.X, np.column_stack(expected))
    np.testing.assert_allclose(model.y, np.log(table.z))
    np.testing.assert_allclose(model.offset, table.w / 2)


def test_poly_is_orthonormal_and_spans_the_powers(table):
    basis = Model("y ~ poly(z, 3)", table).X[:, 1:]
    np.testing.assert_allclose(basis.T @ basis, np.eye(3), atol=1e-12)
    cube = table.z**3 - (table.z**3).mean()
    np.testing.assert_allclose(basis @ (basis.T @ cube), cube, atol=1e-10)


def test_scale_sees_the_rows_that_are_dropped(table):
    table.loc[:9, "y"] = np.nan
    model = Model("y ~ scale(x)", table)
    np.testing.assert_allclose(model.X[:, 1], ((table.x - table.x.mean()) / table.x.std())[10:])
    assert (model.describe().rows, model.describe().dropped) == (50, 10)
    assert "Dropped 10 of 60 rows with missing values (y: 10)." in model.describe().notes


def test_a_level_goes_when_its_rows_are_dropped(table):
    table.loc[table.f == "control", "x"] = np.nan
    assert Model("y ~ x + f", table).describe().baselines == {"f": "drug"}


def test_level_order(table):
    def baseline(data, **options):
        return Model("y ~ f", data, **options).describe().baselines["f"]

    assert baseline(table) == "control"
    assert baseline(table.assign(f=pd.Categorical(table.f, ["unused", "drug", "Talk", "control"]))) == "drug"
    assert baseline(table, levels={"f": ["Talk", "drug", "control"]}) == "Talk"
    assert baseline(table.assign(f=table.w % 3), levels={"f": [2, 0, 1]}) == "2"


def test_unusual_column_names(table):
    data = table.rename(columns={"x": "blood pressure (mm)", "z": "나이", "w": "Sepal.Width", "id": "my id"})
    model = Model("y ~ `blood pressure (mm)` + 나이 + Sepal.Width + (1 | `my id`)", data)
    assert model.parameters[1:5] == ("b_bloodpressuremm", "b_나이", "b_Sepal.Width", "sd_myid__Intercept")


def test_group_terms(table):
    model = Model("y ~ x + (1 + x + z | id) + (x || g/f)", table)
    outer, nested, subject = model.groups
    assert (outer.factor, outer.correlated, outer.cors, outer.cor_key) == ("g", False, (), None)
    assert nested.levels[:4] == ("F_control", "F_drug", "F_Talk", "m_control")
    assert [nested.levels[at] for at in nested.index] == list(table.g + "_" + table.f)
    assert subject.cors == ("cor_id__Intercept__x", "cor_id__Intercept__z", "cor_id__x__z")
    assert subject.effects[2:4] == ("r_id[1,z]", "r_id[2,Intercept]")
    np.testing.assert_array_equal(subject.Z[:, 2], table.z)
    scales = (*outer.sds, *nested.sds, *subject.sds, *subject.cors, "sigma")
    assert model.parameters == (
        *model.coefficients,
        *scales,
        *outer.effects,
        *nested.effects,
        *subject.effects,
    )


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ coutn", "Did you mean 'count'?"),
        ("y ~ lg(z)", "Did you mean 'log'?"),
        ("y", "needs a ~"),
        ("~ x", "needs a response"),
        ("y ~ x +", "ends too soon"),
        ("y ~ my x", "backticks"),
        ("y ~ 0", "no coefficients"),
        ("y ~ y + x", "also among the predictors"),
        ("y ~ 2 * x", "I("),
        ("y ~ x^0.5", "I(x^0.5)"),
        ("y ~ Intercept + x", "0 + Intercept"),
        ("y ~ log(f)", "must hold numbers"),
        ("y ~ as.numeric(f)", "undefined for the text"),
        ("y ~ log(w)", "is -inf in row 1"),
        ("y ~ sqrt(x)", "must be a finite number"),
        ("y ~ poly(event, 2)", "distinct values"),
        ('y ~ I(f == "talk")', "Did you mean 'Talk'?"),
        ("y ~ s(x, z)", "s(x, z) isn't supported"),
        ("y ~ gp(x)", "gp() isn't supported"),
        ("y ~ mo(w)", "mo() isn't supported"),
        ("cbind(w, count) ~ x", "trials(n)"),
        ("y ~ (1 | gr(id, by = g))", "gr()'s argument by isn't supported"),
        ("y ~ (1 | p | id) + (1 | p | f)", "the same grouping factor"),
        ("y ~ x + 1 | id", "its own brackets"),
        ("y ~ x:(1 | id)", "interaction"),
        ("y ~ (1 | id) + (x | id)", "(0 + x | id)"),
        ("y | trials(w) ~ x", "needs the family binomial"),
        ("y | se(w) ~ x", "must be positive"),
        ("y ~ I(z) + I((z))", "both be named 'b_Iz'"),
        ("y ~ " + "(" * 60 + "x" + ")" * 60, "levels of nesting"),
        ("y ~ " + "x + " * 20_000 + "x", "characters"),
        ("y ~ " + "*".join(f"I(x + {n})" for n in range(30)), "terms in the formula"),
        ("y ~ factor(x):factor(z)", "design columns"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(refusal, formula, words):
    assert words in refusal(formula)


@pytest.mark.parametrize(
    "call", ["open('{}', 'w')", "I(__import__('os').mkdir('{}'))", "system('touch {}')", "`open('{}', 'w')`"]
)
def test_a_formula_runs_no_code(refusal, tmp_path, call):
    refusal("y ~ " + call.format(tmp_path / "ran"))
    assert not list(tmp_path.iterdir())


def test_a_formula_may_have_hundreds_of_terms():
    values = np.random.default_rng(0).normal(size=(20, 1201))
    data = pd.DataFrame(values, columns=["y", *(f"x{n}" for n in range(1200))])
    model = Model("y ~ " + " + ".join(data.columns[1:]), data, priors=PROPER)
    np.testing.assert_array_equal(model.X[:, 1:], values[:, 1:])


def test_a_design_too_large_is_refused_before_it_is_built(make_table, refusal):
    data = make_table(200_000).assign(many=np.arange(200_000) % 1900)
    assert "limit is 250,000,000" in refusal("y ~ factor(many)", data)


arithmetic = st.recursive(
    st.sampled_from(["x", "z", "w", "2", "0.5"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from([" + ", " - ", " * ", " * z^2 / z * "]), inner).map("".join),
        inner.map("({})".format),
        inner.map("-{}".format),
    ),
    max_leaves=6,
)


@given(arithmetic)
def test_arithmetic_follows_the_usual_precedence(make_table, text):
    data = make_table()
    expected = eval(f"x + {text}".replace("^", "**"), dict(data.items()))
    np.testing.assert_allclose(Model(f"y ~ I(x + {text})", data, priors=PROPER).X[:, 1], expected, atol=1e-9)
    assert parse_expression(str(parse_expression(text))) == parse_expression(text)


@given(st.lists(st.sampled_from(["x", "z", "f", "g"]), min_size=1, unique=True))
def test_crossing_spans_the_same_columns_as_its_terms_written_out(make_table, names):
    subsets = (itertools.combinations(names, size + 1) for size in range(len(names)))
    spelt = " + ".join(map(":".join, itertools.chain(*subsets)))
    short, long = (Model(f"y ~ {right}", make_table()) for right in ("*".join(names), spelt))
    assert sorted(short.coefficients) == sorted(long.coefficients)
    assert np.linalg.matrix_rank(np.hstack([short.X, long.X])) == short.X.shape[1]


LEAVES = [
    "x",
    "z",
    "f",
    "g",
    "id",
    "w",
    "event",
    "0",
    "1",
    "2",
    "1e999",
    "'m'",
    "TRUE",
    ".",
    "Intercept",
    "c(1, 2)",
]
SIGNS = ["+", "+", "-", "*", ":", "/", "^", "|", "||", "%in%", "==", ">", "&", "%%"]
FUNCTIONS = [
    "",
    "I",
    "log",
    "factor",
    "ordered",
    "scale",
    "poly",
    "relevel",
    "as.numeric",
    "mean",
    "ifelse",
    "offset",
]
expressions = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(SIGNS), inner).map(" ".join),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), st.lists(inner, max_size=3).map(", ".join)),
    ),
    max_leaves=5,
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(
    st.sampled_from(["y ~ {}", "y ~ I({})", "y ~ ({} | id)", "{} ~ x", "y | se({}) ~ 1"]),
    expressions | st.text(),
)
def test_any_formula_gives_a_finite_model_or_a_message(make_table, pattern, text):
    with contextlib.suppress(InputError):
        model = Model(pattern.format(text), make_table())
        assert model.X.shape == (len(model.y), len(model.coefficients))
        assert np.isfinite(model.X).all() and np.isfinite(model.y).all()
