"""The report as lines of text, for a terminal or a failed test, and progress on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len

from trivet.report import summaries
from trivet.report.table import Table
from trivet.report.text import printable
from trivet.result import ModelResult, Result

type Line = list[tuple[str, str]]  # pieces of text with their styles; never parsed as markup

_STYLES = {None: "bold", "agree": "bold green", "disagree": "bold red", "inconclusive": "bold yellow"}
_WIDTH = 100
_ROWS, _FIT_ROWS = 12, 40


def to_text(result: Result) -> str:
    """The report in plain text. Its first line is the verdict."""
    return plain(_lines(result, _WIDTH))


def show(result: Result) -> None:
    """Print the report, in colour on a terminal. A long one repeats the verdict where it ends."""
    if not sys.stdout.isatty():
        print(to_text(result))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    lines = _lines(result, console.width)
    if len(lines) >= console.height:
        lines.insert(-1, lines[0])
    console.print(Text("\n").join(Text.assemble(*line) for line in lines))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Give `update(text)`, which shows the current step beside a spinner if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("", total=None)
        yield lambda text: display.update(task, description=printable(text))


def plain(lines: Sequence[Line]) -> str:
    return "\n".join("".join(text for text, _ in line).rstrip() for line in lines)


def _line(text: str, style: str = "") -> Line:
    return [(printable(text), style)]


def _lines(result: Result, width: int) -> list[Line]:
    lines = [_line(result.sentence, _STYLES[result.verdict])]
    for model in result.models:
        if len(result.models) > 1:
            lines += [[], _line(f"[{model.name}] {model.sentence}", _STYLES[model.verdict])]
        lines += _model_lines(model, width)
    return [*lines, [], _line(summaries.repeat(result))]


def _model_lines(model: ModelResult, width: int) -> list[Line]:
    lines = [_line(cause, "bold") for cause in summaries.causes(model)]
    if description := model.description:
        lines.append(_line(f"Model: {summaries.outline(description)}"))
        if description.baselines:
            lines.append(_line(f"Baselines: {summaries.baselines(description)}"))
    lines += [_line(f"Note: {note}") for note in summaries.notes(model)]
    for table in summaries.tables(model, _ROWS if model.verdict else _FIT_ROWS):
        lines += [[], *table_lines(table, width)]
    return lines


def table_lines(table: Table, width: int = _WIDTH) -> list[Line]:
    """Aligned columns. Details move under their cells if they would make the table too wide."""
    cells = table.cells()
    rows: list[Line] = []
    for stacked in (False, True):
        rows = [[(printable(cell.text), "bold") for cell in cells[0]]]
        for row in cells[1:]:
            texts = [f"{c.text} {'' if stacked else c.detail}".rstrip() for c in row]
            marked = [(f"* {t}", "red") if c.flagged else (t, "") for t, c in zip(texts, row, strict=True)]
            rows.append([(printable(text), style) for text, style in marked])
            if stacked and any(cell.detail for cell in row):
                rows.append([(printable(cell.detail), "dim") for cell in row])
        widths = [max(cell_len(text) for text, _ in column) for column in zip(*rows, strict=True)]
        if sum(widths) + 2 * len(widths) <= width:
            break
    marks = " (* is off)" if any(cell.flagged for row in cells for cell in row) else ""
    lines = [_line(table.caption + marks)] if table.caption else []
    for pieces in rows:
        line: Line = []
        for column, (text, style) in enumerate(pieces):
            gap = " " * (widths[column] - cell_len(text))
            line.append((f"  {text}{gap}" if column < table.labels else f"  {gap}{text}", style))
        lines.append(line)
    return lines
