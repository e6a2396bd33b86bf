"""A calibration as text, and as a page of ECDF plots."""

import numpy as np

from trivet.calibration.result import Calibration
from trivet.calibration.scores import ECDF, LEVELS
from trivet.report import terminal
from trivet.report.page import Block, Section, render_page
from trivet.report.plots import RED, Plot
from trivet.report.table import Cell, Row, Table
from trivet.report.text import printable, rounded

_TEXT_ROWS, _PLOTS = 15, 60
_READING = (
    "Each curve is the share of true values that rank below a level, less that share for a correct "
    "sampler's own draws. It should stay inside the grey band. A hump means that the draws are too high "
    "and a dip too low; up then down means too narrow, and down then up too wide."
)


def to_text(result: Calibration) -> str:
    lines = [result.sentence, *(f"Note: {note}" for note in result.notes)]
    tables = [terminal.plain(terminal.table_lines(table)) for table in _tables(result, _TEXT_ROWS)]
    return "\n\n".join(["\n".join(map(printable, lines)), *tables, f"Repeat with --seed {result.seed}."])


def to_html(result: Calibration) -> str:
    plots = [_plot(result, row) for row in _worst_rows(result, _PLOTS)]
    facts = {
        "Formula": result.description.formula,
        "Family": result.description.family,
        "Rows": f"{result.description.rows:,}",
        "Sampler": result.sampler,
        "Replications": f"{result.replications:,}, of which {result.failed:,} failed",
        "False-alarm rate": f"{result.alpha:g}",
        "Seed": str(result.seed),
    }
    priors = Table(["parameter", "prior"], list(result.description.priors.items()), "Priors", labels=2)
    sections: list[Block] = [
        Section("Rank ECDFs", [_READING, plots]),
        Section("Quantities", _tables(result, len(result.quantities))),
        Section("Run", [facts, priors]),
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
