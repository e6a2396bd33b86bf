"""The report as GitHub-flavoured Markdown, short enough for a CI job's summary."""

import html
import re

from trivet.report import record, summaries
from trivet.report.table import Cell, Table
from trivet.system.outputs import SIGNATURE
from trivet.system.text import printable
from trivet.verdict.findings import Findings, ModelResult

# Markup, and what GitHub turns into links, mentions, maths or emoji. Underscores inside a word are inert.
_ACTIVE = re.compile(r"[\\`*\[\]|~$#@]|(?<!\w)_+|_+(?!\w)|:(?=//|[\w+-]+:)|(?<=www)\.")
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])(?=[-+= ]|$)")
_ROWS = 40


def escape(text: str) -> str:
    """Markdown that renders as exactly this text, on one line."""
    inert = _ACTIVE.sub(lambda found: "".join(f"\\{mark}" for mark in found[0]), printable(text).strip())
    return html.escape(_LIST_MARK.sub(r"\1\\\2", inert), quote=False)


def to_markdown(result: Findings) -> str:
    blocks = [
        f"<!-- {SIGNATURE} -->",
        f"# trivet: {result.verdict or 'fit'}",
        f"**{escape(result.sentence)}**",
    ]
    for model in result.models:
        blocks.append(f"## {escape(model.name)}")
        if len(result.models) > 1:
            blocks.append(escape(model.sentence))
        blocks += _facts(model)
        if not summaries.is_routine(model, result):
            blocks += map(table_markdown, summaries.tables(model, _ROWS))
    run = "\n".join(f"- {escape(f'{label}: {text}')}" for label, text in record.facts(result).items())
    blocks += [
        "## This run",
        run,
        *map(table_markdown, record.tables(result)),
        escape(summaries.repeat(result)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _facts(model: ModelResult) -> list[str]:
    blocks = [f"> {escape(cause)}" for cause in summaries.causes(model)]
    facts = (summaries.resolved(model.description) if model.description else {}) | record.coverage(model)
    listed = [f"{label}: {text}" for label, text in facts.items()] + record.notes(model)
    return [*blocks, "\n".join(f"- {escape(item)}" for item in listed)]


def table_markdown(table: Table) -> str:
    header, *rows = ([_cell(cell) for cell in row] for row in table.cells())
    rule = [":--" if column < table.labels else "--:" for column in range(len(header))]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return f"{escape(table.caption)}\n\n{lines}" if table.caption else lines


def _cell(cell: Cell) -> str:
    text = escape(f"{cell.text} {cell.detail}")
    return f"**{text}**" if cell.flagged else text
