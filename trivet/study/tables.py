"""The study's runs as a Markdown report and a plot."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.special import betaincinv

from trivet.report.markdown import table_markdown
from trivet.report.page import Section, render_page
from trivet.report.plots import RED, Plot
from trivet.report.table import Table
from trivet.study.correct import KINDS
from trivet.study.faulty import FAULTS
from trivet.study.rules import RULES
from trivet.study.trials import ALPHA, LOOSE_ALPHA, Batch, Run
from trivet.verdict.look import DRAWN_RESOLUTION

type Runs = Sequence[tuple[Batch, Run]]


def interval(hits: int, runs: int) -> tuple[float, float]:
    """Clopper and Pearson's two-sided 95% interval."""
    low = betaincinv(hits, runs - hits + 1, 0.025) if hits else 0.0
    return float(low), float(betaincinv(hits + 1, runs - hits, 0.975) if hits < runs else 1.0)


def rate(outcomes: Iterable[bool]) -> str:
    found = list(outcomes)
    if not found:
        return "no runs"
    low, high = (f"{100 * end:.{2 if len(found) > 1000 else 1}f}" for end in interval(sum(found), len(found)))
    return f"{sum(found):,} of {len(found):,} ({low} to {high}%)"


def _by_name(runs: Runs, keep: Callable[[Batch], bool]) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for batch, run in runs:
        if keep(batch):
            groups[batch.name].append(run)
    return groups


def _correct(runs: Runs, alpha: float) -> dict[str, list[Run]]:
    return _by_name(runs, lambda batch: batch.part == "correct" and batch.alpha == alpha)


def _with_total(groups: dict[str, list[Run]]) -> dict[str, list[Run]]:
    return groups | {"all": [run for group in groups.values() for run in group]}


def _accused(runs: Iterable[Run]) -> str:
    return rate(run.verdict == "disagree" for run in runs)


def _rules(runs: Sequence[Run]) -> list[str]:
    return [f"{share:.1%}" for share in np.mean([run.alarms for run in runs], axis=0)]


def _cause_of(name: str) -> str | None:
    return FAULTS[name].cause if name in FAULTS else None


def headline(runs: Runs) -> Table:
    correct = _correct(runs, ALPHA)
    drawing = [run for name, group in correct.items() if KINDS[name].can_draw for run in group]
    power = _with_total(_by_name(runs, lambda batch: batch.part == "power"))
    weakest = min(power, key=lambda name: np.mean([run.verdict == "disagree" for run in power[name]]))
    caught = [(_cause_of(b.name), run) for b, run in runs if b.part == "cause" and run.verdict == "disagree"]
    rows = [
        ["correct samplers accused", _accused(_with_total(correct)["all"])],
        ["inconclusive", rate(run.verdict == "inconclusive" for run in _with_total(correct)["all"])],
        ["inconclusive, of those that can draw more", rate(run.verdict == "inconclusive" for run in drawing)],
        ["faults caught at 1.25 times the resolution", _accused(power["all"])],
        [f"the least often caught ({weakest})", _accused(power[weakest])],
        ["faults of shape caught", _accused(run for batch, run in runs if batch.part == "shape")],
        ["right cause listed first", rate(run.causes[:1] == (cause,) for cause, run in caught if cause)],
        ["right cause listed", rate(cause in run.causes for cause, run in caught if cause)],
        [
            "a cause claimed for a fault with no id",
            rate(bool(run.causes) for cause, run in caught if not cause),
        ],
    ]
    return Table(["measure", "runs (95% interval)"], rows)


def false_alarms(runs: Runs) -> Table:
    strict, loose = _with_total(_correct(runs, ALPHA)), _with_total(_correct(runs, LOOSE_ALPHA))
    rows = [
        [
            name,
            _accused(group),
            _accused(loose[name]),
            str(sum(r.verdict == "inconclusive" for r in group)),
            *_rules(group),
        ]
        for name, group in strict.items()
    ]
    return Table(
        ["sampler", f"accused, alpha {ALPHA}", f"accused, alpha {LOOSE_ALPHA}", "inconclusive", *RULES], rows
    )


