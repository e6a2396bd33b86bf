"""What a test on simulated data found: as an object, JSON, text and a page of ECDF plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trivet.calibration.assessment import Assessment
from trivet.calibration.scores import ECDF, LEVELS
from trivet.report import terminal
from trivet.report.page import Block, Section, render_page
from trivet.report.plots import RED, Plot
from trivet.report.table import Cell, Row, Table
from trivet.report.text import rounded
from trivet.system import outputs
from trivet.system.text import printable
from trivet.verdict.findings import Description, ProgramDescription, Verdict, document

FILES = ("sbc.html", "sbc.json")
_TEXT_ROWS, _PLOTS = 15, 60
_READING = (
    "Each curve is the share of true values that rank below a level, less that share for a correct "
    "sampler's own draws. It should stay inside the grey band. A hump means that the draws are too high "
    "and a dip too low; up then down means too narrow, and down then up too wide."
)


@dataclass(frozen=True, repr=False)
class Calibration:
    """The outcome of `trivet.sbc` or `trivet.geweke`."""

    verdict: Verdict
    sentence: str
    resolution: float  # infinite if the sampler never moved
    replications: int  # failed ones included
    failures: Mapping[str, int]  # how many replications failed, by reason
    findings: Mapping[str, str]  # what is wrong with each quantity that is off, worst first
    quantities: tuple[str, ...]
    assessment: Assessment
    method: str
    model: str
    description: Description | ProgramDescription
    sampler: str
    seed: int
    alpha: float
    notes: tuple[str, ...]

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    def to_dict(self) -> dict[str, Any]:
        """The JSON document."""
        shown = (
            "verdict sentence resolution replications failed failures method model sampler seed alpha notes"
        )
        found = self.assessment
        quantities = {
            name: {
                "finding": self.findings.get(name),
                "excess": float(found.excess[row].max()),
                "resolution": float(found.resolution[row]),
                "ecdf_difference": found.mean[row, ECDF].tolist(),
                "ecdf_band": found.band[row, ECDF].tolist(),
            }
            for row, name in enumerate(self.quantities)
        }
        return document(
            **{key: getattr(self, key) for key in shown.split()},
            priors=self.description.priors if isinstance(self.description, Description) else {},
            levels=LEVELS.tolist(),
            quantities=quantities,
        )

    def write(self, folder: str | Path) -> list[Path]:
        """Write the page of ECDF plots and the JSON document into `folder`."""
        paths = [Path(folder, name) for name in FILES]
        for path, text in zip(paths, (_to_html(self), outputs.to_json(self.to_dict())), strict=True):
            outputs.write_text(path, text)
        return paths

    def __str__(self) -> str:
        return _to_text(self)

    def __repr__(self) -> str:
        return f"<Calibration: {self.sentence}>"


def _to_text(result: Calibration) -> str:
    lines = [result.sentence, *(f"Note: {note}" for note in result.notes)]
    tables = [terminal.plain(terminal.table_lines(table)) for table in _tables(result, _TEXT_ROWS)]
    return "\n\n".join(["\n".join(map(printable, lines)), *tables, f"Repeat with --seed {result.seed}."])


def _to_html(result: Calibration) -> str:
    plots = [_plot(result, row) for row in _worst_rows(result, _PLOTS)]
    about = result.description
    if isinstance(about, Description):
        facts = {"Formula": about.formula, "Family": about.family, "Rows": f"{about.rows:,}"}
        parameters = Table(["parameter", "prior"], list(about.priors.items()), "Priors", labels=2)
    else:
        facts = {"Target": about.title}
        parameters = Table(["variable", "support"], list(about.supports.items()), "Variables", labels=2)
    facts |= {
        "Sampler": result.sampler,
        "Replications": f"{result.replications:,}, of which {result.failed:,} failed",
        "False-alarm rate": f"{result.alpha:g}",
        "Seed": str(result.seed),
    }
    sections: list[Block] = [
        Section("Rank ECDFs", [_READING, plots]),
        Section("Quantities", _tables(result, len(result.quantities))),
        Section("Run", [facts, parameters]),
    ]
    title = f"{result.method} for {result.model}"
    return render_page(title, result.sentence, sections, verdict=result.verdict, details=result.notes)


def _worst_rows(result: Calibration, most: int) -> list[int]:
    """Up to `most` quantities, in the model's order."""
    return sorted(np.argsort(-result.assessment.excess.max(axis=1), kind="stable")[:most].tolist())


def _tables(result: Calibration, most: int) -> list[Table]:
    found = result.assessment
    rows: list[Row] = []
    for row in _worst_rows(result, most):
        name, resolution = result.quantities[row], found.resolution[row]
        finding = Cell(result.findings.get(name, "none"), flagged=name in result.findings)
        rows.append([Cell(name), finding, f"{found.excess[row].max():.2f}", rounded(resolution or np.nan)])
    caption = "" if len(rows) == len(result.quantities) else f"The {most} worst of {len(result.quantities)}"
    tables = [Table(["quantity", "fault", "statistic / limit", "resolution"], rows, caption, labels=2)]
    if result.failures:
        failures = [[reason, f"{count:,}"] for reason, count in result.failures.items()]
        tables.append(Table(["reason", "replications"], failures[:most], "Failures"))
    return tables


def _plot(result: Calibration, row: int) -> Plot:
    name, levels = result.quantities[row], np.r_[0, LEVELS, 1]
    curve, band = (np.pad(each[row, ECDF], 1) for each in (result.assessment.mean, result.assessment.band))
    plot = Plot(name, x_label="rank, as a share of the draws", y_label="ECDF difference", x_range=(0, 1))
    return plot.band(levels, -band, band).rule(y=0).line(levels, curve, RED if name in result.findings else 0)
