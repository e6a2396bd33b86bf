"""Elements meet their own partners, no suggested pair is wrong, and a wrong pairing is named as the cause."""

import re
import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import trivet
from trivet.draws import align, load_draws, match, parse_map, rename
from trivet.errors import InputError


def columns(names, seed=0, means=None):
    """Draws in which the columns' means are 10, 20, 30 and so on."""
    noise = np.random.default_rng(seed).normal(size=(len(names), 4, 1000))
    return {name: (means[at] if means else 10 * at + 10) + noise[at] for at, name in enumerate(names)}


def labelled(name, labels, means=None):
    values = np.stack([*columns(labels, 5, means).values()], axis=-1)
    return xr.Dataset({name: (("chain", "draw", "k"), values)}, {"k": labels})


def compared(mine, theirs, **options):
    return trivet.compare({"mine": mine, "theirs": theirs}, seed=1, **options)


def means(draws):
    return np.vstack(draws.chains).mean(axis=0).round().tolist()


def refusal(draws, wanted, **options):
    with pytest.raises(InputError) as raised:
        match(load_draws(draws), wanted, **options)
    return str(raised.value)


def suggested(message):
    entries = [shlex.split(entry)[0] for entry in re.findall(r"--map ('[^']+'|\S+=\S+)", message)]
    return parse_map([entry for entry in entries if not entry.startswith("?")])


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (["b[0]", "b[1]", "b[2]"], ["b[1]", "b[2]", "b[3]"]),
        (["b.0.", "b.1."], ["b[1]", "b[2]"]),
        (["b.1", "b.2"], ["b[1]", "b[2]"]),
        (["L[0, 0]", "L[0, 1]", "L[1, 0]", "L[1, 1]"], ["L[1,1]", "L[1,2]", "L[2,1]", "L[2,2]"]),
        (["r[0,a]", "r[1,a]"], ["r[1,a]", "r[2,a]"]),
        (["r[0,a]", "r[1,a]"], ["r[0,a]", "r[1,a]"]),
        (["b_x.z"], ["b_x:z"]),
    ],
)
def test_other_spellings_meet_the_same_element(mine, theirs):
    assert means(match(load_draws(columns(mine)), theirs)) == [10, 20, 30, 40][: len(mine)]
    for parties in ((columns(mine), columns(theirs, 1)), (columns(theirs), columns(mine, 1))):
        assert compared(*parties).verdict == "agree"


@pytest.mark.parametrize("labels", [["2", "3", "4"], [2, 3, 4]])
def test_a_number_in_brackets_is_a_label_where_there_are_such_labels(labels):
    period = labelled("period", labels)
    assert means(match(rename(load_draws(period), {"period[2]": "b_period2"}), ["b_period2"])) == [10]
    assert compared(period, columns(["period[2]", "period[3]", "period[4]"])).verdict == "agree"
    by_position = columns(["period[1]", "period[2]", "period[3]"])
    with pytest.raises(InputError, match="numbering of period is ambiguous"):
        compared(period, by_position)
    moved = {f"mine:period[{at + 1}]": f"period[{at}]" for at in (1, 2, 3)}
    assert compared(period, by_position, map=moved).verdict == "agree"


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [(["b[0]", "b[1]", "b[2]"], ["b[1]", "b[2]"]), (["b0", "b1", "b2"], ["b1", "b2", "b3"])],
)
def test_numbering_that_could_be_off_by_one_is_refused_unless_left_out(mine, theirs):
    parties = columns(["a", *mine]), columns(["a", *theirs], 1)
    with pytest.raises(InputError, match="ambiguous"):
        compared(*parties)
    assert compared(*parties, only="a").verdict == "agree"


def test_labels_pair_elements_whatever_their_order():
    first, second = labelled("t", ["a", "b"]), labelled("t", ["b", "a"], [20, 10])
    assert (
        compared(first, second + np.random.default_rng(1).normal(0, 0.01, (4, 1000, 2))).verdict != "disagree"
    )
    assert means(load_draws([first, second])) == [10, 20]
    assert compared(first, columns(["t[1]", "t[2]"])).verdict == "agree"


@pytest.mark.parametrize(
    ("column", "meaning"),
    [
        ("(Intercept)", "b_Intercept"),
        ("X.Intercept.", "b_Intercept"),
        ("beta_age", "b_age"),
        ("C(g)[T.b]", "b_gb"),
        ("z:age", "b_age:z"),
        ("age.z", "b_age:z"),
        ("z.age", "b_age:z"),
        ("I(age^2)", "b_IageE2"),
        ("sigma2", "sigma^2"),
        ("1|s_sigma", "sd_s__Intercept"),
        *((column, None) for column in ("alpha", "beta[1]", "age2", "tau", "s", "var", "g[1]")),
    ],
)
def test_a_pair_is_suggested_only_on_the_evidence_of_its_names(column, meaning):
    wanted = ["b_Intercept", "b_age", "b_gb", "b_g1", "b_age:z", "b_IageE2", "sd_s__Intercept", "sigma"]
    message = refusal(columns([column]), wanted)
    assert suggested(message) == ({column: meaning} if meaning else {})


def test_the_rest_are_blanks_that_can_t_be_pasted_as_they_are():
    draws = columns(["alpha", "beta"])
    assert "--map '?=b_Intercept' --map '?=b_x'" in refusal(draws, ["b_Intercept", "b_x"])
    with pytest.raises(InputError, match="has a blank"):
        rename(load_draws(draws), {"?": "b_x"})


DOSES = ["very low", "mid", "high"]
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"dose": DOSES * 20, "x": RNG.normal(size=60)})
DATA["y"] = np.tile([1, 3, 7], 20) + 0.5 * DATA.x + RNG.normal(size=60)


