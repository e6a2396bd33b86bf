"""The tables and sentences that the terminal, Markdown and HTML reports share."""

from dataclasses import replace
from math import isfinite, isnan

from trivet.errors import listing
from trivet.report.selection import Selection, excess, extreme
from trivet.report.table import Cell, Row, Table
from trivet.report.text import MISSING, counted, estimate, rounded
from trivet.verdict.findings import STATISTICS as STATISTICS_IN_FULL
from trivet.verdict.findings import Description, Findings, ModelResult, PartyResult, ProgramDescription

STATISTICS = STATISTICS_IN_FULL | {"q2.5": "2.5%", "q97.5": "97.5%"}
NOT_COMPARED = "not compared"
IN_FULL = ("mean", "SD", "2.5%", "97.5%", "MCSE", "bulk ESS", "tail ESS", "R-hat")
RANDOM_WALK = (0.23, 0.44)  # the best acceptance rates of a random walk, in many dimensions and in one
_FEW_MODELS = 3
_FEW_PARTIES = 4  # as many as a line of text has room for, with their intervals


def outline(description: Description | ProgramDescription) -> str:
    if isinstance(description, ProgramDescription):
        return description.title
    dropped = f", {description.dropped:,} dropped for missing values" if description.dropped else ""
    return f"{description.formula} ({description.family}, {counted(description.rows, 'row')}{dropped})"


def resolved(description: Description | ProgramDescription) -> dict[str, str]:
    """The model as it was understood. Parameters that share a prior are listed together."""
    if isinstance(description, ProgramDescription):
        supports = "; ".join(f"{name}: {support}" for name, support in description.supports.items())
        return {"Model": outline(description), "Parameters": supports}
    sharing: dict[str, list[str]] = {}
    for name, prior in description.priors.items():
        sharing.setdefault(prior, []).append(name)
    facts = {
        "Model": outline(description),
        "Baselines": baselines(description),
        "Priors": "; ".join(f"{prior} on {', '.join(names)}" for prior, names in sharing.items()),
    }
    return {label: text for label, text in facts.items() if text}


def baselines(description: Description) -> str:
    return ", ".join(f"{factor} = {level}" for factor, level in description.baselines.items())


def notes(model: ModelResult) -> list[str]:
    return list(dict.fromkeys((*model.notes, *(model.description.notes if model.description else ()))))


def common_notes(result: Findings) -> list[str]:
    """What holds for each of several models, such as where the data came from. It is said once."""
    first, *others = map(notes, result.models)
    return [note for note in first if others and all(note in theirs for theirs in others)]


def is_routine(model: ModelResult, result: Findings) -> bool:
    """In a long suite, a model that agrees needs no more than its sentence."""
    return model.verdict == "agree" and len(result.models) > _FEW_MODELS


def causes(model: ModelResult) -> list[str]:
    """Where the fault lies, and what it is."""
    label = "Culprits, likeliest first" if model.culprits[1:] else "Culprit"
    return [f"{label}: {listing(model.culprits, 8)}."] * bool(model.culprits) + [
        f"{'Fits as well' if place else 'Likely cause'} ({cause.id}): {cause.text}"
        for place, cause in enumerate(model.causes)
    ]


def repeat(result: Findings) -> str:
    return f"Seed {result.seed}: repeat this run with --seed {result.seed}, or seed={result.seed} in Python."


def _left_out(count: int, noun: str) -> str:
    return f"; {counted(count, f'more {noun}')} in the JSON" if count > 0 else ""


def _times(ratio: float) -> str:
    return f"{abs(ratio):.1f}" if abs(ratio) < 1000 else "over 1,000"


def findings(view: Selection, most: int) -> Table:
    """Who is off, where, and by how much."""
    rows = [
        [f.party, f.other, f.quantity, STATISTICS[f.statistic], f.text, _times(excess(f))]
        for f in view.telling(most)
    ]
    band = "the margin and its Monte Carlo band" if view.model.margin else "the Monte Carlo band"
    caption = f"Differences beyond {band}{_left_out(len(view.findings) - most, 'difference')}"
    return Table(
        ["party", "against", "quantity", "statistic", "difference", "× band"], rows, caption, labels=5
    )


def estimates(view: Selection, most: int, narrow: bool = False) -> Table:
    """Means and intervals, side by side. One party alone gets its full summary."""
    names = view.listed(most)
    left_out = _left_out(len(set(view.scalars) - set(names)), "parameter")
    if len(view.parties) == 1:
        rows = [[name, *in_full(view, view.reference, name)] for name in names]
        return Table(["parameter", *IN_FULL], rows, f"Posterior{left_out}")
    caption = f"Posterior means and 95% intervals{left_out}"
    if narrow:
        stacked: list[Row] = [
            [
                name if key == "mean" else "",
                STATISTICS[key],
                *(_figure(view, p, name, key) for p in view.parties),
            ]
            for name in names
            for key in ("mean", "q2.5", "q97.5")
        ]
        return Table(["parameter", "", *view.parties], stacked, caption, labels=2)
    sides: list[Row] = [[name, *(_interval(view, party, name) for party in view.parties)] for name in names]
    return Table(["parameter", *view.parties], sides, caption)


