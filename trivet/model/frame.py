"""The rows and columns that a formula uses: R's model frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from trivet.errors import InputError, listing, suggestion
from trivet.model import contrasts, matrices
from trivet.model.columns import place, read_column
from trivet.model.expressions import evaluate
from trivet.model.formula import Formula, columns_of
from trivet.model.groups import crossed
from trivet.model.right_side import is_call
from trivet.model.syntax import Call, Name, Node
from trivet.model.variables import (
    Basis,
    Factor,
    Floats,
    Mask,
    Numbers,
    Undecided,
    Variable,
    as_factor,
    as_numbers,
)
from trivet.tables.grid import column_name

CONSTANTS = {"pi": np.pi, "Inf": np.inf}  # unless the table has such a column


class Frame:
    """Evaluates a formula's parts on the rows that have no missing value in a column that it uses."""

    def __init__(
        self,
        table: pd.DataFrame,
        formula: Formula,
        levels: Mapping[str, Sequence[Any]],
        codings: Mapping[str, Any],
        data2: Mapping[str, Any],
    ) -> None:
        self._table, self._data2 = table, data2
        self.notes: list[str] = []  # for the user, from whatever builds on the frame
        self._levels = levels = _by_heading(table, levels, "[levels]")
        self._codings = _by_heading(table, codings, "[contrasts]")
        for name in columns_of(formula.groupings):
            if pair := table.attrs.get("two_spellings", {}).get(name):
                raise InputError(
                    f"The grouping factor {name!r} has both {pair[0]} and {pair[1]}, which are one number. "
                    "Spell them alike if they are one group, or else put a letter before each identifier."
                )
        self._whole = {name: self._read(name, formula, levels.get(name)) for name in formula.columns}
        gaps = {name: self._whole[name].missing for name in formula.needed}
        self._kept: Mask = np.ones(len(table), bool)
        for name, missing in gaps.items():
            if missing.all():
                raise InputError(f"There are no rows to fit: every value of {name!r} is missing.")
            self._kept &= ~missing
        self.missing = {name: int(missing.sum()) for name, missing in gaps.items() if missing.any()}
        self.rows = int(self._kept.sum())
        self.dropped = len(table) - self.rows
        if not self.rows:
            raise InputError(f"There are no rows to fit: each lacks one of {listing(self.missing)}.")

    def predictor(self, node: Node) -> Numbers | Factor | Basis:
        """As in brms, this is worked out on every row, so `scale(x)` sees the rows that are then dropped."""
        call = node if isinstance(node, Call) and node.function == "C" and node.operands else None
        variable, coding = self.on_all_rows(call.operands[0] if call else node), self._coding(node)
        if not np.ndim(variable.missing):
            raise InputError(f"{node} doesn't depend on any column.")
        if call or coding is not None:
            variable = as_factor(variable, node)
        if isinstance(variable, Undecided):
            raise InputError(variable.problem)
        variable = self._defined(node, variable.take(self._kept))
        if not isinstance(variable, Factor) or len(variable.levels) < 2:
            return variable
        if call:
            return replace(variable, contrasts=contrasts.of_call(call, variable, self.matrix))
        if coding is not None or (variable.ordered and not variable.contrasts):
            return replace(
                variable, contrasts=contrasts.given("poly" if coding is None else coding, variable, node)
            )
        if variable.contrasts and len(variable.contrasts.values) != len(variable.levels):
            raise InputError(
                f"{node} was saved with contrasts for {len(variable.contrasts.values)} levels, but only "
                f"{listing(variable.levels)} have rows, and R would drop the contrasts. "
                "Set them under [contrasts]."
            )
        return variable

    def _coding(self, node: Node) -> Any:
        """What [contrasts] gives a column, which holds inside factor() and its relatives too."""
        if (
            any(is_call(node, name) for name in ("factor", "as.factor", "ordered", "relevel"))
            and node.operands
        ):
            return self._coding(node.operands[0])
        return self._codings.get(node.name) if isinstance(node, Name) else None

    def has_levels(self, node: Node) -> bool:
        """Whether this is a column whose levels the user has put in order."""
        return isinstance(node, Name) and node.name in self._levels

    def matrix(self, name: str) -> Any:
        return matrices.lookup(self._data2, name)

    def grouping(self, nodes: Sequence[Node], label: str) -> Factor:
        """The combinations of these columns that occur."""
        factors = []
        for node in nodes:
            variable = self.on_kept_rows(node)
            if isinstance(variable, Undecided) and not variable.groups:
                raise InputError(variable.problem)
            factor = as_factor(variable, node)
            factors.append(Factor(factor.codes, factor.levels).take(~factor.missing))
        return crossed(factors, label)

    def on_all_rows(self, node: Node) -> Variable:
        return evaluate(node, self._whole)

    def on_kept_rows(self, node: Node) -> Variable:
        """As in brms, the response, its additions and offsets are worked out once rows are dropped."""
        variable = evaluate(node, _Kept(self._whole, self._kept))
        if isinstance(variable, Factor) and not variable.logical and not variable.codes.ndim:
            variable = replace(variable, codes=np.full(self.rows, variable.codes))
        elif not np.ndim(variable.missing):
            variable = Numbers(np.full(self.rows, as_numbers(variable, node)))
        return self._defined(node, variable)

    def numbers(self, node: Node) -> Floats:
        return as_numbers(self.on_kept_rows(node), node)

    def loose_numbers(self, node: Node) -> Floats:
        """Numbers that may be infinite or missing, as bounds may."""
        return np.full(self.rows, as_numbers(evaluate(node, _Kept(self._whole, self._kept)), node))

    def refuse(self, wrong: Mask, values: Floats, rule: str) -> None:
        """Name the first of the kept rows that breaks a rule."""
        if wrong.any():
            row = int(wrong.argmax())
            where = place(self._table, int(np.flatnonzero(self._kept)[row]))
            more = f" ({wrong.sum():,} rows break this)" if wrong.sum() > 1 else ""
            raise InputError(f"{rule}, but is {values[row]:.15g} in {where}{more}.")

    def _defined[V: Variable](self, node: Node, variable: V) -> V:
        if isinstance(variable, Numbers | Basis):
            values = variable.values.reshape(self.rows, -1)[:, -1]
            self.refuse(~np.isfinite(values), values, f"{node} must be a finite number")
            self.refuse(np.abs(values) > 1e100, values, f"{node} must be below 1e100 in size")
        else:
            self.refuse(variable.missing, np.full(self.rows, np.nan), f"{node} must be defined")
        return variable

    def _read(self, name: str, formula: Formula, levels: Sequence[Any] | None) -> Variable:
        if formula.reserved_intercept and (
            name == "Intercept" or (name == "intercept" and name not in self._table)
        ):
            if name in self._table and not (self._table[name] == 1).all():
                raise InputError("With 0 + Intercept, the table can't have its own column named Intercept.")
            return Numbers(np.ones(len(self._table)))
        if name in CONSTANTS and name not in self._table:
            return Numbers(np.full(len(self._table), CONSTANTS[name]))
        _require_column(self._table, name, "The formula")
        return read_column(self._table, name, levels)


