"""Reports of a check's findings: text, JSON, Markdown, JUnit XML and one self-contained web page."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trivet.verdict.findings import Findings

FILES = ("report.html", "report.md", "result.json", "junit.xml")


def write_reports(result: "Findings", folder: Path) -> list[Path]:
    """Write `FILES` into `folder`. If one can't be written, those of an earlier run all stay as they were."""
    from contextlib import ExitStack, suppress
    from hashlib import sha256

    from trivet.errors import TrivetError
    from trivet.report.junit import to_junit
    from trivet.report.markdown import to_markdown
    from trivet.report.webpage import to_html
    from trivet.system.files import cache_folder, lock, replacing
    from trivet.system.outputs import claim, to_json

    paths = [folder / name for name in FILES]
    texts = (to_html(result), to_markdown(result), to_json(result.to_dict()), to_junit(result))
    with ExitStack() as staged:
        # Runs that share a folder take turns, so that its four files always come from the same run.
        with suppress(OSError, TrivetError):  # with no writable cache, each file is still replaced whole
            staged.enter_context(
                lock(cache_folder("locks") / sha256(bytes(folder.resolve())).hexdigest()[:16])
            )
        for path, text in zip(paths, texts, strict=True):
            claim(path)
            staged.enter_context(replacing(path)).write_text(
                text, encoding="utf-8", errors="backslashreplace"
            )
    return paths
