"""Files of draws as real programs and people save them: the same chains, or a message with the cause."""

import pickle
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from trivet.draws import load_draws, match
from trivet.errors import InputError
from trivet.system import limits

NAMES = ("b_Intercept", "b_x:z", "r_g[a,Intercept]")
# The values that save_draws.R writes too.
VALUES = 1000 * np.arange(1, 3)[:, None, None] + np.arange(1, 21)[:, None] + np.array([0.11, 0.21, 0.31])
ONE = pd.DataFrame(VALUES[0], columns=NAMES)
BARE = pd.DataFrame(VALUES[0])
TWO = pd.concat(
    [pd.DataFrame(chain, columns=NAMES) for chain in VALUES], keys=[0, 1], names=["chain", "draw"]
)
ARRAYS = {name: VALUES[..., column] for column, name in enumerate(NAMES)}


def save_tree(path):
    posterior = xr.Dataset({name: (("chain", "draw"), array) for name, array in ARRAYS.items()})
    xr.DataTree.from_dict({"posterior": posterior}).to_netcdf(path)


# A file's name says what it holds: one named chain, one bare chain, or two named chains.
WRITERS = {
    "one.csv": lambda path: ONE.to_csv(path),
    "one_no_index.csv": lambda path: ONE.to_csv(path, index=False),
    "one_saved_twice.csv": lambda path: ONE.reset_index(names="Unnamed: 0").to_csv(path),
    "one_thinned.csv": lambda path: ONE.set_index(np.arange(500, 700, 10)).to_csv(path),
    "one_row_names.csv": lambda path: ONE.rename(index="draw {}".format).to_csv(path),
    "one_german.csv": lambda path: ONE.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "one_utf16.txt": lambda path: ONE.to_csv(path, sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "one_title.csv": lambda path: path.write_text("My draws\n\n" + ONE.to_csv(index=False) + ",,\n"),
    "one_stamped.csv": lambda path: ONE.assign(saved="2027-01-02 10:21:42").to_csv(path),
    "bare_title.csv": lambda path: path.write_text("My draws,,\n" + BARE.to_csv(header=False, index=False)),
    "one.csv.gz": lambda path: ONE.to_csv(path),
    "one_savetxt.txt": lambda path: np.savetxt(path, VALUES[0], header=" ".join(NAMES)),
    "one.xlsx": lambda path: ONE.to_excel(path),
    "one.parquet": lambda path: ONE.to_parquet(path),
    "one_labelled.npz": lambda path: np.savez(path, draws=VALUES[0], names=NAMES),
    "one_records.npy": lambda path: np.save(path, ONE.to_records(index=False)),
    "bare.csv": lambda path: BARE.to_csv(path),
    "bare_no_index.csv": lambda path: BARE.to_csv(path, index=False),
    "bare_no_header.csv": lambda path: BARE.to_csv(path, header=False),
    "bare_numbers.csv": lambda path: BARE.to_csv(path, header=False, index=False),
    "bare_savetxt.txt": lambda path: np.savetxt(path, VALUES[0]),
    "bare.npy": lambda path: np.save(path, VALUES[0]),
    "bare.npz": lambda path: np.savez(path, VALUES[0]),
    "two.csv": lambda path: TWO.to_csv(path),
    "two_stacked.csv": lambda path: TWO.droplevel("chain").rename_axis(None).to_csv(path),
    "two.parquet": lambda path: TWO.to_parquet(path),
    "two.npz": lambda path: np.savez_compressed(path, **ARRAYS),
    "two.nc": save_tree,
}


def assert_holds_the_values(path):
    draws = load_draws(path, names=NAMES if path.name.startswith("bare") else None)
    assert len(draws.names) == len(NAMES), path.name
    expected = VALUES if path.name.startswith("two") else VALUES[:1]
    np.testing.assert_allclose(match(draws, NAMES).chains, expected, rtol=1e-14, err_msg=path.name)


@pytest.mark.parametrize("name", WRITERS)
def test_files_that_python_writes(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_holds_the_values(tmp_path / name)


@pytest.mark.r
def test_files_that_r_writes(tmp_path, rscript):
    subprocess.run([rscript, Path(__file__).with_name("save_draws.R"), tmp_path], check=True)
    paths = sorted(tmp_path.iterdir())
    assert len(paths) == 40
    for path in paths:
        if path.name.startswith("refused"):
            with pytest.raises(InputError, match=r"as_draws_df|saveRDS"):
                load_draws(path)
        elif path.name.startswith("means"):
            draws = load_draws(path)
            expected = {f"Z[{i},{j}]": 10 * i + j for i in (1, 2) for j in (1, 2, 3)} | {"w[2]": 2}
            assert np.shape(draws.chains) == (2, 20, 7)
            assert dict(zip(draws.names, draws.chains[1][0].round(), strict=True)) == expected
        elif path.name.startswith("discrete"):
            draws = load_draws(path)
            assert draws.categories == {"state": ("b", "a")}
            np.testing.assert_array_equal(draws.chains, [[[0, 1], [1, 0], [0, 1]]])
        else:
            assert_holds_the_values(path)


def test_a_folder_a_pattern_and_a_list_give_each_chain_once_in_order(tmp_path):
    folder = tmp_path / "my runs é"
    folder.mkdir()
    paths = [folder / "chain9.csv", folder / "chain10.csv"]
    for path, chain in zip(paths, VALUES, strict=True):
        pd.DataFrame(chain, columns=NAMES).to_csv(path)
    (folder / "stdout.txt").write_text("Iteration: 1 / 2000")
    (folder / "._chain9.csv").write_bytes(b"\0\5\26\7")
    for source in (folder, f"{folder}/chain*.csv", paths, [*paths, paths[0]]):
        np.testing.assert_array_equal(load_draws(source).chains, VALUES)
    with pytest.raises(InputError, match=r"No file matches.*Did you mean 'chain9.csv'"):
        load_draws(folder / "chian9.csv")


def stan_csv(path, **settings):
    comments = "".join(f"#   {key} = {value}\n" for key, value in settings.items())
    rows = [f"-1.5,{int(row in (0, 6))},{row}.5\n" for row in range(8)]
    path.write_text(
        f"{comments}lp__,divergent__,L.1.2\n{''.join(rows[:3])}# Adaptation\n{''.join(rows[3:])}#\n"
    )
    return path


def test_stan_s_saved_warmup_is_set_apart(tmp_path):
    path = tmp_path / "output.csv"
    draws = load_draws(stan_csv(path, num_warmup=5, save_warmup="true", thin="2 (Default)"), burn=1)
    assert (draws.names, draws.divergences) == (("L[1,2]",), 1)
    assert draws.warmup[0].ravel().tolist() == [0.5, 1.5, 2.5, 3.5]
    assert len(load_draws(stan_csv(path, num_warmup=5, save_warmup="false")).chains[0]) == 8
    with pytest.raises(InputError, match="stopped during warm-up"):
        load_draws(stan_csv(path, num_warmup=1000, save_warmup=1))
    with pytest.raises(InputError, match="optimize"):
        load_draws(stan_csv(path, method="optimize"))


def test_coda_is_found_from_any_of_its_files_and_checked_against_its_index(tmp_path):
    index = tmp_path / "CODAindex.txt"
    index.write_text("".join(f"{name} {20 * n + 1} {20 * n + 20}\n" for n, name in enumerate(NAMES)))
    chains = [tmp_path / f"CODAchain{number}.txt" for number in (1, 2)]
    for path, chain in zip(chains, VALUES, strict=True):
        path.write_text("".join(f"{1001 + n}  {x}\n" for column in chain.T for n, x in enumerate(column)))
    for source in (tmp_path, index, chains, f"{tmp_path}/CODA*"):
        np.testing.assert_array_equal(match(load_draws(source), NAMES).chains, VALUES)
    chains[1].write_text("".join(chains[1].read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="lists 60 lines, but the chain has 59"):
        load_draws(index)
    index.unlink()
    with pytest.raises(InputError, match=r"without its CODAindex\.txt"):
        load_draws(chains[0])


def test_jags_s_pooled_monitors_and_means_are_no_chains(tmp_path):
    files = {
        "index": "mu 1 3\ndeviance 4 5",
        "chain1": "1 0.1\n2 0.2\n3 0.3\n2 7.5\n3 8.5",
        "index0": "pD 1 2",
        "chain0": "2 0.9\n3 1.1",
        "table1": "mu 0.2",
    }
    for name, text in files.items():
        (tmp_path / f"CODA{name}.txt").write_text(text + "\n")
    for source in (tmp_path, f"{tmp_path}/CODA*", f"{tmp_path}/CODAchain*"):
        np.testing.assert_array_equal(load_draws(source).chains, [[[0.2, 7.5], [0.3, 8.5]]])


@pytest.mark.parametrize(
    ("name", "lengths", "means"),
    [
        ("arviz_zero_based.csv", [1000] * 4, {"b[1]": 10, "b[2]": 20, "b[3]": 30}),
        ("cmdstan_generated.csv", [1000], {"yrep[2]": 20, "z.imag": 10, "t:1": 0, "t:2[2]": 20}),
        ("cmdstan_laplace.csv", [399], {"b[1]": 10, "Z[2,3]": 23}),
        ("coda_asarray.rds", [500] * 3, {"b[1]": 10, "b[2]": 20, "mu": 0}),
        ("extract_vectors.rds", [500], {"b[2]": 0, "u[1]": 5}),
        ("jags_pd", [1000] * 2, {"mu": 1}),
        ("jagssamples.rds", [500] * 3, {"b[1]": 10, "b[2]": 20, "mu": 0}),
        ("lp_shifted_a.rds", [1000] * 4, {"mu": 0}),
        ("rvars.rds", [500] * 4, {"b[1]": 10, "b[2]": 20, "mu": 0}),
        ("zstd.rds", [500] * 4, {"b[1]": 10, "b[2]": 20, "mu": 0}),
    ],
)
def test_the_less_usual_output_of_real_programs(shared, name, lengths, means):
    draws = load_draws(shared / "faults/draws" / name)
    assert [*map(len, draws.chains)] == lengths
    assert not any(name.endswith("__") for name in draws.names)
    found = np.vstack(match(draws, list(means)).chains).mean(axis=0)
    np.testing.assert_allclose(found, list(means.values()), atol=0.5)


def test_what_arviz_extracts_is_put_back_into_chains(tmp_path):
    import arviz as az

    tree = az.from_dict({"posterior": {"b": VALUES}})
    az.extract(tree, keep_dataset=True).reset_index("sample").to_netcdf(tmp_path / "extract.nc")
    frame = az.dataset_to_dataframe(tree.posterior.dataset)
    frame.to_csv(tmp_path / "frame.csv")
    stacked = az.dataset_to_dataarray(tree.posterior.dataset)
    shuffled = az.extract(tree, num_samples=40, random_seed=1)
    for source in (az.extract(tree), shuffled, stacked, frame, *tmp_path.iterdir()):
        np.testing.assert_allclose(match(load_draws(source), ["b[1]", "b[2]", "b[3]"]).chains, VALUES)
    with pytest.raises(InputError, match="several rows for each"):
        load_draws(tree.posterior.dataset.to_dataframe())


def test_real_output_of_cmdstan_jags_and_arviz(shared):
    import arviz as az

    for pattern in ("logistic_output_*.csv", "output_warmup*.csv"):
        paths = sorted((shared / "draws/cmdstan").glob(pattern))
        draws = load_draws(paths)
        tables = [pd.read_csv(path, comment="#") for path in paths]
        np.testing.assert_allclose(draws.chains, [table.iloc[-100:, 7:] for table in tables], rtol=1e-12)
    assert draws.names[:6] == ("y", "x[1]", "x[2]", "x[3]", "Z[1,1]", "Z[2,1]")
    assert np.shape(draws.warmup) == np.shape(draws.chains)
    jags = load_draws(shared / "draws/jags")
    assert (jags.names, np.shape(jags.chains)) == (("alpha", "beta"), (2, 5000, 2))
    np.testing.assert_array_equal(
        jags.chains[1].T.ravel(), np.loadtxt(shared / "draws/jags/CODAchain2.txt")[:, 1]
    )
    path = shared / "draws/centered_eight.nc"
    draws, tree = load_draws(path), az.from_netcdf(path)
    np.testing.assert_array_equal(match(draws, ["theta[2]"]).chains, tree.posterior.theta[..., 1:2])
    assert draws.divergences == tree.sample_stats.diverging.sum() > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no draws"),
        ("a,b\n1.5,2.5\n1.5,oops\n", "b holds 'oops' in line 3"),
        ("a;b\n1,5;2,5\n1,5;oops\n", "b holds 'oops' in line 3"),
        ("0.5,2.5\n1.5,oops\n2.5,3.5\n", "'oops' among its numbers"),
        ("a,b\n1.5,2.5\n#DIV/0!,2.5\n", "Line 3 holds '#DIV/0!'"),
        ("0.5,2.5\n(1.5),(0.5)\n2.5,3.5\n", "among its numbers"),
        ("a,b\n1.5,2.5\n1.5", "line 3 has 1 cells"),
        ("a,b\n1.5,2.5\na,b\n1.5,2.5\n", "holds 'a' in line 3"),
        ("a,a\n1.5,2.5\n", "More than one column is called 'a'"),
        ("Iteration,Parameter,value\n1,a,0.5\n1,b,0.5\n", "a column of numbers for each parameter"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "draws.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_draws(tmp_path / "draws.csv")


def test_a_legacy_encoding_needs_its_option(tmp_path):
    (tmp_path / "draws.csv").write_text("b_불안\n0.5\n1.5\n", encoding="cp949")
    assert load_draws(tmp_path / "draws.csv", encoding="cp949").names == ("b_불안",)
    with pytest.raises(InputError, match="--encoding"):
        load_draws(tmp_path / "draws.csv")


def test_no_pickle_is_ever_opened(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "draws.csv").write_bytes(pickle.dumps(Trap()))
    np.save(tmp_path / "draws.npy", np.array([Trap()]))
    np.savez(tmp_path / "draws.npz", a=np.array([Trap()]))
    for name in ("draws.csv", "draws.npy", "draws.npz"):
        with pytest.raises(InputError, match=r"(?i)pickle|Python objects"):
            load_draws(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["two.csv", "two.parquet", "two.npz", "two.nc", "bare.npy"])
def test_the_limit_holds_for_every_format(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(limits, "MAX_DRAW_VALUES", 50)
    with pytest.raises(InputError, match="Too many draws"):
        load_draws(tmp_path / name)


def test_a_small_file_that_declares_huge_arrays_is_refused_unread(tmp_path):
    import h5netcdf

    with h5netcdf.File(tmp_path / "huge.nc", "w") as file:
        file.dimensions = {"chain": 1000, "draw": 10**8}
        file.create_variable("a", ("chain", "draw"), float, chunks=(1, 1000))
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("a.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (1000, 10**8)}
        np.lib.format.write_array_header_1_0(member, header)
    for name in ("huge.nc", "huge.npz"):
        with pytest.raises(InputError, match="Too many draws"):
            load_draws(tmp_path / name)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("draws")


@given(
    values=arrays(float, st.tuples(st.integers(4, 9), st.integers(2, 4)), elements=st.floats(-1e12, 1e12)),
    notation=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), (" ", ".")]),
    header=st.booleans(),
    index=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_numbers_survive_any_notation(scratch, values, notation, header, index, encoding):
    values[0, 0] = 0.12345  # a first column of whole numbers could be an index
    frame = pd.DataFrame(values).add_prefix("b")
    options = dict(zip(["sep", "decimal"], notation, strict=True), header=header, encoding=encoding)
    frame.to_csv(scratch / "draws.csv", index=index and notation[0] != " ", **options)
    np.testing.assert_array_equal(load_draws(scratch / "draws.csv").chains, [values])


@given(name=st.sampled_from(["two.npz", "two.parquet", "two.nc", "bare.npy"]), share=st.floats(0, 0.98))
def test_a_binary_file_that_was_cut_short_is_refused(scratch, name, share):
    whole = scratch / name
    if not whole.exists():
        WRITERS[name](whole)
    cut = scratch / f"cut_{name}"
    cut.write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    with pytest.raises(InputError):
        load_draws(cut)


@pytest.mark.parametrize("names", [("L[1,1]", "L[2,1]", "mu"), ("mu", "r_g[a,Intercept]", "A[1,2,3]")])
def test_commas_in_a_header_without_quotes(tmp_path, names):
    values = np.random.default_rng(0).normal(size=(50, 3))
    np.savetxt(tmp_path / "d.csv", values, delimiter=",", header=",".join(names), comments="")
    draws = load_draws(tmp_path / "d.csv")
    assert draws.names == names
    np.testing.assert_allclose(draws.chains[0], values)


def test_arviz_s_frame_in_parquet_and_its_summary(tmp_path):
    import arviz as az

    values = np.random.default_rng(0).normal(size=(2, 50, 3))
    tree = az.from_dict({"posterior": {"b": values}})
    az.dataset_to_dataframe(tree.posterior.to_dataset()).to_parquet(tmp_path / "d.parquet")
    np.testing.assert_array_equal(list(load_draws(tmp_path / "d.parquet").chains), values)
    az.summary(tree).to_csv(tmp_path / "summary.csv")
    with pytest.raises(InputError, match="is a summary"):
        load_draws(tmp_path / "summary.csv")
