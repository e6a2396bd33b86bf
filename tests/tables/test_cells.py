"""Decimal marks, dates, the text NA and letter case: one reading, or a question."""

import pandas as pd
import pytest
import rdata
from click.testing import CliRunner

from trivet.cli import export
from trivet.draws import load_draws
from trivet.errors import InputError
from trivet.model import Model

THOUSANDS, DECIMALS = [1234, 5678, 2345], [1.234, 5.678, 2.345]
COMMAS, POINTS, WHOLE = ["1,234", "5,678", "2,345"], ["1.234", "5.678", "2.345"], [1, 2, 4]
CODES = [["1,2", "3", "0,4"], ["01.2024", "02.2024", "03.2024"], ["1.", "2.", "3."], ["0.9", "1.1", "1.2"]]


def save(folder, separator=",", **columns):
    pd.DataFrame(columns).to_csv(folder / "t.csv", sep=separator, index=False)
    return folder / "t.csv"


def response(path, formula="y ~ x", **options):
    """The values of y, or None if the user is asked for the decimal mark."""
    try:
        return Model(formula, path, **options).y.tolist()
    except InputError as error:
        assert "--decimal" in str(error) and "line" in str(error)
        return None


@pytest.mark.parametrize(
    ("separator", "y", "x", "expected"),
    [
        (",", POINTS, WHOLE, DECIMALS),
        ("\t", POINTS, WHOLE, DECIMALS),
        (";", COMMAS, WHOLE, DECIMALS),
        (",", ["1.250", "2", "3.125"], WHOLE, [1.25, 2, 3.125]),
        (",", ["1.250", "200", "3.125"], ["0.5", "1", "2"], None),
        (",", COMMAS, WHOLE, None),
        (";", POINTS, WHOLE, None),
        ("\t", ["1.234", "987", "2.051"], WHOLE, None),
        (",", COMMAS, ["0.5", "1", "2"], THOUSANDS),
        (",", COMMAS, ["0,5", "1", "2"], DECIMALS),
        (";", COMMAS, ["0.5", "1", "2"], None),
        (",", ["1,234", "987", "2,050"], WHOLE, [1234, 987, 2050]),
        (";", ["1.234", "987", "2.050"], WHOLE, [1234, 987, 2050]),
        (";", ["1.234", "987", "2.051"], ["0,5", "1", "2"], [1234, 987, 2051]),
        (";", ["1.234", "987", "2.051"], ["1.", "2.", "3."], None),
    ],
)
def test_a_column_that_reads_both_ways(tmp_path, separator, y, x, expected):
    assert response(save(tmp_path, separator, y=y, x=x)) == expected


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("y", [COMMAS, POINTS, ["1,234", "987", "2,050"], ["1.234", "987", "2.050"]])
def test_codes_never_decide_a_decimal_mark(tmp_path, separator, y):
    alone = response(save(tmp_path, separator, y=y, x=WHOLE))
    for codes in CODES:
        path = save(tmp_path, separator, y=y, x=WHOLE, codes=codes)
        for formula in ("y ~ x", "y ~ (1 | codes)", "y ~ factor(codes)"):
            assert response(path, formula, priors={"sigma": "constant(1)"}) in (alone, None)


@pytest.mark.parametrize("separator", ",;\t")
def test_the_user_settles_it(tmp_path, separator):
    for y, as_decimals, as_thousands in ((COMMAS, ",", "."), (POINTS, ".", ",")):
        path = save(tmp_path, separator, y=y, x=["0.5", "1", "2"])
        assert response(path, decimal=as_decimals) == DECIMALS
        assert response(path, decimal=as_thousands) == THOUSANDS


