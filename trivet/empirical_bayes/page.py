"""The ladder's web page: the rungs side by side, the marginal likelihood, shrinkage and interval widths."""

from contextlib import suppress

import numpy as np

from trivet.distributions import correlation_matrix
from trivet.engine import Array
from trivet.report.page import Block, Section, render_page
from trivet.report.plots import Plot

from .design import Design
from .evidence import log_evidence
from .results import TITLES, Ladder
from .scales import Xi, free_names

_COLOURS = {key: colour for colour, key in enumerate(("ml2", "map2", "full", "map"))}
_MOST_PLOTS = 12
_MOST_EFFECTS = 500
_DEPTH = 8  # log units shown below the maximum


def to_html(ladder: Ladder) -> str:
    model, description = ladder.model, ladder.model.describe()
    names, effects = ladder.split_names()
    rungs: list[Block] = [
        ladder.table(names, "Estimates and 95% intervals"),
        {TITLES[key]: " ".join([rung.method, *rung.notes]) for key, rung in ladder.rungs.items()},
    ]
    if effects:
        caption = f"The first {_MOST_EFFECTS} of {len(effects):,}" if len(effects) > _MOST_EFFECTS else ""
        rungs.append(Section("Group effects", [ladder.table(effects[:_MOST_EFFECTS], caption)], folded=True))
    sections = [Section("The five rungs", rungs)]
    if free_names(model):
        sections.append(_evidence(ladder))
    if batches := _batches(ladder):
        sections += [_shrinkage(ladder, batches), _widths(ladder, batches)]
    if ladder.check:
        title = "Cross-check of the posterior given ML-II's scales"
        sections.append(Section(title, [ladder.check.sentence], ladder.check.verdict))
    facts = {
        "Formula": description.formula,
        "Family": description.family,
        "Rows": f"{description.rows:,} used, {description.dropped:,} dropped",
        "Seed": str(ladder.seed),
    }
    priors = Section("Priors", [dict(description.priors)], folded=True)
    sections.append(Section("The model", [facts, *description.notes, priors]))
    return render_page(f"The ladder for {model.name}", ladder.sentence, sections)


def _evidence(ladder: Ladder) -> Section:
    design, plots = Design(ladder.model), []
    for name in free_names(ladder.model)[:_MOST_PLOTS]:
        grid, full = _range(ladder, name), ladder.rungs["full"].intervals[name]
        logarithmic = name in ("nu", "shape")
        plot = Plot(name, y_range=(-_DEPTH, 0.5), log_x=logarithmic, y_label="log density")
        plot.shade(full["q2.5"], full["q97.5"], label="full Bayes 95%")
        for key in ("map2", "ml2"):
            heights = _slice(design, ladder.points[key], name, grid, hyperprior=key == "map2")
            heights -= np.nanmax(heights)
            plot.line(grid, np.where(heights > -_DEPTH, heights, np.nan), _COLOURS[key], TITLES[key])
            if np.isfinite(best := ladder.rungs[key].estimates[name]):
                plot.rule(x=best, colour=_COLOURS[key])
        plots.append(plot)
    text = (
        "ML-II maximises the marginal likelihood, and MAP-II its product with the hyperprior. Each curve "
        "varies one scale, with the others at that rung's optimum, and is shifted to peak at 0. The flatter "
        "it is, the more is lost by treating the optimum as known."
    )
    laplace = " The curves are Laplace approximations." * bool(ladder.rungs["ml2"].approximation)
    return Section("Marginal likelihood", [text + laplace, plots])


def _range(ladder: Ladder, name: str) -> Array:
    if any(name in term.cors for term in ladder.model.groups):
        return np.linspace(-0.999, 0.999, 61)
    full = ladder.rungs["full"].intervals[name]
    optima = [ladder.rungs[key].estimates[name] for key in ("ml2", "map2")]
    marks = [value for value in (full["q2.5"], full["q97.5"], *optima) if np.isfinite(value)]
    low, high = min(marks), max(marks)
    if name in ("nu", "shape"):
        return np.geomspace(max(low / 2, ladder.model.scalars[name].lower), 3 * high, 61)
    return np.linspace(max(low - 0.3 * (high - low), 0), high + 0.3 * (high - low), 61)


def _slice(design: Design, xi: Xi, name: str, grid: Array, *, hyperprior: bool) -> Array:
    heights = np.full(len(grid), np.nan)
    for j, value in enumerate(grid):
        point = xi | {name: value}
        if all(
            np.linalg.eigvalsh(correlation_matrix(term, point))[0] > -1e-9 for term in design.model.groups
        ):
            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
                heights[j] = log_evidence(design, point, hyperprior=hyperprior)
    return heights


def _batches(ladder: Ladder) -> dict[str, list[str]]:
    """The coefficients, and each set of effects that share an SD."""
    batches = {"Coefficients": list(ladder.model.coefficients)}
    for term in ladder.model.groups:
        for j, coefficient in enumerate(term.coefficients):
            batches[f"{coefficient} by {term.factor}"] = list(term.effects[j :: len(term.coefficients)])
    return {title: names for title, names in list(batches.items())[:_MOST_PLOTS] if names}


def _shrinkage(ladder: Ladder, batches: dict[str, list[str]]) -> Section:
    plots = []
    for title, names in batches.items():
        unit, suffix = np.ones(len(names)), ""
        if names[0] in ladder.model.coefficients:  # each has units of its own
            unit, suffix = (
                np.array([ladder.rungs["full"].width(name) / 4 for name in names]),
                ", in posterior SDs",
            )
        values = {key: [rung.estimates[name] for name in names] / unit for key, rung in ladder.rungs.items()}
        plot = Plot(title + suffix, x_label="ML estimate", y_label="shrunk estimate")
        diagonal = np.sort(np.r_[0, values["ml"]])
        plot.line(diagonal, diagonal, -1, style="dashed").rule(y=0)
        for key in ("map", "full", "ml2"):
            plot.points(values["ml"], values[key], _COLOURS[key], TITLES[key])
        plots.append(plot)
    text = "A point on the diagonal isn't shrunk at all. One with no finite ML estimate is left out."
    return Section("Shrinkage", [text, plots])


def _widths(ladder: Ladder, batches: dict[str, list[str]]) -> Section:
    ratios, plots = {key: ladder.width_ratios(key) for key in ("map2", "ml2")}, []
    for title, names in batches.items():
        plot = Plot(title, x_label="in the table's order", y_label="share of the full width", x_ticks=False)
        plot.rule(y=1).rule(y=0)
        for key, ratio in ratios.items():
            plot.points(
                range(len(names)), [ratio.get(name, np.nan) for name in names], _COLOURS[key], TITLES[key]
            )
        plots.append(plot)
    text = (
        "Empirical Bayes leaves out the uncertainty in the scales. Each point is the width of one 95% "
        "interval, as a share of its width under full Bayes."
    )
    return Section("Interval widths", [text, plots])
