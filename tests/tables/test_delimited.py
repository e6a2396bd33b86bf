"""A text table saved in any ordinary way gives the clean file's model, or a message that names the cause."""

import contextlib
import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trivet.errors import InputError
from trivet.model import Model
from trivet.system import limits
from trivet.tables import read_table
from trivet.tables.delimited import read_delimited

FORMULA = "y ~ x + `치료 arm`"
COLUMNS = {
    "y": [1.25, -0.5, 3.125, 2.0, 0.75, 4.5, -1.5, 2.25],
    "x": [1200.5, 30.0, None, 4.25, 5.0, 61.5, 7.0, 8.0],
    "치료 arm": ["drug", "no drug", "drug", "no drug", "no drug", "drug", "no drug", "drug"],
}
LINES = [",".join(COLUMNS)] + [f"{y},{x or 'NA'},{arm}" for y, x, arm in zip(*COLUMNS.values(), strict=True)]
CLEAN = "\n".join(LINES) + "\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = CLEAN.replace("치료 arm", '"치료 arm"').replace("no drug", '"no drug"')


def with_row_names(text, corner, separator=","):
    first, *rest = text.splitlines()
    return "\n".join([corner + first, *(f'"{n + 1}"{separator}{line}' for n, line in enumerate(rest))])


FORMS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200,5", "1.200,5"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": QUOTED.replace(",", "   "),
    "write.table": with_row_names(QUOTED.replace(",", " "), "", " "),
    "write.table with commas": with_row_names(CLEAN, ""),
    "write.csv": with_row_names(CLEAN, '"",'),
    "write.csv2": with_row_names(GERMAN, '"";', ";"),
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Trial 7, final\nExported,2024\n\n" + CLEAN,
    "title over semicolons": "Trial 7, final;;\n;;\n" + GERMAN,
    "groups over the header": "outcome,baseline,design\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + GERMAN,
    "notes below": CLEAN + "\nSource: the trial office\n",
    "totals below": with_row_names(CLEAN, "id,") + "\nTotal,11.875,1316.25,drug",
    "statistics below": with_row_names(CLEAN, "id,") + "\nMean,1.5,188,drug\nSD,1.9,447,drug",
    "a last subject named Max": with_row_names(CLEAN, "id,").replace('"8"', "Max"),
    "a spreadsheet's error": CLEAN.replace("NA", "#DIV/0!"),
    "a German spreadsheet's error": GERMAN.replace("NA", "#WERT!"),
    "capitals in the header": "Trial 7,final,x\n" + CLEAN.replace("y,x", "Y,X").replace("arm", "Arm"),
    "NumPy's header": "# " + QUOTED.replace(",", " "),
    "spaces": QUOTED.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",",
    "empty last cells left off": CLEAN.replace("arm", "arm,remark").replace(
        "7.0,no drug", "7.0,no drug,late"
    ),
    "empty for missing": CLEAN.replace("NA", ""),
    "a dot for missing": CLEAN.replace("NA", "."),
    "minus signs": CLEAN.replace("-", "−"),
    "a line break in a name": CLEAN.replace("치료 arm", '"치료\narm"'),
}


