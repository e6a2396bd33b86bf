"""The plots of a check's web page."""

from collections import defaultdict
from itertools import chain

import numpy as np

from trivet.engine import Array
from trivet.report import summaries
from trivet.report.plots import GREY, RED, Axis, Plot, Strip
from trivet.report.selection import Selection, excess, family_of
from trivet.report.table import Cell, Row, Table
from trivet.report.text import rounded
from trivet.verdict.findings import JOINT, Difference, PartyResult

_REACH = 3.0  # differences are drawn out to this many bands
# The column in which each test on ranks is drawn.
_STANDS_FOR = {
    "median": "mean",
    "shape": "mean",
    "spread": "sd",
    "point mass": "sd",
    "lower tail": "q2.5",
    "upper tail": "q97.5",
}
_BINS = 60
_FEWEST_LEVELS = 20  # a baseline keeps too few quantiles to draw a density from
_EFFECTS = 120  # of one vector, evenly spaced in rank
_TRACE_CHAINS, _TRACE_STEPS = 2, 240


def colours(view: Selection) -> dict[str, int]:
    """A colour for each party. A lone suspect is red, and the exact posterior is grey."""
    return {
        name: RED if view.model.suspects == (name,) else GREY if party.exact else number
        for number, (name, party) in enumerate(view.parties.items())
    }


def _lanes(view: Selection) -> Strip:
    """A strip with one line of height for each party, the first on top."""
    return Strip(y_range=(0.5 - len(view.parties), 0.5), height=max(6 * len(view.parties), 18))


def intervals(view: Selection, most: int) -> Table:
    """The table of estimates, with each row's intervals drawn on a scale of their own."""
    table = summaries.estimates(view, most)
    rows: list[Row] = []
    for name, row in zip(view.listed(most), table.rows, strict=True):
        strip, found = _lanes(view), view.having(name)
        strip.title = f"95% intervals of {name}"
        for lane, (party, colour) in enumerate(colours(view).items()):
            if summary := found.get(party):
                strip.line([summary["q2.5"], summary["q97.5"]], -lane, colour).points(
                    summary["mean"], -lane, colour
                )
        rows.append([name, strip, *row[1:]])
    return Table([table.header[0], "", *table.header[1:]], rows, table.caption)


def differences(view: Selection, most: int) -> list[Table]:
    """Each difference against its band. Vectors, pairs and whatever isn't listed share a row each."""
    listed, known = set(view.listed(most)), set(view.names)
    by_row: dict[str, dict[str, list[Difference]]] = {name: defaultdict(list) for name in view.listed(most)}
    pairs = []
    for found in view.model.differences:
        name = found.quantity
        if found.statistic in JOINT:
            pairs.append(found)
            continue
        if name in known and name not in listed:
            name = family_of(name) if family_of(name) in view.families else "other parameters"
        by_row.setdefault(name, defaultdict(list))[_STANDS_FOR.get(found.statistic, found.statistic)].append(
            found
        )
    statistics = ("mean", "sd", "q2.5", "q97.5")
    rows: list[Row] = [
        [_label(name, [*chain(*found.values())]), *(_against_band(view, found[s]) for s in statistics)]
        for name, found in by_row.items()
        if found
    ]
    tables = [Table(["quantity", *(summaries.STATISTICS[s] for s in statistics)], rows)] if rows else []
    if pairs:
        row: Row = [_label("pairs of parameters", pairs), _against_band(view, pairs)]
        tables.append(Table(["", "dependence"], [row]))
    return tables


def _label(name: str, found: list[Difference]) -> Cell:
    return Cell(name, flagged=any(difference.significant for difference in found))


def _against_band(view: Selection, found: list[Difference]) -> Strip:
    strip = (
        _lanes(view).shade(-1, 1).line([-_REACH, _REACH], (1 - len(view.parties)) / 2, GREY, style="faint")
    )
    strip.title = f"at most {max((abs(excess(f)) for f in found), default=0):.2g} times the Monte Carlo band"
    for lane, (party, colour) in enumerate(colours(view).items()):
        if sizes := [_upwards(f) * (1 if f.party == party else -1) for f in found if view.blamed(f) == party]:
            strip.points(np.clip(np.round(sizes, 1), -_REACH, _REACH), -lane, colour)
    return strip


def _upwards(found: Difference) -> float:
    """A difference in bands, positive if the statistic is higher. More draws under a cut mean a lower one."""
    return -excess(found) if found.statistic in ("q2.5", "median", "lower tail", "shape") else excess(found)


