"""A model's data as a plain table, and the code that reads a program's arrays from it."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from trivet.model import FAMILIES, GroupTerm, Model
from trivet.names import stem

from .text import indented, listed, quoted
from .variables import suffix

FILE = "model_data.csv"
_READING = '''\
def read() -> dict:
    """The response and the designs. Levels become numbers from 0."""
{opening}
    return {{
{lines}
    }}
'''


class Table:
    """`arrays` are what a program is given, and what the code in `reading` gets back from `files`."""

    def __init__(self, model: Model) -> None:
        self.arrays: dict[str, Any] = {}
        self.coords: dict[str, list[str]] = {}
        self.labels: dict[str, list[str]] = {}  # of each array's columns in the table
        self._columns: dict[str, Any] = {}
        self._matrices: dict[str, tuple[Sequence[str], Any]] = {}
        self._code: dict[str, str] = {}
        self._response(model)
        for parameter, predictor in model.predictors.items():
            of, names = suffix(model, parameter), predictor.coefficients[predictor.centred :]
            labels = [name.partition("_")[2].removeprefix(f"{parameter}_" if of else "") for name in names]
            self._matrix(f"X{of}", labels, predictor.X[:, predictor.centred :])
            self._vector(f"offsets{of}", f"offset{of}", predictor.offset)
        for s, smooth in enumerate(model.smooths, 1):
            self._matrix(f"Zs_{s}", [f"Z{name}" for name in smooth.effects], smooth.Z)
        for t, term in enumerate(model.terms, 1):
            self._term(t, term)
        if model.ar:
            for lag, previous in enumerate(model.ar.previous.T, 1):  # a row's number from 1, or 0 for none
                self._vector(f"previous_{lag}", f"previous_row_{lag}", previous + 1, int)
            if model.ar.latent:
                self._vector("place", "place_in_err", np.argsort(model.ar.sequence) + 1, int)

    def files(self) -> dict[str, str]:
        files = {
            FILE: _csv(
                [list(self._columns), *zip(*(c.tolist() for c in self._columns.values()), strict=True)]
            )
        }
        for name, (labels, matrix) in self._matrices.items():
            rows = ([label, *row] for label, row in zip(labels, matrix.tolist(), strict=True))
            files[name] = _csv([["level", *labels], *rows])
        return files

    def opening(self) -> list[str]:
        """The lines that read the `table`."""
        texts = listed(label for label, column in self._columns.items() if column.dtype == object)
        return [
            "folder = Path(__file__).parent",
            f"texts = dict.fromkeys({texts}, str)",
            f'table = pd.read_csv(folder / "{FILE}", dtype=texts, keep_default_na=False)',
        ]

    def reading(self) -> str:
        lines = (f'"{key}": {code},' for key, code in self._code.items())
        return _READING.format(opening=indented(self.opening()), lines=indented(lines, 8))

    def _response(self, model: Model) -> None:
        if model.categories:
            self._factor("Y", "y", "y__category", model.categories, model.y.astype(int) - 1)
        else:
            self._vector("Y", "y", model.y, int if FAMILIES[model.family].response.whole else float)
        for name in ("trials", "censoring"):
            self._vector(name, name, getattr(model, name), int)
        for name in ("y2", "se", "weights", "lb", "ub"):
            self._vector(name, name, getattr(model, name))

    def _term(self, t: int, term: GroupTerm) -> None:
        levels, axis = level_labels(term), level_axis(term)
        self._factor(f"J_{t}", term.factor, axis, levels, term.index)
        self.arrays[f"N_{t}"], self._code[f"N_{t}"] = len(levels), f"len(COORDS[{quoted(axis)}])"
        self._matrix(f"Z_{t}", term.coefficients, term.Z)
        if term.covariance is not None:
            file = f"model_covariance_{t}.csv"
            self.arrays[f"A_{t}"], self._matrices[file] = term.covariance, (levels, term.covariance)
            self._code[f"A_{t}"] = f'pd.read_csv(folder / "{file}", index_col=0).to_numpy(float)'

    def _vector(self, key: str, label: str, values: Any, kind: type = float) -> None:
        if values is not None:
            self.arrays[key] = values.astype(kind, copy=False)
            [column] = self.labels[key] = [self._column(label, self.arrays[key])]
            self._code[key] = f"table[{quoted(column)}].to_numpy({kind.__name__})"

    def _matrix(self, key: str, labels: Sequence[str], values: Any) -> None:
        found = self.labels[key] = [
            self._column(label, column) for label, column in zip(labels, values.T, strict=True)
        ]
        self.arrays[key], self._code[key] = values, f"table[{listed(found, 8)}].to_numpy(float)"

    def _factor(self, key: str, label: str, axis: str, levels: Sequence[str], codes: Any) -> None:
        self.arrays[key], self.coords[axis] = codes, list(levels)
        [column] = self.labels[key] = [self._column(label, np.array(levels, object)[codes])]
        self._code[key] = (
            f"table[{quoted(column)}].map(pd.Index(COORDS[{quoted(axis)}]).get_loc).to_numpy(int)"
        )

    def _column(self, label: str, values: Any) -> str:
        """The label of the column with these values, which is added unless the table has it."""
        while not np.array_equal(self._columns.setdefault(label, values), values):
            label += "_"
        return label


def level_axis(term: GroupTerm) -> str:
    return f"{term.factor}__level"


def level_labels(term: GroupTerm) -> list[str]:
    """The levels as the effects' names spell them."""
    return [name[len(stem(name)) + 1 :].rpartition(",")[0] for name in term.effects[:: len(term.sds)]]


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