def test_decimal_in_model_files_and_commands(tmp_path):
    save(tmp_path, y=COMMAS, x=WHOLE)
    path = tmp_path / "m.toml"
    path.write_text('data = "t.csv"\nformula = "y ~ x"\ndecimal = ","')
    assert Model.from_file(path).y.tolist() == DECIMALS
    assert Model.from_file(path, decimal=".").y.tolist() == THOUSANDS
    command = ["--to", "stan", str(path), "--decimal", ".", "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(export.command, command).exit_code == 0
    assert any("5678" in file.read_text() for file in (tmp_path / "out").glob("*.json"))
    with pytest.raises(InputError, match="not 'comma'"):
        Model.from_file(path, decimal="comma")


def test_decimal_for_draws(tmp_path):
    path = save(tmp_path, "\t", a=COMMAS, b=COMMAS)
    with pytest.raises(InputError, match=r"'1,234' in line 2, which could be 1\.234 .* or 1234"):
        load_draws(path)
    assert load_draws(path, decimal=",").chains[0][:, 0].tolist() == DECIMALS
    # The option was meant for the table.
    path = save(tmp_path, a=POINTS, b=["-0.512", "0.250", "1.125"])
    assert load_draws(path, decimal=",").chains[0][:, 0].tolist() == DECIMALS


def test_a_workbook_s_own_numbers_prove_nothing_and_never_change(tmp_path):
    pd.DataFrame({"y": COMMAS, "x": DECIMALS}).to_excel(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="'1,234' in sheet row 2"):
        Model("y ~ x", tmp_path / "t.xlsx")
    model = Model("y ~ x", tmp_path / "t.xlsx", decimal=",", priors={"sigma": "constant(1)"})
    assert model.y.tolist() == model.X[:, 1].tolist() == DECIMALS


def test_shared_files(shared):
    folder = shared / "faults/tables"
    assert response(folder / "us_thousands.csv") == [1234, 987, 2050, 850, 12400]
    assert response(folder / "de_thousands.csv") == [987, 1234, 2050, 850, 12400]
    assert response(folder / "de_decimals.csv") is None
    assert response(folder / "de_decimals.csv", decimal=",") == [1.234, 2.345, 1.987, 3.1, 2.75]
    assert len(Model("y ~ r", folder / "text_na.rds").y) == 60


DAYS = pd.to_datetime(["2024-01-03", "2024-07-01", "2024-09-25", None])
FORMS = "%Y-%m-%d|%Y/%m/%d|%Y. %m. %d.|%Y년 %m월 %d일|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d %b %Y|%d-%b-%Y|%d%b%Y"


@pytest.mark.parametrize("form", [*FORMS.split("|"), "%B %d, %Y", "%A, %d %B %Y", "%m/%d/%Y %I:%M %p"])
def test_dates_with_one_reading(tmp_path, form):
    path = save(tmp_path, y=[1, 5, 2, 7], x=DAYS.strftime(form))
    assert Model("y ~ as.numeric(x)", path).X[:, 1].tolist() == [19725, 19905, 19991]
    with pytest.raises(InputError, match="holds dates"):
        Model("y ~ x", path)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (
            ["01/01/2024", "01/02/2024", "01/03/2024"],
            "'01/02/2024' in line 3 could have the day or the month",
        ),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "'01/15/2024' in line 4 is no real date, or is written"),
        (["13/01/2024", "2024-02-01", "15/01/2024"], "'2024-02-01' in line 3"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "'2024-02-30' in line 4 is no real date"),
        (["2024-02-28", "soon", "2024-02-20"], "'soon' in line 3 isn't one"),
        (["45294", "45474", "45560"], "may be a spreadsheet's dates"),
        (["13-Jan-24", "14-Jan-24", "15-Jan-24"], "no four-digit year"),
    ],
)
def test_other_dates_are_asked_about(tmp_path, x, words):
    path = save(tmp_path, y=[1, 5, 2], x=x)
    with pytest.raises(InputError, match=words):
        Model("y ~ as.numeric(x)", path)
    assert Model("y ~ (1 | x)", path).groups[0].levels == tuple(sorted(x))


def test_short_codes_are_no_dates(tmp_path):
    path = save(tmp_path, y=[1, 5, 2, 4], x=["1-2-10", "1-2-11"] * 2)
    assert Model("y ~ x", path).coefficients[1] == "b_x1M2M11"


def test_the_text_na_is_a_value_in_typed_tables_and_missing_in_text(tmp_path):
    table = pd.DataFrame({"y": [1.0, 5, 2, 7, 3, 9], "r": ["NA", "EU", "NA", "EU", None, "AS"]})
    table.to_parquet(tmp_path / "t.parquet")
    rdata.write_rds(
        tmp_path / "t.rds", table.assign(r=pd.Series(["NA", "EU", "NA", "EU", None, "AS"], dtype=object))
    )
    for data in (table, table.to_dict("list"), tmp_path / "t.parquet", tmp_path / "t.rds"):
        model = Model("y ~ r", data)
        assert (model.y.tolist(), model.coefficients[1:]) == ([1, 5, 2, 7, 9], ("b_rEU", "b_rNA"))
    assert Model("y ~ r", save(tmp_path, **table)).y.tolist() == [5, 7, 9]


def test_letter_case_is_forgiven_only_where_one_column_fits():
    table = pd.DataFrame({"Y": [1, 5, 2, 7], "Dose": [1, 2, 4, 9], "DOSE": [3, 1, 2, 2]})
    model = Model("y ~ DOSE", table)
    assert model.X[:, 1].tolist() == [3, 1, 2, 2]
    assert model.describe().notes[0] == "Took the column 'Y' for 'y'."
    assert not table.attrs
    for formula in ("Y ~ dose", "Y ~ y"):
        with pytest.raises(InputError, match="no such column"):
            Model(formula, table)
