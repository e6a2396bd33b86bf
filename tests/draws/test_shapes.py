"""Arrays of any shape are read the right way round, and without needless copies."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from trivet.draws import align, load_draws
from trivet.errors import InputError


def chains(count, length, rho, seed=0):
    values = np.random.default_rng(seed).normal(size=(count, length, 3))
    for draw in range(1, length):
        values[:, draw] = rho * values[:, draw - 1] + np.sqrt(1 - rho**2) * values[:, draw]
    return values


def test_a_mapping_is_always_chain_by_draw():
    values = chains(1000, 20, 0)[..., 0]
    np.testing.assert_array_equal(np.array(load_draws({"a": values}).chains)[..., 0], values)


@pytest.mark.parametrize(
    ("count", "length", "rho"),
    [
        (4, 1000, 0.5),
        (4, 1000, -0.4),
        (1000, 20, 0.5),
        (1000, 5, 0.9),
        (50, 50, 0.9),
        (1, 300, 0),
        (4, 300, 0),
    ],
)
def test_a_bare_array_s_draws_lie_where_they_depend_on_each_other(count, length, rho):
    for seed in range(10):
        values = chains(count, length, rho, seed)
        np.testing.assert_array_equal(load_draws(values).chains, values)
        if length > 5:
            swapped = load_draws(values.swapaxes(0, 1))
            np.testing.assert_array_equal(swapped.chains, values)
            assert "was read as [draw, chain, parameter]" in swapped.notes[0]


@pytest.mark.parametrize(("walkers", "steps"), [(8, 300), (32, 32), (200, 30)])
def test_emcee_s_chain_is_read_by_walker(walkers, steps):
    emcee = pytest.importorskip("emcee")
    sampler = emcee.EnsembleSampler(walkers, 3, lambda x: -(x**2).sum(axis=1) / 2, vectorize=True)
    start = np.random.default_rng(0).normal(size=(walkers, 3))
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), steps)
    np.testing.assert_array_equal(
        load_draws(sampler.get_chain(), burn=10).chains, sampler.get_chain(discard=10).swapaxes(0, 1)
    )


def test_axes_settle_what_the_draws_can_t_show():
    for values, burn in ((chains(300, 20, 0), 5), (chains(200, 4, 0.95).swapaxes(0, 1), 0)):
        with pytest.raises(InputError, match="--axes draw,chain,parameter for the second"):
            load_draws(values, burn=burn)
        np.testing.assert_array_equal(
            load_draws(values, axes="step,walker,parameter").chains, values.swapaxes(0, 1)
        )
    np.testing.assert_array_equal(load_draws(values.T, axes="parameter,draw,chain").chains, values)


def test_chains_that_are_stuck_apart_or_copied_stay_chains():
    for values in (chains(4, 500, 0) + np.arange(4)[:, None, None], np.tile(chains(1, 500, 0), (4, 1, 1))):
        np.testing.assert_array_equal(load_draws(values).chains, values)


BIG = np.random.default_rng(0).gamma(3, size=(4, 500, 500))
NAMES = [f"t[{number}]" for number in range(1, 501)]
MAP = {"t[7]": "x", "t[8]": "s^2"}


def as_frame():
    return pd.DataFrame(BIG.reshape(-1, 500), columns=NAMES, copy=False)


def copies_made(source, other, **options):
    tracemalloc.start()
    try:
        draws = load_draws(source, burn=1)
        aligned = align({"b": draws, "a": other}, **options).columns("b", draws)
        assert len(aligned.warmup) == len(aligned.chains)
        return tracemalloc.get_traced_memory()[1] / BIG.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "make", [lambda: {"t": BIG}, lambda: xr.Dataset({"t": (("chain", "draw", "k"), BIG)}), as_frame]
)
def test_no_copy_is_made_where_a_view_will_do(make):
    assert copies_made(make(), NAMES) < 0.3


@pytest.mark.parametrize(
    "make",
    [
        lambda: {name: BIG[..., column] for column, name in enumerate(NAMES)} | {"lp__": BIG[..., 0]},
        lambda: as_frame().assign(chain=np.tile(range(4), 500)),
        lambda: [{"t": BIG[:2]}, {"t": BIG[2:]}],
    ],
)
def test_loading_renaming_and_reordering_make_one_copy(make):
    before = BIG.copy()
    assert copies_made(make(), NAMES[::-1], map=MAP) < 1.4
    np.testing.assert_array_equal(BIG, before)


def test_a_plain_csv_takes_little_more_than_its_numbers(tmp_path):
    np.savetxt(tmp_path / "draws.csv", BIG.reshape(-1, 500), "%.3f", ",", header=",".join(NAMES), comments="")
    load_draws(tmp_path / "draws.csv")  # for its imports
    assert copies_made(tmp_path / "draws.csv", NAMES) < 1.5


def test_draws_can_be_sent_to_a_worker():
    draws = load_draws({"t": BIG[..., :2]}, burn=5).select(["t[2]"])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(draws)).chains, BIG[:, 5:, 1:2])
