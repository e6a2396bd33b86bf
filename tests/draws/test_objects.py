"""Draws that are Python objects, and how their columns are named and matched."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from trivet.draws import load_draws, match, parse_map, rename
from trivet.errors import InputError

VALUES = np.random.default_rng(0).gamma(3, size=(2, 30, 3))
NAMES = ("a", "b[1]", "b[2]")
ARRAYS = {"a": VALUES[..., 0], "b": VALUES[..., 1:]}


def frame(**extra):
    return pd.DataFrame(VALUES.reshape(-1, 3), columns=NAMES).assign(**extra)


def dataset():
    return xr.Dataset({"a": (("draw", "chain"), ARRAYS["a"].T), "b": (("chain", "draw", "k"), ARRAYS["b"])})


CHAIN, DRAW = np.repeat([0, 1], 30), np.tile(np.arange(30), 2)
SOURCES = {
    "mapping": lambda: ARRAYS,
    "a mapping for each chain": lambda: [{"a": chain[:, 0], "b": chain[:, 1:]} for chain in VALUES],
    "dataset": dataset,
    "tree": lambda: xr.DataTree.from_dict({"posterior": dataset()}),
    "chain column": lambda: frame(chain=CHAIN, lp__=1.5),
    "chains named in words": lambda: frame(Chain=np.repeat(["first", "second"], 30)),
    "interleaved": lambda: frame(chain=CHAIN, draw=DRAW).sort_values(["draw", "chain"]),
    "sorted by value": lambda: frame(**{".chain": CHAIN, ".iteration": DRAW}).sort_values("a"),
    "counter that restarts": lambda: frame(iteration=DRAW),
    "in the index": lambda: frame(chain=CHAIN, draw=DRAW).set_index(["chain", "draw"]),
    "polars": lambda: pl.from_pandas(frame(chain=CHAIN)),
    "columns in another order": lambda: [frame()[:30], frame().iloc[30:, ::-1]],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_object_gives_the_same_chains(kind):
    draws = load_draws(SOURCES[kind]())
    assert draws.names == NAMES
    np.testing.assert_array_equal(draws.chains, VALUES)


def test_arrays_need_neither_pandas_nor_xarray():
    code = (
        "import sys, numpy as np; from trivet.draws import *;"
        "match(load_draws({'a': np.ones((2, 9))}), ['a']); load_draws(np.eye(3), names='a,b,c');"
        "sys.exit(bool({'pandas', 'xarray', 'scipy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_burn_keeps_what_it_drops_as_warmup():
    draws = load_draws(VALUES, burn=10, names="a,L[1,2],c")
    assert draws.names == ("a", "L[1,2]", "c")
    np.testing.assert_array_equal(draws.chains, VALUES[:, 10:])
    np.testing.assert_array_equal(draws.warmup, VALUES[:, :10])


def test_names_can_point_out_an_unnamed_chain_column():
    draws = load_draws(frame(chain=CHAIN).to_numpy(), names=[*NAMES, "chain"])
    np.testing.assert_array_equal(draws.chains, VALUES)


@pytest.mark.parametrize("name", ["i", "step", "X", "V1"])
def test_a_discrete_parameter_is_not_taken_for_a_counter(name):
    counts = np.random.default_rng(1).poisson(40, 200)
    draws = load_draws({name: counts})
    np.testing.assert_array_equal(draws.chains[0][:, 0], counts)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "None isn't draws"),
        ({}, {}, "no draws"),
        (np.empty((0, 3)), {}, "no draws"),
        ({"a": np.ones(5), "b": np.ones(6)}, {}, r"a has the shape \(5,\) but b has \(6,\)"),
        (VALUES, {"axes": "chain,draws,paramter"}, "Did you mean 'parameter'"),
        ({"a": [1j, 2]}, {}, "real numbers"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.broadcast_to(0.0, (10**6, 10**4)), {}, "Too many draws"),
        (frame(a=["0.5"] * 59 + ["oops"]), {}, "'oops' in row 60"),
        (frame(**{".log_weight": 0.0}), {}, "weighted"),
        (frame(chain=[np.nan] + [1] * 59), {}, "chain is empty in row 1"),
        ([frame(), frame(c=1.5)], {}, "only one of them has c"),
        (VALUES, {"burn": 30}, "leaves nothing"),
        (VALUES, {"names": "a,b"}, "lists 2 names, but the draws have 3"),
        (VALUES, {"names": "a,b,a"}, "More than one column is called 'a'"),
    ],
)
def test_unusable_objects_are_refused_with_the_reason(source, options, message):
    with pytest.raises(InputError, match=message):
        load_draws(source, **options)


@pytest.mark.parametrize(
    ("entry", "reported"),
    [
        ("x=sigma", lambda s: s),
        ("x=sigma^2", lambda s: s**2),
        ("x = sigma**2", lambda s: s**2),
        ("x=1/sigma^2", lambda s: s**-2),
        ("x=1/(sigma^2)", lambda s: s**-2),
        ("x=1/sigma", lambda s: 1 / s),
        ("x=log(sigma)", np.log),
        ("x=log(sigma^2)", lambda s: np.log(s**2)),
        ("x=-sigma", np.negative),
        ("sqrt(x)=sigma", lambda s: s**2),
        ("1/sqrt(x)=sigma", lambda s: s**-2),
        ("exp(x)=sigma", np.log),
    ],
)
def test_map_undoes_a_transform(entry, reported):
    draws = rename(load_draws({"x": reported(ARRAYS["a"])}, burn=5), parse_map([entry]))
    assert draws.names == ("sigma",)
    np.testing.assert_allclose(np.concatenate([draws.warmup, draws.chains], axis=1)[..., 0], ARRAYS["a"])


def test_map_swaps_columns_and_renames_whole_arrays():
    assert rename(load_draws(ARRAYS), {"b": "theta"}).names == ("a", "theta[1]", "theta[2]")
    swapped = match(rename(load_draws(ARRAYS), "a=b[1],b[1]=a"), NAMES)
    np.testing.assert_array_equal(swapped.chains, VALUES[..., [1, 0, 2]])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["a"], "yours=parameter"),
        (["sigma=a"], "Your column goes on the left: a=sigma"),
        (["a=sin(x)"], "can't read"),
        (["a=x", "b[1]=x"], "each parameter one column"),
        (["a=x", "a=y"], "twice"),
        (["-a=sigma^2"], "doesn't allow"),
    ],
)
def test_a_wrong_map_is_refused(entries, message):
    with pytest.raises(InputError, match=message):
        rename(load_draws(ARRAYS), parse_map(entries))


WANTED = ("b_Intercept", "b_x", "sigma")


def pasted(draws, option):
    """The values of `option` in the message for a mismatch, as a shell would read them."""
    with pytest.raises(InputError) as refusal:
        match(draws, WANTED)
    [line] = [line for line in str(refusal.value).splitlines() if line.startswith(f"  {option}")]
    return shlex.split(line)[1::2]


def test_each_mismatch_prints_an_option_that_settles_it():
    [names] = pasted(load_draws(VALUES), "--names")
    np.testing.assert_array_equal(match(load_draws(VALUES, names=names), WANTED).chains, VALUES)

    draws = load_draws(VALUES ** [1, 1, 2], names="(Intercept),x,sigma2")
    np.testing.assert_allclose(match(rename(draws, pasted(draws, "--map")), WANTED).chains, VALUES)

    draws = load_draws(VALUES[..., 1:], names="b_x,sigma")
    partial = match(draws, WANTED, only=pasted(draws, "--only"))
    assert partial.names == ("b_x", "sigma")
    assert "Not compared, as --only asked: b_Intercept." in partial.notes


def test_the_centred_intercept_never_stands_in_for_the_raw_one():
    with pytest.raises(InputError, match="Intercept is the intercept at the predictors' means"):
        match(load_draws(VALUES, names="Intercept,b_x,sigma"), WANTED)
    both = match(load_draws(VALUES, names="Intercept,b_Intercept,sigma"), ["b_Intercept", "sigma"])
    np.testing.assert_array_equal(both.chains, VALUES[..., 1:])
    assert "Columns left out: Intercept." in both.notes


def test_only_takes_wildcards_and_brackets_literally_and_must_match():
    draws = load_draws(ARRAYS)
    assert match(draws, NAMES, only=["b[2]"]).names == ("b[2]",)
    assert match(draws, NAMES, only="b").names == match(draws, NAMES, only="b*").names == NAMES[1:]
    with pytest.raises(InputError, match="matches no parameter"):
        match(draws, NAMES, only="c*")


def test_labels_and_names_that_r_has_mangled_match_unless_ambiguous():
    labelled = load_draws(dataset().assign_coords(k=["u", "v"]))
    np.testing.assert_array_equal(match(labelled, ["b[v]"]).chains, VALUES[..., 2:])
    mangled = load_draws(VALUES, names="b_x.z,r_g.1.x.,c")
    assert match(mangled, ["r_g[1,x]", "b_x:z"]).names == ("r_g[1,x]", "b_x:z")
    with pytest.raises(InputError, match="no column for b_x:z, b_x-z"):
        match(mangled, ["b_x:z", "b_x-z"])


def test_missing_values_matter_only_in_matched_columns():
    draws = load_draws(frame(c=[1.5] * 6 + [np.nan] * 54), burn=2)
    assert match(draws, NAMES).names == NAMES
    with pytest.raises(InputError, match=r"c is NaN .* at draw 7 of chain 1"):
        match(draws, ["c"])


@given(st.text("ab[]12,=^*/() -logsqrt", max_size=16))
def test_any_map_is_applied_or_refused(text):
    try:
        draws = rename(load_draws(ARRAYS), parse_map([f"a={text}"]))
    except InputError:
        return
    assert len(set(draws.names)) == len(draws.names) == draws.chains[0].shape[1]
    assert np.isfinite(draws.chains).all()