class _Kept(dict[str, Variable]):
    """The columns, cut down to the kept rows as each is asked for."""

    def __init__(self, whole: Mapping[str, Variable], kept: Mask) -> None:
        super().__init__(whole)
        self.kept = kept

    def __getitem__(self, name: str) -> Variable:
        return super().__getitem__(name).take(self.kept)


def _by_heading[T](table: pd.DataFrame, settings: Mapping[str, T], who: str) -> dict[str, T]:
    found = {_heading(table, column_name(name)): setting for name, setting in settings.items()}
    for name in found:
        _require_column(table, name, who)
    return found


def _heading(table: pd.DataFrame, name: str) -> str:
    """A column goes by the formula's spelling, which may be in other letter case than the file's."""
    fits = [column for column in table.columns if str(column).casefold() == name.casefold()]
    return fits[0] if len(fits) == 1 else name


def _require_column(table: pd.DataFrame, name: str, who: str) -> None:
    count = int((table.columns == name).sum())
    if count > 1:
        raise InputError(
            f"The table has {count} columns named {name!r}. Rename all but the one that is meant."
        )
    if not count:
        hint = suggestion(name, (str(Name(column)) for column in table.columns if column))
        notes = "".join(f" {note}" for note in table.attrs.get("reading_notes", ()))
        if name == "Intercept":
            hint = " To make the intercept an ordinary coefficient, write 0 + Intercept."
        raise InputError(f"{who} uses {name!r}, but the table has no such column.{hint}{notes}")
