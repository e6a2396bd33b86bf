"""Totals and means are never fitted as data, and data is never dropped for its label."""

import re

import numpy as np
import pandas as pd
import pytest

import trivet
from trivet.errors import InputError
from trivet.model import Model
from trivet.tables import read_table

Y = [3.2, 7.5, 4.9, 6.1, 8.4, 2.7]  # the sum is 32.8, and x's is 33
FIRST, SECOND = "ann,3.2,2\nbob,7.5,9\ncy,4.9,4\n", "di,6.1,5\ned,8.4,10\nflo,2.7,3\n"
ROWS = FIRST + SECOND


def read(folder, rows, header="id,y,x\n", formula="y ~ x"):
    (folder / "t.csv").write_text(header + rows)
    model = Model(formula, folder / "t.csv")
    return model.y.tolist(), " ".join(model.describe().notes)


SUMMARIES = {
    "a total": ROWS + "TOTAL:,32.8,33",
    "a total with a count": ROWS + "Total (n = 6),32.8,33",
    "a total of one column": ROWS + "Total,32.8,",
    "a sum beside a mean": ROWS + "Overall,32.8,5.5",
    "a rounded average": ROWS + "Average,5,6",
    "statistics": ROWS + "Mean,5.47,5.5\nStd. Dev.,2.29,3.27\nMin,2.7,2\nMax,8.4,10\nn,6,6",
    "a range": ROWS + "Range,5.7,8\nMean,5.47,5.5",
    "a median first": ROWS + "Median,5.5,4.5\nMean,5.466667,5.5\nS.E.,0.94,1.3",
    "a heading, then notes": ROWS + "\nSummary\nMean,5.47,5.5\nSource: the office",
    "subtotals": f"{FIRST}Subtotal,15.6,15\n{SECOND}Subtotal,17.2,18\nGrand total,32.8,33",
    "Excel's subtotals": f"{FIRST}North Total,15.6,15\n{SECOND}South Total,17.2,18\nGrand Total,32.8,33",
    "means of groups": f"{FIRST}Mean,5.2,5\nSD,2.17,3.61\n{SECOND}Mean,5.73,6\nSD,2.87,3.61",
    "a total on top": "Total,32.8,33\n" + ROWS,
    "no label": ROWS + ",32.8,33",
    "no label on a mean": ROWS + ",5.5,5.5",
    "a journal's style": ROWS + "M,5.47,5.5\nSD,2.29,3.27",
    "an unknown label": ROWS + "Yhteensä,32.8,33",
    "an unknown label on a mean": ROWS + "Keskiarvo,5.4667,5.500",
}


@pytest.mark.parametrize("form", SUMMARIES)
@pytest.mark.parametrize("german", [False, True])
def test_summaries_are_skipped_with_a_note(tmp_path, form, german):
    text = "id,y,x\n" + SUMMARIES[form]
    y, notes = read(tmp_path, re.sub(r"\.(?=\d)", ",", text.replace(",", ";")) if german else text, header="")
    assert y == Y
    assert "Skipped what sums up other rows of t.csv: line" in notes


def test_a_label_in_any_column_and_a_column_that_is_no_sum(tmp_path):
    rows = "".join(f"2024,{line},0.5\n" for line in ROWS.split()) + "2024,Total,32.8,33,0.99"
    assert read(tmp_path, rows, "year,id,y,x,rate\n")[0] == Y
    rows = "".join(line.partition(",")[2] + "\n" for line in ROWS.split()) + "Total,33"
    assert read(tmp_path, rows, "y,x\n")[0] == Y


def test_a_total_with_thousands_separators(tmp_path):
    rows = "a;987;1\nb;1.234;2\nc;2.050;4\nSumme;4.271;7"
    assert read(tmp_path, rows, "id;y;x\n")[0] == [987, 1234, 2050]


def test_a_workbook(tmp_path):
    table = pd.DataFrame({"y": Y, "x": [2, 9, 4, 5, 10, 3]})
    pd.concat([table, table.agg(["mean", "std", "count"])]).to_excel(tmp_path / "t.xlsx")
    assert Model("y ~ x", tmp_path / "t.xlsx").y.tolist() == Y


def labelled(labels):
    lines = ROWS.split()
    return "".join(f"{label},{line.partition(',')[2]}\n" for label, line in zip(labels, lines, strict=True))


