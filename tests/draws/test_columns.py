"""No column that could be a parameter is set aside, and no index is compared."""

import numpy as np
import pandas as pd
import pytest

import trivet
from trivet.draws import align, load_draws, match
from trivet.errors import InputError

ROWS = 4000
SHUFFLED = np.random.default_rng(0).permutation(60)


def party(seed, **columns):
    rng = np.random.default_rng(seed)
    made = {name: column(rng) if callable(column) else column for name, column in columns.items()}
    return {"mu": rng.normal(size=(4, ROWS // 4))} | {
        name: np.reshape(column, (4, -1)) if np.ndim(column) else column for name, column in made.items()
    }


def table(draws):
    columns = {name: np.ravel(column) if np.ndim(column) else column for name, column in draws.items()}
    return pd.DataFrame(columns).assign(**{".chain": np.repeat(range(4), ROWS // 4)})


def compared(mine, theirs, **options):
    return trivet.compare({"mine": mine, "theirs": theirs}, seed=1, **options)


def choice(categories, *chances):
    return lambda rng: rng.choice(categories, ROWS, p=chances or None)


@pytest.mark.parametrize("name", ["chain", "Chain", "walker", "step", "draw", "iter", "id", "i", "X", "x__"])
@pytest.mark.parametrize("kind", ["poisson", "wide", "sticky"])
def test_a_parameter_is_kept_whatever_it_is_called(name, kind):
    rng = np.random.default_rng(1)
    values = {
        "poisson": rng.poisson(3, ROWS),
        "wide": rng.integers(10**9, size=ROWS),
        "sticky": np.cumsum(rng.random(ROWS) < 0.01) % 2,
    }[kind]
    for others in ({}, {"iteration": np.arange(ROWS)}):
        draws = load_draws({name: values, "mu": rng.normal(size=ROWS), **others})
        assert draws.names == (name, "mu")
        np.testing.assert_array_equal(draws.chains[0][:, 0], values)
    assert load_draws({name: values.reshape(4, -1)}).names == (name,)


@pytest.mark.parametrize(
    ("index", "lengths"),
    [
        ({"chain": np.repeat([2, 0, 1], [10, 20, 30])}, [20, 30, 10]),
        ({"chain": np.tile([1, 2, 3], 20)}, [20] * 3),
        ({"chain": np.repeat([1, 2, 1, 2], [10, 10, 20, 20])}, [30] * 2),
        ({"step": np.repeat(range(10), 6), "walker": np.tile(range(6), 10)}, [10] * 6),
        ({"step": np.repeat(range(10), 6)}, [60]),
        ({"draw": SHUFFLED, "chain": SHUFFLED // 20}, [20] * 3),
        ({"draw": np.tile(range(4), 15)}, [4] * 15),
        ({"": SHUFFLED}, [60]),
    ],
)
def test_an_index_is_known_by_its_pattern(index, lengths):
    draws = load_draws({**index, "mu": np.random.default_rng(0).normal(size=60)})
    assert (draws.names, [*map(len, draws.chains)]) == (("mu",), lengths)


def test_an_unnamed_first_column_is_a_parameter_unless_it_names_the_rows(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    frame.sample(frac=1, replace=True, random_state=0).to_csv(tmp_path / "resampled.csv")
    assert load_draws(tmp_path / "resampled.csv").names == ("a", "b")
    for first in (frame.a, (frame.a > 0).astype(int)):
        frame[["b"]].set_index(first.rename(None)).to_csv(tmp_path / "unnamed.csv")
        assert load_draws(tmp_path / "unnamed.csv").names == ("V1", "b")


def test_only_a_sampler_s_records_and_pymc_s_transforms_are_dropped_for_their_underscores():
    names = ["lp__", "energy__", "sigma", "sigma_log__", "tau_log__", "mine__"]
    draws = load_draws(dict.fromkeys(names, np.ones((2, 9))))
    assert draws.names == ("sigma", "tau_log__", "mine__")


@pytest.mark.parametrize("words", [("FALSE", "TRUE"), ("False", "True"), ("false", "true"), ("F", "T")])
def test_true_and_false_are_one_and_zero(tmp_path, words):
    flags = np.random.default_rng(0).integers(2, size=30)
    frame = pd.DataFrame({"mu": np.arange(30) / 7, "z": np.take(words, flags)})
    frame.to_csv(tmp_path / "draws.csv")
    for source in (tmp_path / "draws.csv", frame, frame.assign(z=pd.array(flags, "boolean"))):
        np.testing.assert_array_equal(match(load_draws(source), ["z"]).chains[0][:, 0], flags)


@pytest.mark.parametrize("form", [dict, table, lambda draws: table(draws).astype({"state": "category"})])
def test_text_is_compared_by_category(form):
    right = party(1, state=choice(["b", "c"], 0.5, 0.5))
    assert compared(right, form(party(2, state=choice(["c", "b"], 0.5, 0.5)))).verdict == "agree"
    assert compared(right, form(party(2, state=choice(["b", "c"], 0.3, 0.7)))).verdict == "disagree"
    assert compared(right, form(party(2, state=choice(["a", "b", "c"])))).verdict == "disagree"


def test_a_category_that_a_file_or_a_party_never_visits_is_all_zeros():
    files = [{"state": np.array(list(text))} for text in ("bcb", "aab")]
    parties = {"mine": load_draws(files), "theirs": load_draws({"state": np.array(list("db"))})}
    alignment = align(parties)
    assert alignment.names == ("state[a]", "state[b]", "state[c]", "state[d]")
    mine, theirs = (np.vstack(alignment.columns(*each).chains) for each in parties.items())
    np.testing.assert_array_equal(mine, np.eye(4)[[1, 2, 1, 0, 0, 1]])
    np.testing.assert_array_equal(theirs, np.eye(4)[[3, 1]])


@pytest.mark.parametrize(
    ("mine", "theirs", "verdict", "words"),
    [
        ("m1", "m1", "agree", ""),
        ("m1", None, "agree", ""),
        ("m1", "m2", "inconclusive", "k is always 'm1' in mine but 'm2' in theirs"),
        ("m1", choice(["m1", "m2"]), "disagree", ""),
        (0.44, None, "agree", ""),
        (1.0, 5.0, "inconclusive", "k is always 1 in mine but 5 in theirs"),
        (1.0, lambda rng: rng.normal(size=ROWS), "disagree", ""),
        (choice(["on", "off"]), choice([0, 1]), "inconclusive", "k is text in mine but a number in theirs"),
        (choice(["on", "off"]), choice(["yes", "no"]), "inconclusive", "share none of the categories"),
        (*[choice([f"tree{n}" for n in range(900)])] * 2, "inconclusive", "too many to compare"),
        ([f"run-{n}" for n in range(ROWS)], [f"job-{n}" for n in range(ROWS)], "agree", ""),
        (np.repeat(["10:00:01", "10:00:02"], ROWS // 2), np.repeat("10:00:02", ROWS), "agree", ""),
    ],
)
def test_what_can_t_be_compared_agrees_only_if_it_can_t_differ(mine, theirs, verdict, words):
    result = compared(party(1, k=mine), party(2) if theirs is None else party(2, k=theirs))
    assert result.verdict == verdict
    assert words in result.sentence
    if words:
        assert compared(party(1, k=mine), party(2, k=theirs), only="mu").verdict == "agree"


def test_text_never_stands_for_a_model_s_parameter():
    with pytest.raises(InputError, match=r"sigma holds text \(a, b\)"):
        match(load_draws({"sigma": list("abab")}), ["sigma"])