def power(runs: Runs, part: str = "power") -> Table:
    sizes = {batch.name: batch.size for batch, _ in runs if batch.part == part}
    rows = [
        [
            name,
            f"{sizes[name]:.3f}" if sizes[name] else "its own",
            _accused(group),
            str(sum(run.verdict == "agree" for run in group)),
            *_rules(group),
        ]
        for name, group in _by_name(runs, lambda batch: batch.part == part).items()
    ]
    return Table(["fault", "size", "caught", "said to agree", *RULES], rows)


def causes(runs: Runs) -> Table:
    rows = []
    for name, group in _by_name(runs, lambda batch: batch.part == "cause").items():
        cause, caught = _cause_of(name), [run for run in group if run.verdict == "disagree"]
        counts = [
            sum(run.causes[:1] == (cause,) for run in caught),
            sum(cause in run.causes[1:] for run in caught),
            sum(bool(run.causes) and cause not in run.causes for run in caught),
            sum(not run.causes for run in caught),
        ]
        rows.append([name, cause or "none", str(len(caught)), *map(str, counts)])
    return Table(
        ["fault", "id", "caught", "listed first", "listed later", "wrong", "none claimed"], rows, labels=2
    )


def planted(runs: Runs) -> Table:
    rows = [
        [
            name,
            _accused(group),
            str(sum(run.causes == (name.partition(":")[0],) for run in group)),
            str(sum(run.verdict == "agree" for run in group)),
        ]
        for name, group in _by_name(runs, lambda batch: batch.part == "planted").items()
    ]
    return Table(["planted", "accused", "that engine alone named", "said to agree"], rows)


def detection_page(runs: Runs) -> str:
    """Detection against each fault's measured size."""
    points: dict[str, dict[float, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for batch, run in runs:
        if batch.part in ("power", "curve") and batch.size:
            points[batch.name][batch.size].append(run.verdict == "disagree")
    plot = Plot(
        "Share of runs that catch a fault, against its size in posterior SDs",
        y_range=(-0.02, 1.02),
        height=320,
    )
    for by_size in points.values():
        sizes = sorted(by_size)
        shares = [np.mean(by_size[size]) for size in sizes]
        plot.line(sizes, shares, style="thin").points(sizes, shares)
    plot.rule(x=DRAWN_RESOLUTION, colour=RED, label="the stated resolution").rule(y=0.95, label="95%")
    lead = "Each line is one fault, on models that make it larger or smaller."
    return render_page("Detection against fault size", lead, [Section("Faults", [plot])])


def to_markdown(runs: Runs, command: str) -> str:
    sections: dict[str, tuple[Callable[[Runs], Table], str]] = {
        "In all": (headline, "Intervals are Clopper and Pearson's. docs/verdict.md has the method."),
        "False alarms": (
            false_alarms,
            "The last five columns are the usual rules' false alarms, on the same draws.",
        ),
        "Power": (
            power,
            "A fault's size is the largest change that it makes to any statistic, in units of resolution, "
            "measured on long runs. [detection.html](detection.html) plots smaller sizes too. The last five "
            "columns are the shares that the usual rules catch.",
        ),
        "Faults of shape": (
            lambda runs: power(runs, "shape"),
            "Faults that leave means and intervals nearly right, in `compare`. Each side has 4 chains of "
            "10,000, or of 1,000 where there are 40 parameters or more.",
        ),
        "Faults planted in the engines": (
            planted,
            "Default checks, in which NUTS may stop at 0.2. Three in four are of a logistic regression, and "
            "the rest of a Poisson one with group effects. Each fault is 1.25 times the resolution of 0.05.",
        ),
        "Causes": (causes, "Each fault at the size above, and at its natural size on random models."),
    }
    blocks = [
        f"## {title}\n\n{note}\n\n{table_markdown(table(runs))}" for title, (table, note) in sections.items()
    ]
    return "\n\n".join([f"# Calibration\n\nWritten by trivet: `{command}`", *blocks]) + "\n"
