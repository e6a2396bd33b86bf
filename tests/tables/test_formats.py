"""Spreadsheets, SPSS, Stata, R, Parquet and frames in memory."""

import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata

from trivet.errors import InputError
from trivet.model import Model
from trivet.tables import read_table

FORMULA = "y ~ x + arm"
TABLE = pd.DataFrame(
    {
        "y": [1.1, -0.5, 3.125, 2.0, 0.7, 4.5, -1.5, 2.25],
        "x": [12.5, 30.0, np.nan, 4.25, 5.0, 61.5, 7.0, 8.0],
        "arm": ["Talk", "control", "Talk", "control", "control", "Talk", "control", "Talk"],
    }
)
WRITERS = {
    ".xlsx": lambda path: TABLE.to_excel(path, startrow=2, startcol=1),
    ".sav": lambda path: pyreadstat.write_sav(TABLE, path),
    ".dta": lambda path: TABLE.to_stata(path, version=118),
    ".rds": lambda path: rdata.write_rds(path, TABLE.astype({"arm": object})),
    ".parquet": TABLE.to_parquet,
    ".PQ": lambda path: pl.from_pandas(TABLE).cast({"arm": pl.Categorical}).write_parquet(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_model(tmp_path, suffix):
    path = tmp_path / f"내 자료 (1){suffix}"
    WRITERS[suffix](path)
    assert Model(FORMULA, path).fingerprint == Model(FORMULA, TABLE).fingerprint


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_gives_a_message(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    WRITERS[suffix](path)
    whole = path.read_bytes()
    for content in (b"y,x\n1,2\n", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=path.name):
            read_table(path)


@pytest.mark.parametrize(
    "data",
    [
        pl.from_pandas(TABLE),
        pl.from_pandas(TABLE).cast({"arm": pl.Categorical}),
        pl.from_pandas(TABLE).cast({"arm": pl.Enum(["control", "Talk"])}),
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype(object),
        TABLE.set_index("arm"),
        TABLE.assign(arm=TABLE.arm + [" ", ""] * 4),
        TABLE.to_dict("list"),
    ],
)
def test_every_kind_of_frame_gives_the_same_model(data):
    assert Model(FORMULA, data).fingerprint == Model(FORMULA, TABLE).fingerprint


def test_sheets(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Two trials"]}).to_excel(book, sheet_name="About")
        TABLE.to_excel(book, sheet_name="First")
        TABLE[1:].to_excel(book, sheet_name="Second")
    assert "Read the sheet 'First'" in Model("y ~ 0 + Intercept + arm", path).describe().notes[0]
    assert [len(read_table(path, sheet=sheet)) for sheet in ("First", "Second", 3, "3")] == [8, 7, 7, 7]
    with pytest.raises(InputError, match="Did you mean 'Second'"):
        read_table(path, sheet="second")


def test_a_vast_sheet_is_refused_unread(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD4000"] = "corner"
    book.save(tmp_path / "vast.xlsx")
    with pytest.raises(InputError, match="Too many cells"):
        read_table(tmp_path / "vast.xlsx")


def test_real_workbooks(shared):
    for sheet in (None, "other"):
        deaths = Model("Age ~ `Has kids`", shared / "files/deaths.xlsx", sheet=sheet)
        assert (len(deaths.y), deaths.coefficients[1]) == (10, "b_HaskidsTRUE")
    pressures = shared / "files/messy_bp.xlsx"
    assert len(Model("`Year birth` ~ Sex", pressures).y) == 20
    with pytest.raises(InputError, match="3 columns named 'HR'"):
        Model("HR ~ Sex", pressures)
    with pytest.raises(InputError, match=r"'WHITE' \(sheet row 20\)"):
        Model("`Year birth` ~ Race", pressures)


def test_value_labels(tmp_path):
    coded = TABLE.assign(
        arm=[1.0, 2, 1, 2, 2, 1, 2, 1], ill=[0.0, 1, 1, 0, 1, 0, 9, 1], x=TABLE.x.fillna(-99)
    )
    labels = {
        "arm": {1: "Talk", 2: "control"},
        "ill": {0: "no", 1: "yes", 9: "refused"},
        "x": {-99: "not asked"},
    }
    path = tmp_path / "coded.sav"
    pyreadstat.write_sav(coded, path, variable_value_labels=labels, missing_ranges={"x": [-99], "ill": [9]})
    with pytest.raises(InputError, match=r"factor\(arm\).*as\.numeric\(arm\)"):
        Model(FORMULA, path)
    model = Model("y ~ x + factor(arm) + ill", path)
    assert (model.coefficients[2:], model.describe().dropped) == (("b_factorarmcontrol", "b_ill"), 2)
    assert Model("y ~ as.numeric(arm)", path).X[:, 1].tolist() == coded.arm.tolist()
    assert Model("y ~ arm", path, levels={"arm": [2, 1]}).coefficients[1] == "b_armTalk"
    assert "ill is 1 (yes)" in Model("ill ~ 1", path, family="bernoulli").describe().notes[0]


def test_real_spss_and_stata_files(shared):
    spss = Model("Sepal.Length ~ factor(Species)", shared / "files/haven_iris.sav")
    stata = Model("sepallength ~ species", shared / "files/haven_iris.dta")
    np.testing.assert_array_equal(spss.X, stata.X)
    np.testing.assert_allclose(spss.y, stata.y, rtol=1e-7)
    missing = Model("mynum ~ factor(myord)", shared / "files/pyreadstat_sample_missing.sav")
    assert (missing.describe().dropped, missing.describe().baselines) == (2, {"factor(myord)": "low"})
    assert read_table(shared / "files/haven_umlauts.sav").attrs["value_labels"]["var1"][1] == "the ä umlaut"


def test_a_pickle_is_never_opened(tmp_path):
    TABLE.to_pickle(tmp_path / "table.pkl")
    with pytest.raises(InputError, match=r"doesn't read \.pkl"):
        read_table(tmp_path / "table.pkl")


R_TABLE = """
d <- data.frame(y = c(1.5, 2, 4, 3, 9, NA), n = c(1L, NA, 3L, 4L, 7L, 6L),
                ok = c(TRUE, NA, FALSE, TRUE, FALSE, TRUE),
                word = c("\\u00e9", "b", NA, "b", "\\u00e9", "b"), day = as.Date("1970-01-01") + c(1:5, NA))
d$scaled <- scale(1:6)
d$nested <- as.list(1:6)
d$sums <- C(factor(rep(1:3, 2)), contr.sum)
d$coded <- structure(c(1, 2, 9, 1, 2, 2), labels = c(low = 1, high = 2, refused = 9), na_values = 9,
                     class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
class(d) <- c("tbl_df", "tbl", "data.frame")
saveRDS(d, commandArgs(TRUE)[1], compress = "xz")
"""


@pytest.mark.r
def test_a_table_saved_by_r(rscript, tmp_path):
    path = tmp_path / "table.rds"
    (tmp_path / "save.R").write_text(R_TABLE)
    subprocess.run([rscript, tmp_path / "save.R", path], check=True)
    columns = {
        "n": ("b_n", [1, 3, 4, 7]),
        "ok": ("b_okTRUE", [1, 0, 1, 0]),
        "word": ("b_wordé", [1, 0, 0, 1]),
        "as.numeric(day)": ("b_as.numericday", [1, 2, 3, 4, 5]),
        "I(scaled > 0)": ("b_Iscaled>0TRUE", [0, 0, 0, 1, 1]),
        "factor(coded)": ("b_factorcodedhigh", [0, 1, 0, 1]),
    }
    for term, expected in columns.items():
        model = Model(f"y ~ {term}", path)
        assert (model.coefficients[1], model.X[:, 1].tolist()) == expected
    assert Model("y ~ sums", path).X[:, 1:].min() == -1


MEASURE = """
import pathlib, sys, time, pandas, trivet.model
start = time.process_time()
model = trivet.model.Model("y ~ x + arm + (1 | id)", sys.argv[1])
# ru_maxrss would start from the peak of the process that ran this one.
peak = pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
print(len(model.y), time.process_time() - start, peak)
"""


@pytest.mark.slow
def test_time_and_memory_grow_no_faster_than_the_rows(tmp_path):
    def measure(rows):
        rng = np.random.default_rng(0)
        columns = {
            "y": rng.normal(size=rows),
            "x": rng.normal(size=rows),
            "id": rng.integers(0, rows // 100, rows),
        }
        pl.DataFrame(columns | {"arm": rng.choice(["a", "b"], rows)}).write_csv(tmp_path / "big.csv")
        output = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "big.csv"])
        return np.array(output.split(), float)

    small, large = measure(100_000), measure(1_000_000)
    assert large[0] == 1_000_000
    assert (large[1:] < 12 * small[1:]).all()
    assert large[2] < 2**20  # kilobytes
