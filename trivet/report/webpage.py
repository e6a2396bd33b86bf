"""The report of a check as one web page, from the verdict down to the evidence."""

from dataclasses import replace
from math import isfinite

from trivet.report import figures, record, summaries
from trivet.report.page import Block, Callout, Caption, Legend, Section, render_page
from trivet.report.selection import Selection
from trivet.report.table import Cell, Row, Table
from trivet.report.text import counted
from trivet.verdict.findings import Findings, ModelResult

_ROWS, _PLOTS, _TRACES = 24, 12, 3
_FULL_ROWS = 1200  # in the table of every parameter; the JSON has the rest


def to_html(result: Findings) -> str:
    several = len(result.models) > 1
    common = summaries.common_notes(result)
    sections: list[Block] = [_overview(result)] if several else []
    for model in result.models:
        opening: list[Block] = [model.sentence, *map(Callout, summaries.causes(model))] if several else []
        notes = [note for note in record.notes(model) if note not in common]
        folded = summaries.is_routine(model, result)
        sections.append(Section(model.name, [*opening, *_evidence(model, notes)], model.verdict, folded))
    run: list[Block] = [record.facts(result), *record.tables(result), summaries.repeat(result)]
    sections.append(Section("This run", run, record=True))
    details: list[Block] = [*common] if several else [*map(Callout, summaries.causes(result.models[0]))]
    title = f"trivet: {counted(len(result.models), 'model') if several else result.models[0].name}"
    return render_page(title, result.sentence, sections, verdict=result.verdict, details=details)


def _overview(result: Findings) -> Table:
    rows: list[Row] = [
        [
            Cell(model.name, model.description.title if model.description else ""),
            Cell(model.verdict or "", ", ".join(model.suspects), flagged=model.verdict != "agree"),
            f"{model.resolution:.2g}" if model.resolution and isfinite(model.resolution) else "",
        ]
        for model in result.models
    ]
    return Table(["model", "verdict", "resolution"], rows, labels=2)


def _evidence(model: ModelResult, notes: list[str]) -> list[Block]:
    view = Selection(model)
    legend = Legend(figures.colours(view))
    blocks: list[Block] = _findings(view) if view.findings else []
    facts = (summaries.resolved(model.description) if model.description else {}) | record.coverage(model)
    blocks += [facts, *notes] if facts else notes
    if view.listed(_ROWS):
        blocks.append(Section("Estimates", [figures.intervals(view, _ROWS), legend]))
    if view.families:
        table = summaries.families(view, _PLOTS)
        plots = [figures.effects(view, str(row[0])) for row in table.rows]
        reading = (
            f"Lines are each party's means, and the grey area is the 95% intervals of {view.reference}. "
            "A red dot marks a member that differs."
        )
        blocks.append(Section(table.caption, [replace(table, caption=""), Caption(reading), plots, legend]))
    if model.differences:
        band = "it is Monte Carlo error; outside, it is real"
        band = "it may be within the margin; outside, it isn't" if model.margin else band
        reading = (
            f"A dot is a party's difference from another. In the grey band {band}. "
            "Dots stop at three bands, and of hundreds only the largest are drawn."
        )
        blocks.append(Section("Differences", [Caption(reading), *figures.differences(view, _ROWS), legend]))
    shown = view.listed(_PLOTS) or view.names[:_TRACES]
    blocks.append(Section("Densities", [[figures.density(view, name) for name in shown], legend]))
    blocks.append(Section("Sampling", _sampling(view)))
    if traces := figures.traces(view, _TRACES):
        reading = "Up to two chains of each party, thinned, by iteration. The shaded burn-in was dropped."
        blocks.append(Section("Traces", [Caption(reading), traces]))
    return [*blocks, Section("Every parameter, with Monte Carlo errors", [_in_full(view)], folded=True)]


def _findings(view: Selection) -> list[Block]:
    table = summaries.findings(view, _ROWS // 2)
    allows = "the margin and Monte Carlo error allow" if view.model.margin else "Monte Carlo error allows"
    reading = (
        "A difference is the party's value less the other's, and SD is the parameter's posterior SD. "
        f'"× band" is how many times larger it is than {allows}. Below, what differs is in red.'
    )
    if any(str(row[4]).endswith("of the draws") for row in table.rows):
        reading += ' "Of the draws" compares the shares of each party\'s draws that lie beyond one value.'
    return [table, Caption(reading)]


def _sampling(view: Selection) -> list[Block]:
    rows: list[Row] = [
        [
            *summaries.health(name, party),
            "" if party.exact else f"{party.chains:,}",
            *(f"{seconds:.3f}" if seconds > 0 else "" for seconds in (party.seconds, party.setup_seconds)),
        ]
        for name, party in view.parties.items()
    ]
    blocks: list[Block] = [
        Table(["party", "draws", "min ESS", "max R-hat", "chains", "seconds", "set-up"], rows)
    ]
    fastest = max(filter(isfinite, map(summaries.speed, view.parties.values())), default=1.0)
    if (efficiency := figures.efficiency(view, fastest)).rows:
        blocks.append(efficiency)
    updates: list[Row] = [
        [name, update, f"{rate:.3f}", f"{1 - rate:.3f}"]
        for name, party in view.parties.items()
        for update, rate in party.acceptance.items()
    ]
    if updates:
        reading = (
            "The grey band is the usual {} to {} for a random walk. A proposal fitted to its conditional "
            "does best near 1. ESS/s is the slowest parameter's effective draws a second, warm-up included."
        ).format(*summaries.RANDOM_WALK)
        table = Table(["party", "update", "accepted", "rejected"], updates, labels=2)
        blocks += [Caption(reading), Section("Acceptance by update", [table], folded=True)]
    return blocks


def _in_full(view: Selection) -> Table:
    most = _FULL_ROWS // len(view.parties)
    names = list(dict.fromkeys([*view.listed(most), *view.names]))[:most]
    rows: list[Row] = [
        [
            name,
            Cell(party, flagged=(party, name) in view.flagged),
            *summaries.in_full(view, party, name),
        ]
        for name in names
        for party in view.having(name)
    ]
    caption = (
        f"{len(names):,} of {len(view.names):,}; the JSON has them all" if len(view.names) > most else ""
    )
    return Table(["parameter", "party", *summaries.IN_FULL], rows, caption, labels=2)