def regression(levels=None):
    priors = {"b": "flat", "sigma": "constant(1)"}
    return trivet.Model("y ~ 0 + Intercept + dose + x", DATA, priors=priors, levels=levels)


def fitted(model, seed):
    run = trivet.engine.load("exact")(model).sample([seed + chain for chain in range(4)], 1000)
    return dict(zip(model.parameters, np.moveaxis(run.draws, -1, 0), strict=True))


def test_another_baseline_gets_the_levels_line_and_no_map():
    draws = fitted(regression({"dose": DOSES}), 10)
    as_in_r = {name.removeprefix("b_"): values for name, values in draws.items()}
    for source, only in ((as_in_r, None), (draws, None), (draws, "b_dosemid")):
        with pytest.raises(InputError, match="The baseline differs") as raised:
            trivet.check(regression(), draws=source, only=only, engines=["exact"])
        assert "--map" not in str(raised.value)
    levels = tomllib.loads(str(raised.value).partition("\n")[2])["levels"]
    assert trivet.check(regression(levels), draws=draws, engines=["exact"], seed=1).verdict == "agree"
    with pytest.raises(InputError, match="its baselines differ") as raised:
        align({"r": load_draws(as_in_r), "brms": regression().parameters})
    assert not suggested(str(raised.value))


def test_only_a_factor_is_suspected_of_another_baseline():
    model = trivet.Model("y ~ dose + weight_kg", DATA.rename(columns={"x": "weight_kg"}))
    draws = columns(["(Intercept)", "dosemid", "doseverylow", "weight_c"])
    message = refusal(draws, model.parameters, model=model)
    assert "baseline" not in message
    assert "Matched: b_Intercept, b_dosemid" in message


def test_an_ordered_factor_s_contrasts_are_named_and_not_mapped():
    model = regression()
    message = refusal(columns(["(Intercept)", "dose.L", "dose.Q", "x"]), model.parameters, model=model)
    assert "dose.L is a polynomial contrast" in message
    assert not suggested(message)


def test_part_of_a_labelled_array_isn_t_paired_by_position():
    whole = columns(["mu", "b[1]", "b[2]", "b[3]"])
    mu = (("chain", "draw"), columns(["mu"], 1)["mu"])
    result = compared(labelled("b", ["mid", "high"], [30, 40]).assign(mu=mu), whole)
    assert result.verdict == "inconclusive"
    assert "nothing matches b[mid], b[high]" in result.sentence
    for part in (labelled("b", [0, 2], [20, 40]), columns(["b[0]", "b[2]"], 1, [20, 40])):
        with pytest.raises(InputError, match="numbering of b is ambiguous"):
            compared(part, whole)


def causes(result):
    assert result.verdict == "disagree"
    return [cause.id for cause in result.models[0].causes]


def test_compare_names_another_baseline():
    mine, theirs = fitted(regression({"dose": DOSES}), 10), fitted(regression(), 20)
    assert causes(compared(mine, theirs)) == ["reference-level"]
    mine, theirs = ({"b": np.stack([*draws.values()], axis=-1)} for draws in (mine, theirs))
    assert causes(compared(mine, theirs)) == ["reference-level"]


def test_swapped_names_are_the_cause_and_the_map_mends_them():
    model = regression()
    right = fitted(model, 10)
    swapped = dict(zip(np.roll(list(right), 1).tolist(), right.values(), strict=True))
    for judge in (
        lambda **options: trivet.check(model, draws=swapped, engines=["exact"], seed=1, **options),
        lambda **options: compared(swapped, fitted(model, 20), **options),
    ):
        result = judge()
        assert causes(result) == ["names-swapped"]
        assert judge(map=suggested(result.models[0].causes[0].text)).verdict == "agree"


@pytest.mark.parametrize("wrong", [[20, 10, 30.3], [20.3, 10, 30], [10.5, 19.5, 30], [-10, 20, 30]])
def test_no_pairing_is_blamed_for_draws_that_are_wrong_under_any(wrong):
    assert causes(compared(columns("abc", 1, wrong), columns("abc"))) == []


@pytest.mark.slow
def test_a_program_draws_one_round_only_if_its_names_don_t_match():
    import pymc as pm

    with pm.Model() as model:
        pm.Normal("mu")
        pm.HalfNormal("sigma")
    result = compared(model, columns(["mu", "sigma2"], means=[0, 9]))
    assert (result.verdict, result.models[0].engines["mine"].draws) == ("inconclusive", 4000)
    assert suggested(result.sentence) == {"sigma2": "sigma^2"}


@pytest.mark.slow
def test_following_the_hint_clears_mcmcpack(shared):
    path, model = (
        shared / "faults/draws/warp_mcmcpack.rds",
        trivet.Model.from_file(shared / "faults/models/warp.toml"),
    )
    levels = tomllib.loads(refusal(path, model.parameters, model=model).partition("\n")[2])["levels"]
    options = {"family": "poisson", "priors": {"Intercept": "flat"}, "levels": levels}
    model = trivet.Model(model.formula, shared / "faults/models/warp.csv", **options)
    assert trivet.check(model, draws=path, engines=["handrolled"], seed=1).verdict == "agree"


def test_a_program_s_derived_quantities_are_not_missed():
    parties = {"stan": ["mu", "twice", "half"], "port": ["mu", "half"]}
    found = align(parties, derived={"stan": ["twice", "half"]})
    assert (found.names, found.unmatched, found.left_out) == (("mu", "half"), "", {"stan": ["twice"]})
    assert align(parties).unmatched
