import json

import numpy as np
import pandas as pd
import pytest

from trivet.errors import InputError
from trivet.tables.program_data import read_program_data

EXPECTED = {"N": 3, "y": [1.5, np.nan, -2], "X": [[1, 2, 3], [4, 5, 6]]}
FORMS = {
    "dump": "N <-\n3L\ny <-\nc(a = 1.5, b = NA, c = -2)\nX <-\nstructure(c(1, 4, 2, 5, 3, 6), dim = 2:3, "
    'dimnames = list(NULL, c("a", "b", "c")))\n',
    "old dump": '"N" <- 3\n`y` <- c(0x1.8p+0, NA_real_, -2)\n'
    '"X" <- structure(c(1, 4, 2, 5, 3, 6), .Dim = as.integer(c(2, 3)))',
    "stan_rdump": "N <- 3\ny <- \nc(1.5, NA, -2)\nX <- \nstructure(c(1, 4, 2, 5, 3, 6),\n.Dim = c(2, 3))",
    "dput": "list(N = 3, y = c(1.5, NA, -2), X = structure(c(1, 4, 2, 5, 3, 6), .Dim = 2:3))",
    "dumped list": "d <-\nlist(N = 3, y = c(1.5, NA, -2), X = structure(c(1, 4, 2, 5, 3, 6), dim = 2:3))",
    "typed": "N = 3; y = c(1.5, NA, -2)  # données\r\nX <- matrix(1:6, nrow = 2, byrow = TRUE)",
    "bugs": "Data\nlist(N=3.0E+00, y=c(1.5,NA,-2), X=structure(\n.Data=c(1,2,3,\n4,5,6), .Dim=c(2,3)))",
    "columns": "list(N=3)\ny[]\n1.5\nNA\n-2\nEND\nX[,1] X[,2] X[,3]\n1 2 3\n4 5 6\nEND\n",
    "json": json.dumps(EXPECTED | {"y": [1.5, None, -2]}),
    "jsonlite": json.dumps(EXPECTED | {"y": [1.5, "NA", -2]}),
}


def read(tmp_path, text, name="data.txt"):
    (tmp_path / name).write_bytes(text.encode("cp1252"))
    return read_program_data(tmp_path / name)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_data(tmp_path, form):
    data = read(tmp_path, FORMS[form])
    np.testing.assert_equal(data, {name: np.array(value) for name, value in EXPECTED.items()})
    assert type(data["N"]) is int and data["X"].dtype.kind == "i"


def test_a_mapping_keeps_its_types_and_its_gaps():
    gaps = {"a": np.ma.array([1, 2], mask=[0, 1]), "b": pd.array([1, None]), "c": [1, None]}
    data = read_program_data(gaps | {"x": [1.0], "flag": True, "pair": {"1": 2, "2": [3.5]}})
    np.testing.assert_equal([data[name] for name in gaps], [np.array([1, np.nan])] * 3)
    assert data["x"].dtype == float and data["flag"] == 1 and data["pair"]["1"] == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("list(X = structure(c(1, 2, 3, 4), .Dim = c(2, 2)))", "by row, as in BUGS, or by column"),
        ("d <- list(X = structure(.Data = c(1, 2, 3, 4), .Dim = c(2, 2)))", "by row, as in BUGS"),
        ("N <- 1\ny <- rnorm(3)", r"line 2: rnorm\(\) is code"),
        ("list(y = 1)\nlist(mu = 0)", "second list"),
        ("X <- structure(1:5, dim = 2:3)", "5 values don't fill an array of 2 × 3"),
        ("y <- c(1, 2", "not the end of the file"),
        ("y <- 1:1e12", "Too many values"),
        ('y <- c("a", "b")', "y in .* must be numbers"),
        ('{"y": [[1], [2, 3]]}', "different lengths"),
        ('{"y": [1,]}', "isn't valid JSON"),
        ("model {\n y ~ dnorm(0, 1) }", "is a program"),
    ],
)
def test_bad_data_name_their_cause(tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, text)
