"""How the commands that give a `Result` end: its reports, its text or JSON, and the exit status."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trivet.report.result import Result


def reserve(out: Path | None, names: Sequence[str] | None = None) -> None:
    """Refuse an --out that can't take these files, by default the reports, before any long work."""
    from trivet.report import FILES
    from trivet.system.outputs import claim

    for name in (names or FILES) if out else ():
        claim(Path(out or "") / name)


def finish(result: "Result", out: Path | None, as_json: bool, **extras: object) -> int:
    """Print the result before writing any report, so that a full disk doesn't lose it."""
    from trivet.report import terminal
    from trivet.system.outputs import to_json
    from trivet.verdict.findings import EXIT_STATUS, document

    if as_json:
        terminal.emit(to_json(result.to_dict() | document(**extras)))
    else:
        terminal.show(result)
    if out:
        terminal.emit(f"Report: {result.write(out)[0]}\n", err=True)
    return EXIT_STATUS[result.verdict]