def save(folder, content, name="table.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_same_model(tmp_path, form):
    assert Model(FORMULA, save(tmp_path, FORMS[form])).fingerprint == Model(FORMULA, COLUMNS).fingerprint


def test_gzip(tmp_path):
    assert read_table(save(tmp_path, gzip.compress(GERMAN.encode()), "t.csv.gz")).y.tolist() == COLUMNS["y"]


def test_what_is_skipped_is_said(tmp_path):
    notes = Model(FORMULA, save(tmp_path, "Trial\n\n" + CLEAN + "End of report\n")).describe().notes
    assert "line 3" in notes[0] and "line 12" in notes[1]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("4.25", "pending"), "'pending' in line 5"),
        ("Title\n\n" + GERMAN.replace("4,25", "pending"), "'pending' in line 7"),
        (GERMAN.replace("4,25", "4.25"), "'4.25' in line 5"),
        (GERMAN.replace("4,25", "4.255"), "'4.255' in line 5"),
        (CLEAN.replace("4.25", '"4,255"'), "'4,255' in line 5"),
        (CLEAN.replace("4.25", "4,25"), "line 5 has 4 cells"),
        (CLEAN.replace("4.25,", ""), "line 5 has 2 cells"),
        (CLEAN[:-8], "line 9 has 2 cells"),
        (CLEAN.replace("61.5,drug", '61.5,"drug'), "line 7 is never closed"),
        (CLEAN.replace(",drug", ',"drug'), "line 2 is never closed"),
        (CLEAN.replace("y,x", "y,y"), "2 columns named 'y'"),
        (CLEAN.encode("cp949"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ("y,x\n1,2\n".encode("utf-16-be"), "--encoding"),
        ("y,x\n1,2,5\n2,3,5\n3,1,5\n", "line 2 has 3 cells"),
        ("1,2\n3,4\n", "no header"),
        (LINES[0], "no rows"),
        ("", "is empty"),
        ("\n,,\n", "is empty"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_damaged_or_doubtful_files_are_refused(tmp_path, content, words):
    with pytest.raises(InputError) as caught:
        Model(FORMULA, save(tmp_path, content))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a;b\n1,234;1\n5,678;2\n", [1.234, 5.678]),
        ('a,b\n"1,234",0.5\n"5,678",2\n', [1234, 5678]),
        ('a,b\n"1,234",1\n"5,678",2\n', ["1,234", "5,678"]),
        ("a;b\n1.234;0,5\n5.678;2\n", ["1.234", "5.678"]),
        ("a;b\n1.234;0.5\n5.678;2\n", [1.234, 5.678]),
        ("a,b\n1.234,1\n5.678,2\n", [1.234, 5.678]),
        ("a\n1,5\n2,5\n", [1.5, 2.5]),
        ("a,b\n90071992547409931,1\n90071992547409932,2\n", ["90071992547409931", "90071992547409932"]),
    ],
)
def test_a_number_is_read_only_when_its_meaning_is_settled(tmp_path, content, values):
    assert read_table(save(tmp_path, content)).a.tolist() == values


def test_identifiers_that_are_one_number_are_not_merged(tmp_path):
    path = save(tmp_path, "y,id\n1,1.1\n3,1.10\n2,1.1\n8,1.10\n5,2.1\n")
    with pytest.raises(InputError, match=r"both 1\.1 and 1\.10"):
        Model("y ~ (1 | id)", path)
    assert Model("y ~ id", path).X[:2, 1].tolist() == [1.1, 1.1]


def test_no_header_and_comments(tmp_path):
    table = read_delimited(save(tmp_path, "# settings\n1.5 -inf\n# more\n2e0 nan\n"), comment="#")
    assert (list(table.columns), list(table.index)) == ([0, 1], [2, 4])
    np.testing.assert_array_equal(table, [[1.5, -np.inf], [2, np.nan]])


def test_real_files(shared):
    tips = read_table(shared / "files/tips_semicolon.csv")
    assert (len(tips), tips.total_bill.iloc[0], tips.tip.iloc[2]) == (244, 16.99, 3.5)
    korean = shared / "files/cp949_infectious_disease.csv"
    assert Model("이질 ~ A형간염", korean, encoding="cp949").y[0] == 767
    with pytest.raises(InputError, match="isn't an encoding"):
        read_table(korean, encoding="cp9490")


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="Too many bytes"):
        read_table(tmp_path / "huge.csv")
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    with pytest.raises(InputError, match=r"Too many rows in table\.csv: 50,0"):
        read_table(save(tmp_path, "a,b\n" + "1,2\n" * 200_000))


words = st.text('ab,;" \n|é한', max_size=6).map(lambda text: f"w{text}w")
rows = st.lists(st.tuples(st.floats(-1e15, 1e15), words, st.integers(-99, 99)), min_size=2, max_size=8)


@settings(max_examples=150)
@given(
    rows, st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
)
def test_what_a_csv_writer_writes_is_read_back_exactly(tmp_path_factory, rows, style, encoding):
    separator, mark = style
    text = io.StringIO()
    cells = [(f"{number:.17e}".replace(".", mark), word, whole) for number, word, whole in rows]
    csv.writer(text, delimiter=separator).writerows([("number", "word", "whole"), *cells])
    table = read_table(save(tmp_path_factory.getbasetemp(), text.getvalue().encode(encoding)))
    assert list(table.itertuples(index=False, name=None)) == rows


@settings(max_examples=200)
@given(st.binary(max_size=40) | st.text('yx01.,;"\t \n-e\0', max_size=40).map(lambda text: "y,x\n" + text))
def test_any_bytes_give_a_model_or_a_message(tmp_path_factory, content):
    with contextlib.suppress(InputError):
        model = Model("y ~ x", save(tmp_path_factory.getbasetemp(), content))
        assert np.isfinite(model.X).all() and np.isfinite(model.y).all()
