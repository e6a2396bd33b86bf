"""Decides what a table's column holds: numbers, levels, or something that the user must settle."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from trivet.errors import InputError, listing
from trivet.model import contrasts
from trivet.model.syntax import Name
from trivet.model.variables import (
    Factor,
    Integers,
    Mask,
    Numbers,
    Undecided,
    Variable,
    as_factor,
    level_text,
    logical,
    text_factor,
)
from trivet.tables import cells, dates

_FEW_CODES = 12  # text such as "1", "2", "3" is a factor, as in R, up to this many levels
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


def read_column(table: pd.DataFrame, name: str, levels: Sequence[Any] | None) -> Variable:
    """The column as a variable. Given `levels`, it is a factor with them in that order."""
    variable = _variable(table, name, explicit=levels is not None)
    if levels is None:
        return variable
    labels = table.attrs.get("value_labels", {}).get(name, {})
    texts = [labels.get(level) or _text(level) for level in levels]
    return as_factor(variable, name).in_order(texts, f"[levels] for {name!r}")


def place(table: pd.DataFrame, row: int) -> str:
    """Where a row is, as its owner would look for it."""
    numbered = table.index.name in ("line", "sheet row")
    return f"{table.index.name} {table.index[row]}" if numbered else f"row {row + 1}"


def _variable(table: pd.DataFrame, name: str, explicit: bool) -> Variable:
    column = table[name]
    if isinstance(column.dtype, pd.CategoricalDtype):
        texts = tuple(_text(level) for level in column.cat.categories)
        factor = Factor(column.cat.codes.to_numpy(np.int64), texts, bool(column.cat.ordered))
        factor = factor.with_levels([text for text in dict.fromkeys(texts) if text])
        if explicit:
            return factor
        if saved := table.attrs.get("own_contrasts", {}).get(name):
            factor = replace(factor, contrasts=contrasts.saved(saved, factor, name))
        return _without_twins(table, name, factor)
    column = column.infer_objects()
    if column.dtype.kind == "b":
        return logical(column.to_numpy(bool, na_value=False), column.isna().to_numpy())
    if column.dtype.kind in "iuf":
        return _numbers(column, name, table.attrs.get("value_labels", {}).get(name, {}))
    if column.dtype.kind == "c" or pd.api.types.infer_dtype(column) in ("timedelta", "timedelta64", "time"):
        raise InputError(f"The column {name!r} holds times or complex numbers. Convert it to plain numbers.")
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise InputError(f"The column {name!r} holds lists or other objects, not numbers or text.") from None
    if pd.api.types.infer_dtype(distinct) in ("decimal", "integer", "floating", "mixed-integer-float"):
        return _numbers(pd.Series(np.append(distinct.to_numpy(float), np.nan)[codes]), name, {})
    return _from_text(table, name, codes, [_text(value) for value in distinct.tolist()], explicit)


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float | np.floating):
        return level_text(float(value))
    return cells.tidy(str(value)).removesuffix(" 00:00:00")


def _numbers(column: pd.Series, name: str, labels: Mapping[float, str]) -> Variable:
    numbers = Numbers(column.to_numpy(np.float64, na_value=np.nan), labels)
    if column.dtype.kind in "iu" and (np.abs(numbers.values) > 2**53).any():
        codes, distinct = pd.factorize(column, sort=True)  # long identifiers, which floats would merge
        problem = f"The column {name!r} has whole numbers too long to be exact. {_choice(name)}"
        return Undecided(problem, Factor(codes, tuple(map(str, distinct))), numbers)
    present = numbers.values[~numbers.missing] if labels else np.empty(0)
    if np.isin(present, list(labels)).any() and not np.isin(present, (0, 1)).all():
        shown = listing((f"{level_text(code)} = {label}" for code, label in labels.items()), 4)
        problem = f"The column {name!r} holds numbers with value labels ({shown}). {_choice(name)}"
        return Undecided(problem, as_factor(numbers, name), numbers)
    return numbers


def _choice(name: str) -> str:
    return f"Write factor({Name(name)}) to use it as categories, or as.numeric({Name(name)}) as numbers."


def _from_text(table: pd.DataFrame, name: str, codes: Integers, texts: list[str], explicit: bool) -> Variable:
    factor = text_factor(codes, [text or None for text in texts])
    levels = factor.levels
    if explicit or not levels:
        return factor
    if {level.upper() for level in levels} <= {"TRUE", "FALSE"} or levels == ("F", "T"):
        truth = np.array([level[0] in "Tt" for level in levels])
        return logical(truth[factor.codes], factor.missing)
    if question := table.attrs.get("questions", {}).get(name):
        return Undecided(question, factor, None)
    try:
        days = dates.days_since_1970(levels, sure=len(levels) > _FEW_CODES)
    except dates.UnclearDateError as error:
        where = place(table, int(np.argmax(factor.codes == levels.index(error.cell))))
        problem = (
            f"The column {name!r} holds dates, but {error.cell!r} in {where} {error.reason}. Save them as "
            f"2024-01-31 and write as.numeric({Name(name)}), or write factor({Name(name)}) for categories."
        )
        return Undecided(problem, factor, None)
    if days is not None:
        problem = f"The column {name!r} holds dates. {_choice(name)} Those count the days since 1970."
        return Undecided(problem, factor, Numbers(np.append(days, np.nan)[factor.codes]))

    values = np.array([cells.number(level) for level in levels])
    if not np.isnan(values).any():
        if len(levels) <= _FEW_CODES and all(level.isdigit() for level in levels):
            return factor
        problem = f"The column {name!r} holds numbers stored as text. {_choice(name)}"
        if all(_THOUSANDS.fullmatch(level) for level in levels if "." in level) and "." in "".join(levels):
            problem += " That reads 1.234 as a decimal, so first remove any thousands separators."
        return Undecided(problem, factor, Numbers(np.append(values, np.nan)[factor.codes]))
    return _with_strays(table, name, factor, ~np.isnan(values)) or _without_twins(table, name, factor)


def _with_strays(table: pd.DataFrame, name: str, factor: Factor, readable: Mask) -> Undecided | None:
    """A column that is mostly numbers, with the cell at fault named. None if it is really text."""
    levels = factor.levels
    counts = np.bincount(factor.codes + 1)[1:]
    others = [levels[code] for code in np.flatnonzero(~readable)]
    numeric = readable.copy()
    numeric[~readable] = [cells.looks_numeric(level) for level in others]
    measured = numeric.copy()
    if len(levels) > _FEW_CODES:
        measured[~readable] |= [cells.looks_measured(level) for level in others]
    if 2 * counts[measured].sum() < counts.sum() and measured.sum() <= max(_FEW_CODES, len(levels) / 2):
        return None
    advice = "Correct it, or leave it empty if it is missing."
    strays = ~numeric
    if not strays.any():
        points = readable & ["." in level for level in levels]
        strays = points if 0 < counts[points].sum() < counts[~readable].sum() else ~readable
        advice = "Write the column with one kind of decimal mark, and no thousands separators."
    rows = np.flatnonzero(np.append(strays, False)[factor.codes])
    more = f", and other text in {len(rows) - 1:,} more" if len(rows) > 1 else ""
    problem = (
        f"The column {name!r} holds numbers, but has {levels[factor.codes[rows[0]]]!r} in "
        f"{place(table, rows[0])}{more}. {advice} If the column holds categories, write factor({Name(name)})."
    )
    return Undecided(problem, factor, None, groups=all(re.search(r"\d", level) for level in levels))


def _without_twins(table: pd.DataFrame, name: str, factor: Factor) -> Factor:
    """Refuse levels that differ only by case or spaces."""
    seen: dict[str, int] = {}
    for code in np.unique(factor.codes[~factor.missing]).tolist():
        first = seen.setdefault(_likeness(factor.levels[code]), code)
        if first != code:
            twins = (
                f"{factor.levels[twin]!r} ({place(table, int(np.argmax(factor.codes == twin)))})"
                for twin in (first, code)
            )
            raise InputError(
                f"The column {name!r} has the levels {' and '.join(twins)}, which differ only by case, "
                "spaces or a full stop. Spell them alike, or if they differ, list them under [levels]."
            )
    return factor


def _likeness(level: str) -> str:
    return "".join(unicodedata.normalize("NFKC", level).casefold().split()).removesuffix(".")
