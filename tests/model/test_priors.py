import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trivet.errors import InputError
from trivet.model import Model, Prior

positive = st.floats(1e-300, 1e300)
real = st.floats(allow_nan=False, allow_infinity=False)
priors = st.one_of(
    st.builds(Prior, st.sampled_from(["normal", "cauchy"]), st.tuples(real, positive)),
    st.builds(Prior, st.just("student_t"), st.tuples(positive, real, positive)),
    st.builds(Prior, st.sampled_from(["gamma", "inv_gamma"]), st.tuples(positive, positive)),
    st.builds(Prior, st.sampled_from(["exponential", "lkj", "constant"]), st.tuples(positive)),
)


@given(priors)
def test_a_prior_survives_being_written_out(prior):
    again = Prior.parse(str(prior))
    assert (again.kind, again.args) == (prior.kind, prior.args)


@given(st.text() | st.from_regex(r"(normal|gamma|constant|flat)\([-0-9a-c.,/:'() ]{0,9}\)", fullmatch=True))
def test_any_text_gives_a_prior_or_a_message(text):
    with contextlib.suppress(InputError):
        prior = Prior.parse(text)
        assert Prior.parse(str(prior)) == prior


def test_spellings_and_properties():
    prior = Prior.parse(" student_t( 3,-1/2 , sqrt(4) ) ")
    assert (prior.df, prior.loc, prior.scale, prior.proper) == (3, -0.5, 2, True)
    assert Prior.parse("std_normal()") == Prior("normal", (0, 1))
    assert Prior.parse("cauchy(0, 1)").df == 1
    assert not Prior.parse("flat").proper


def test_defaults_follow_the_response():
    y = [10.0, 20, 31, 47, 90]  # the median is 31, and the scaled MAD 23.7
    assert Model("y ~ 1", {"y": y}, family="student").describe().priors == {
        "Intercept": "student_t(3, 31, 23.7)",
        "sigma": "student_t(3, 0, 23.7)",
        "nu": "gamma(2, 0.1)",
    }
    counts = Model("y ~ offset(o)", {"y": [0, 0, 0, 4, 9], "o": [1.0] * 5}, family="negbinomial")
    assert counts.describe().priors == {
        "Intercept": "student_t(3, -3.3, 2.5)",
        "shape": "inv_gamma(0.4, 0.3)",
    }


def test_a_name_beats_a_group_and_a_group_beats_a_class(table):
    given = {"b": "normal(0, 1)", "b_z": "normal(0, 2)", "sd": "normal(0, 3)", "sd_id": "normal(0, 4)"}
    model = Model("y ~ x + z + (x | id) + (1 | f)", table, priors=given | {"sd_id__x": "normal(0, 5)"})
    names = ["b_x", "b_z", "sd_f__Intercept", "sd_id__Intercept", "sd_id__x"]
    assert [model.priors[name].scale for name in names] == [1, 2, 3, 4, 5]
    assert model.centred and model.coefficient_priors[0].kind == "student_t"


def test_b_reaches_the_intercept_only_when_it_is_an_ordinary_coefficient(table):
    model = Model("y ~ 0 + Intercept + x", table, priors={"b": "normal(0, 3)"})
    assert not model.centred
    assert model.coefficient_priors == (Prior("normal", (0, 3)),) * 2


def test_learnt_scales_and_constants(table):
    model = Model("y ~ x + (x + z | id)", table, priors={"b": "normal(0, tau)", "tau": "cauchy(0, 1)"})
    assert model.hyperscales == ("tau",) and "tau" in model.parameters
    fixed = dict(zip(("tau", "sd_id__z", *model.groups[0].cors), (2, 3, 0.1, -0.2, 0.3), strict=True))
    held = model.with_priors({name: f"constant({value})" for name, value in fixed.items()})
    assert set(model.parameters) - set(held.parameters) == set(fixed)
    assert held.priors["cor_id"].args == (0.1, -0.2, 0.3)
    columns = held.columns(np.zeros((4, len(held.parameters))))
    assert {name: columns[name].tolist() for name in fixed} == {name: [v] * 4 for name, v in fixed.items()}
    assert "tau" not in model.with_priors({"b": "normal(0, 1)"}).priors


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"b": "norml(0, 1)"}, "Did you mean 'normal'?"),
        ({"b": "normal(0, -1)"}, "scale of normal(0, -1) must be positive"),
        ({"b": "normal(0, 1/0)"}, "finite"),
        ({"b": "student_t(0, 1)"}, "student_t(df, location, scale)"),
        ({"b": "R2D2()"}, "R2D2() isn't supported"),
        ({"b": "horseshoe(df = 0)"}, "df must be a positive number"),
        ({"Intercept": "horseshoe()"}, "Intercept can't take"),
        ({"b": "normal(0, 1), lb = 2, ub = 1"}, "cross"),
        ({"b": {"prior": "gamma(1, 1)", "ub": 0}}, "cross"),
        ({"b": "uniform(3, 1)"}, "cross"),
        ({"sigma": "normal(0, 1, ub = -1)"}, "cross"),
        ({"b": {"lb": 0}}, "must be text"),
        ({"b": "normal(0, sigma, lb = 1)"}, "a bound must be at 0"),
        ({"b": "normal(0, sigma^2)"}, "a multiple of sigma"),
        ({"b_x^2": "gamma(1, 1)"}, "only a positive parameter"),
        ({"sigma": "gamma(1, 1)", "1/sigma^2": "gamma(1, 1)"}, "two priors"),
        ({"log(sd)": "flat"}, "shrinks to 0"),
        ({"b": 3}, "must be text"),
        ({"b_xx": "normal(0, 1)"}, "Did you mean 'b_x'?"),
        ({"x": "normal(0, 1)"}, "Did you mean 'b_x'?"),
        ({"b_Intercept": "normal(0, 1)"}, "0 + Intercept"),
        ({"nu": "gamma(2, 1)"}, "matches no parameter"),
        ({"tau": "cauchy(0, 1)"}, "matches no parameter"),
        ({"b": "normal(0, tau)"}, "needs a prior of its own"),
        ({"b": "normal(0, nu)"}, "can't be the name"),
        ({"b": "cauchy(0, tau)"}, "Only normal()"),
        ({"sd": "normal(0, tau)", "tau": "cauchy(0, 1)"}, "only coefficients"),
        ({"sigma": "constant(0)"}, "above 0"),
        ({"sigma": "lkj(1)"}, "sigma can't take"),
        ({"cor": "normal(0, 1)"}, "cor can't take"),
        ({"cor_id__x__z": "constant(0.5)"}, "every one"),
        ({"cor": "constant(0.9, 0.9, -0.9)"}, "positive-definite"),
    ],
)
def test_refusals_name_the_cause(refusal, priors, words):
    assert words in refusal("y ~ x + (x + z | id)", priors=priors)