def density(view: Selection, name: str) -> Plot:
    """Every party's marginal density, as the slope of its distribution function."""
    shapes = {}
    for label, party in view.parties.items():
        inside = (party.levels > 0) & (party.levels < 1)
        if name in party.parameters and inside.sum() >= _FEWEST_LEVELS:
            shapes[label] = party.quantiles[list(party.parameters).index(name), inside], party.levels[inside]
    axis = Axis.covering([_body(*shape) for shape in shapes.values()])
    edges = np.linspace(axis.low, axis.high, _BINS + 1)
    plot = Plot(name, height=110, y_ticks=False)
    # Silverman's rule for the noisiest party smooths them all, so that equal posteriors look equal.
    fewest = min((view.parties[label].parameters[name]["ess_bulk"] for label in shapes), default=1)
    kernel = np.exp(-0.5 * (np.arange(-7, 8) * min(50_000, max(500, fewest)) ** 0.2 / (_BINS / 7)) ** 2)
    middles = (edges[1:] + edges[:-1]) / 2
    for label, (quantiles, levels) in shapes.items():
        # Interpolating log odds keeps the tails, where the quantiles are sparse, from becoming steps.
        log_odds = np.interp(edges, quantiles, np.log(levels / (1 - levels)))
        mass = np.convolve(np.diff(1 / (1 + np.exp(-log_odds))), kernel, "same")
        if view.parties[label].exact:
            plot.band(middles, 0, mass)
        else:
            plot.line(middles, mass, colours(view)[label])
    return plot


def _body(quantiles: Array, levels: Array) -> Array:
    """Where most of a distribution lies: a heavy tail is cut short, or the rest would be a spike."""
    low, first, third, high = np.interp([0.001, 0.25, 0.75, 0.999], levels, quantiles).tolist()
    reach = 5 * (third - first) or np.inf
    return np.array([max(low, first - reach), min(high, third + reach)])


def effects(view: Selection, family: str) -> Plot:
    """A vector's members in rank order: one party's intervals, every party's means, and any that are off."""
    names = sorted(view.families[family], key=lambda name: view.summary(name)["median"])
    ranks = np.unique(np.linspace(0, len(names) - 1, _EFFECTS).round().astype(int))
    low, high = ([view.summary(names[rank])[end] for rank in ranks] for end in ("q2.5", "q97.5"))
    plot = Plot(family, height=150, x_label=f"{len(names):,} members, in rank order").band(
        ranks + 1, low, high
    )
    for label, colour in colours(view).items():
        found = view.parties[label].parameters
        means = np.array([found[name]["mean"] if name in found else np.nan for name in names])
        plot.line(ranks + 1, means[ranks], colour)
        if off := [rank for rank, name in enumerate(names) if (label, name) in view.flagged]:
            plot.points(np.add(off, 1), means[off], RED)
    return plot


def traces(view: Selection, most: int) -> list[Plot]:
    """The parameters that are off, or else slowest to mix. In a crowd, only a suspect gets more than one."""
    plots = []
    for label, party in view.parties.items():
        if party.exact or not (kept := party.traces):
            continue
        every = slice(None, None, -(-len(kept.iterations) // _TRACE_STEPS) or 1)
        each = most if label in view.model.suspects or len(view.parties) <= 2 else 1
        for name in _worth_tracing(view, label, party)[:each]:
            plot = Plot(name, height=90, y_label=label)
            if kept.burn:
                plot.shade(0, kept.burn)
            chains = kept.values[:_TRACE_CHAINS, every, kept.parameters.index(name)]
            for colour, trace in reversed(list(zip((colours(view)[label], GREY), chains, strict=False))):
                plot.line(kept.iterations[every], trace, colour, style="thin")
            plots.append(plot)
    return plots


def _worth_tracing(view: Selection, label: str, party: PartyResult) -> list[str]:
    names = party.traces.parameters if party.traces else ()
    return sorted(
        names, key=lambda name: ((label, name) not in view.flagged, party.parameters[name]["ess_bulk"])
    )


def efficiency(view: Selection, fastest: float) -> Table:
    """Each Metropolis update's acceptance against a random walk's best, beside its party's speed."""
    rows: list[Row] = []
    for label, party in view.parties.items():
        colour, speed = colours(view)[label], summaries.speed(party)
        if np.isnan(speed) and not party.acceptance:
            continue
        rates = (
            Strip("acceptance", (0, 1), (-1, 1))
            .shade(*summaries.RANDOM_WALK)
            .line([0, 1], 0, GREY, style="faint")
        )
        rates.points(list(party.acceptance.values()), 0, colour)
        bar = Strip("effective draws a second", (0, fastest), (-1, 1)).bar(speed, colour)
        rows.append([
            Cell(label, colour=colour),
            Cell(summaries.acceptance(party)),
            rates if party.acceptance else Strip("no Metropolis update"),
            rounded(speed),
            bar,
        ])  # fmt: skip
    return Table(["party", "acceptance", "0 to 1", "ESS/s", ""], rows)