@pytest.mark.parametrize(
    "labels",
    [
        ["Poor", "Good", "Poor", "Good", "Good", "Average"],
        ["Average", "Good", "Average", "Poor", "Good", "Average"],
        ["Partial", "Total", "Total", "Partial", "Partial", "Total"],
        ["Alien", "Heat", "Up", "Big", "Mean Girls", "Total Recall"],
        ["Ann", "Bob", "Cy", "Di", "Min", "Max"],
        ["F", "F", "F", "F", "M", "M"],
        ["Total", "Partial", "Partial", "Partial", "Partial", "Partial"],
        ["NY", "CA", "TX", "WA", "ND", "SD"],
        ["Retail", "Energy", "Health", "Mining", "Banks", "Media"],
    ],
)
def test_data_is_kept_whatever_its_label(tmp_path, labels):
    assert read(tmp_path, labelled(labels))[0] == Y
    assert read(tmp_path, labelled(labels) + "Grand total,32.8,33")[0] == Y


def test_a_rating_whose_response_happens_to_be_the_mean_is_kept(tmp_path):
    y, notes = read(tmp_path, "Poor,2.5,1\nGood,7.5,2\nGood,5.0,4\nAverage,5.0,9", formula="y ~ 1")
    assert y == [2.5, 7.5, 5, 5] and "Kept line 5 ('Average') as data" in notes


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (ROWS + "Total,30.1,29", r"line 8 \('Total'\) is labelled as a summary"),
        (ROWS + "Total of both sites,32.8,40", r"line 8 \('Total of both sites'\) is labelled"),
        (ROWS + "Mean,5.47,8", r"line 8 \('Mean'\) is labelled as a summary"),
        (f"{FIRST}Total,15.6,15\n{SECOND}Total,11.1,13", r"line 9 \('Total'\) is labelled"),
        (ROWS + "Mean,5.47,5.5\nIQR,3.5,4.8", r"line 9 \('IQR'\) is among the last rows"),
        (f"{FIRST}North,15.6,15\n{SECOND}South,17.2,18", r"line 5 \('North'\) .* subtotals"),
        ("Poor,2,1\nGood,4,2\nGood,5,4\nAverage,4,2", r"line 5 \('Average'\) may be a summary"),
    ],
)
def test_a_conflict_is_asked_about(tmp_path, rows, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, rows)


def test_small_tables_of_plain_data_keep_every_row(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(150):
        size = rng.integers(3, 15)
        y = rng.choice([rng.poisson(2, size), rng.integers(0, 2, size), rng.normal(size=size).round(1)])
        pd.DataFrame({"y": y, "x": rng.integers(0, 4, size)}).to_csv(tmp_path / "t.csv", index=False)
        assert len(read_table(tmp_path / "t.csv", wanted={"y", "x"})) == size


@pytest.mark.parametrize("name", ["total_n", "mean_stddev", "subtotals", "rating"])
def test_shared_files(shared, name):
    assert Model("y ~ x", shared / f"faults/tables/{name}.csv").y.tolist() == [4.1, 5.3, 4.4, 6.2, 5]


@pytest.mark.parametrize("percentiles", [None, [0.025, 0.5, 0.975]])
def test_all_that_pandas_describes_is_skipped(tmp_path, percentiles):
    table = pd.DataFrame({"y": Y, "x": [2, 9, 4, 5, 10, 3]})
    assert read(tmp_path, pd.concat([table, table.describe(percentiles)]).to_csv(), header="")[0] == Y


def test_doses_in_percent_are_data(tmp_path):
    first, second = "25%,3.2,2\n50%,7.5,9\n75%,4.9,4\n", "25%,6.1,5\n50%,8.4,10\n75%,2.7,3\n"
    y, notes = read(tmp_path, f"{first}Mean,5.2,5\nSD,2.17,3.61\n{second}Mean,5.73,6\nSD,2.87,3.61")
    assert y == Y
    assert "Kept" not in notes


def test_a_total_on_top_with_an_unknown_label_is_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"line 2 \('World'\) is the sum or the mean of the rows below"):
        read(tmp_path, "World,32.8,33\n" + ROWS)


def test_a_last_row_of_ordinary_levels_that_is_the_mean_by_chance_gets_no_note(tmp_path):
    """As in R's warpbreaks."""
    values = [*range(10, 47), 28]
    rows = [f"{value},{'AB'[at % 2]}" for at, value in enumerate(values)]
    (tmp_path / "table.csv").write_text("\n".join(["y,wool", *rows]))
    model = trivet.Model("y ~ wool", tmp_path / "table.csv")
    assert model.y.tolist() == values and not model.describe().notes