def in_full(view: Selection, party: str, name: str) -> list[str]:
    """One party's figures for one parameter, under the headings `IN_FULL`."""
    summary, spread = view.parties[party].parameters[name], view.spread(name)
    posterior = [estimate(summary[statistic], spread) for statistic in ("mean", "sd", "q2.5", "q97.5")]
    if view.parties[party].exact:
        return [*posterior, "0", "", "", ""]
    return [
        *posterior,
        MISSING if isnan(summary["mcse_mean"]) else f"{summary['mcse_mean']:.2g}",
        *(rounded(summary[statistic]) for statistic in ("ess_bulk", "ess_tail")),
        _rhat(summary["rhat"]),
    ]


def _rhat(value: float) -> str:
    return MISSING if isnan(value) else f"{value:.3f}" if value < 10 else f"{value:.2g}"


def _figure(view: Selection, party: str, name: str, statistic: str) -> Cell:
    summary = view.parties[party].parameters.get(name)
    text = estimate(summary[statistic], view.spread(name)) if summary else NOT_COMPARED
    return Cell(text, flagged=statistic == "mean" and (party, name) in view.flagged)


def _interval(view: Selection, party: str, name: str) -> Cell:
    mean, low, high = (_figure(view, party, name, statistic) for statistic in ("mean", "q2.5", "q97.5"))
    return replace(mean, detail=f"[{low.text}, {high.text}]") if party in view.having(name) else mean


def families(view: Selection, most: int) -> Table:
    """One row for each set of group effects or long vector."""
    off = {quantity for _, quantity in view.flagged}
    ranked = sorted(view.families.items(), key=lambda family: off.isdisjoint(family[1]))
    compared = len(view.parties) > 1
    rows: list[Row] = []
    for family, names in ranked[:most]:
        means = sorted((view.summary(name)["median"], view.spread(name)) for name in names)
        row: list[str | Cell] = [
            family,
            f"{len(names):,}",
            f"{estimate(*means[0])} to {estimate(*means[-1])}",
        ]
        judged = [name for name in names if name not in view.not_compared]
        if compared and judged:
            differing = len(off.intersection(names))
            rest = f"({len(names) - len(judged):,} {NOT_COMPARED})" if len(judged) < len(names) else ""
            row += [
                f"{max(_gap(view, name) for name in judged):.2g} SD",
                Cell(f"{differing:,}", rest, differing > 0),
            ]
        elif compared:
            row += [NOT_COMPARED, ""]
        rows.append(row)
    header = ["vector", "size", "medians", *(["widest gap in means", "seen to differ"] if compared else [])]
    return Table(header, rows, f"Group effects and other vectors{_left_out(len(ranked) - most, 'vector')}")


def _gap(view: Selection, name: str) -> float:
    """How far apart the parties' means of one parameter lie, in posterior SDs."""
    means = [summary["mean"] for summary in view.having(name).values() if isfinite(summary["mean"])]
    sd = view.summary(name)["sd"]
    return (max(means) - min(means)) / sd if means and sd > 0 else 0.0


def least_ess(party: PartyResult) -> float:
    return extreme(party, party.parameters, "ess_bulk", "ess_tail")


def speed(party: PartyResult) -> float:
    """Effective draws a second of the worst parameter; NaN where nothing was timed."""
    return least_ess(party) / party.seconds if party.seconds > 0 and not party.exact else float("nan")


def acceptance(party: PartyResult) -> str:
    """The range of a party's acceptance rates over its Metropolis updates."""
    ends = (f"{end(party.acceptance.values()):.3f}" for end in (min, max) if party.acceptance)
    return " to ".join(dict.fromkeys(ends))


def health(name: str, party: PartyResult) -> list[str | Cell]:
    """A party's draws, least ESS and largest R-hat."""
    if party.exact:
        return [name, "quadrature", "", ""]
    rhat = extreme(party, party.parameters, "rhat", largest=True)
    draws = f"{party.draws:,}"
    diverged = Cell(draws, f"({party.divergences:,} divergent)", flagged=True) if party.divergences else draws
    return [
        f"{name} (stored)" if party.stored else name,
        diverged,
        rounded(least_ess(party)),
        Cell(_rhat(rhat), flagged=rhat > 1.05),
    ]


def samplers(view: Selection) -> Table:
    """How well and how fast each party mixed."""
    accepting = any(party.acceptance for party in view.parties.values())
    rows: list[Row] = []
    for name, party in view.parties.items():
        timed = isfinite(speed(party))
        row = [
            *health(name, party),
            *((f"{party.seconds:.3f}", rounded(speed(party))) if timed else ("", "")),
        ]
        rows.append([*row, acceptance(party)] if accepting else row)
    header = ["party", "draws", "min ESS", "max R-hat", "seconds", "ESS/s"]
    if not accepting:
        return Table(header, rows, "Sampling")
    usual = "Sampling (a random walk does best accepting {} to {}, and a fitted proposal near 1)".format(
        *RANDOM_WALK
    )
    return Table([*header, "acceptance"], rows, usual)


def tables(model: ModelResult, most: int) -> list[Table]:
    """What a text report tabulates, most telling first, with about `most` rows each."""
    view = Selection(model)
    posterior = estimates(view, most, narrow=len(view.parties) > _FEW_PARTIES)
    every = (findings(view, most // 2), posterior, families(view, most // 2), samplers(view))
    return [table for table in every if table.rows]
