"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from trivet.errors import InputError, suggestion
from trivet.system import limits
from trivet.tables.grid import HEADER_ROWS, Grid, column_name
from trivet.tables.numbers import Notation
from trivet.tables.request import Request


def read_workbook(path: Path, request: Request) -> pd.DataFrame:
    """Read a sheet by its name or its position from 1, or else the first with the wanted columns."""
    sheet = request.sheet
    _require_modest(path)
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    if sheet is None:
        choices = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    elif str(sheet) in names:
        choices = [str(sheet)]
    elif str(sheet) in [str(position + 1) for position in range(len(names))]:
        choices = [names[int(sheet) - 1]]
    else:
        raise InputError(f"{path.name} has no sheet {sheet!r}.{suggestion(str(sheet), names)}")
    found = None
    for name in choices:
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        top = {column_name(cell) for row in rows[:HEADER_ROWS] for cell in row}
        if rows and request.count_in(top)[0] == len(request.wanted):
            found = name, rows
            break
        if rows and not found:
            found = name, rows
    if not found:
        raise InputError(f"{path.name} is empty." if sheet is None else f"The sheet {sheet!r} is empty.")
    name, rows = found
    texts = ((number, [_text(cell) for cell in row]) for number, row in enumerate(rows, start=1))
    native = {at for row in rows for at, cell in enumerate(row) if isinstance(cell, float) and cell % 1}
    table = Grid(texts, path.name, "sheet row").table(request, Notation(None, request.decimal, native))
    if sheet is None and len(names) > 1:
        others = ", ".join(repr(other) for other in names if other != name)
        table.attrs["reading_notes"].append(f"Read the sheet {name!r}; --sheet can choose {others}.")
    return table


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _require_modest(path: Path) -> None:
    """A small workbook can unpack to a huge one, and a sheet is held as a full rectangle."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.require(f"bytes in {path.name} once unpacked", unpacked, limits.MAX_FILE_BYTES)
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"', part.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(corner[1])))
                limits.require(
                    f"cells in a sheet of {path.name}", columns * int(corner[2]), limits.MAX_SHEET_CELLS
                )
