"""The report as lines of text, for a terminal or a failed test."""

import os
import sys
from collections.abc import Sequence
from itertools import batched
from math import ceil

from rich.cells import cell_len

from trivet.report import summaries
from trivet.report.table import Cell, Table
from trivet.system.text import printable
from trivet.verdict.findings import Description, Findings, ModelResult

type Line = list[tuple[str, str]]  # pieces of text with their styles; never parsed as markup

_STYLES = {None: "bold", "agree": "bold green", "disagree": "bold red", "inconclusive": "bold yellow"}
_WIDTH = 110
_ROWS, _FIT_ROWS = 12, 40


def to_text(result: Findings) -> str:
    """The report in plain text. Its first line is the verdict."""
    return plain(_lines(result, _WIDTH))


def show(result: Findings) -> None:
    """Print the report, in colour on a terminal. A long one repeats the verdict where it ends."""
    if not sys.stdout.isatty():
        emit(to_text(result) + "\n")
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    lines = _lines(result, console.width)
    if len(lines) >= console.height:
        lines.insert(-1, lines[0])
    console.print(Text("\n").join(Text.assemble(*line) for line in lines))


def emit(text: str, *, err: bool = False) -> None:
    """Write to standard output or error. A reader that leaves early, as `head` does, doesn't end the run."""
    stream = sys.stderr if err else sys.stdout
    try:
        print(text, end="", file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or it recurs at exit


def plain(lines: Sequence[Line]) -> str:
    return "\n".join("".join(text for text, _ in line).rstrip() for line in lines)


def _line(text: str, style: str = "") -> Line:
    return [(printable(text), style)]


def _lines(result: Findings, width: int) -> list[Line]:
    lines = [_line(result.sentence, _STYLES[result.verdict])]
    common = summaries.common_notes(result)
    lines += [_line(f"Note: {note}") for note in common]
    for model in result.models:
        if len(result.models) > 1:
            lines += [[], _line(f"[{model.name}] {model.sentence}", _STYLES[model.verdict])]
        lines += _facts(model) + [
            _line(f"Note: {note}") for note in summaries.notes(model) if note not in common
        ]
        if not summaries.is_routine(model, result):
            for table in summaries.tables(model, _ROWS if model.verdict else _FIT_ROWS):
                lines += [[], *table_lines(table, width)]
    return [*lines, [], _line(summaries.repeat(result))]


def _facts(model: ModelResult) -> list[Line]:
    lines = [_line(cause, "bold") for cause in summaries.causes(model)]
    if description := model.description:
        lines.append(_line(f"Model: {summaries.outline(description)}"))
        if isinstance(description, Description) and description.baselines:
            lines.append(_line(f"Baselines: {summaries.baselines(description)}"))
    return lines


def table_lines(table: Table, width: int = _WIDTH) -> list[Line]:
    """Aligned columns. To fit the width, details move under their cells, and then columns move down."""
    header, *body = table.cells()
    for stacked in (False, True):
        rows = [[(printable(cell.text), "bold") for cell in header]]
        rows += [line for row in body for line in _row_lines(row, stacked)]
        widths = [2 + max(cell_len(text) for text, _ in column) for column in zip(*rows, strict=True)]
        if sum(widths) <= width:
            break
    marks = " (* marks trouble)" if any(cell.flagged for row in body for cell in row) else ""
    lines = [_line(table.caption + marks)] if table.caption else []
    for columns in _fitting(widths, table.labels, width):
        lines += [[_padded(*row[at], widths[at], at < table.labels) for at in columns] for row in rows]
    return lines


def _row_lines(row: Sequence[Cell], stacked: bool) -> list[Line]:
    line = []
    for cell in row:
        text = printable(cell.text if stacked else f"{cell.text} {cell.detail}".rstrip())
        line.append((f"* {text}", "red") if cell.flagged else (text, ""))
    details = [(printable(cell.detail), "dim") for cell in row]
    return [line, details] if stacked and any(cell.detail for cell in row) else [line]


def _fitting(widths: Sequence[int], labels: int, width: int) -> list[list[int]]:
    """The fewest even groups of columns that fit, each led by the labels; or else one group of all."""
    numbers = range(labels, len(widths))
    for parts in range(1, len(numbers) // 2 + 1):
        groups = [[*range(labels), *part] for part in batched(numbers, ceil(len(numbers) / parts))]
        if all(sum(widths[at] for at in group) <= width for group in groups):
            return groups
    return [list(range(len(widths)))]


def _padded(text: str, style: str, width: int, left: bool) -> tuple[str, str]:
    gap = " " * (width - 2 - cell_len(text))
    return f"  {text}{gap}" if left else f"  {gap}{text}", style
