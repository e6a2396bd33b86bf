"""What users get back."""

from pathlib import Path

from trivet.report import write_reports
from trivet.verdict.findings import Findings


class Result(Findings):
    """The outcome of one call, over all its models. It prints as the command's text."""

    def write(self, folder: str | Path) -> list[Path]:
        """Write the reports into `folder`, as --out does."""
        return write_reports(self, Path(folder))

    def __str__(self) -> str:
        from trivet.report.terminal import to_text

        return to_text(self)
