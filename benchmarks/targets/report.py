"""The study's runs as Markdown."""

from dataclasses import dataclass
from statistics import median

from trivet.report.markdown import table_markdown
from trivet.report.table import Table
from trivet.study.tables import rate

from .models import CASES, DEVELOPMENT
from .models.case import Fault
from .rivals import STEIN_DRAWS
from .trials import ALPHA

_INTRODUCTION = """\
# Samplers of models that no formula covers

Written by `python -m benchmarks.targets --seed {seed}`. Every run is one `trivet.check` of a hand-
written sampler against a `trivet.Density`, at an alpha of {alpha}. The models and their slips are in
`benchmarks/targets/models/`. The method was developed on the first {developed}, and the rest were
written after it was fixed. The slips and their causes are model-labelled. Ranges are exact 95%
intervals, which take the runs as independent. Runs of one model share its reference.

Each slip has a knob. It is set so that the largest change in a mean, an SD, an interval end or a rank
correlation is 1.25 times the resolution, as a long run of the wrong sampler against one of the right
sampler measures it."""
_RIVALS = f"""\
"Furthest off" is the parameter whose margin differs most from the reference's. The kernel Stein test
has the inverse multiquadric kernel, a wild bootstrap and the same alpha. Its cost is quadratic, so it
gets {STEIN_DRAWS:,} of the run's draws, evenly spaced. It names the variable with the largest
discrepancy. Each method is scored on the runs that trivet caught."""


@dataclass(frozen=True)
class Run:
    part: str
    model: str
    fault: Fault
    resolution: float
    record: dict

    @property
    def caught(self):
        return self.record["verdict"] == "disagree"

    @property
    def held_out(self):
        return CASES[self.model] not in DEVELOPMENT

    def named(self, method="trivet"):
        if method == "trivet":
            return next(iter(self.record["culprits"]), None)
        rejects, name = self.record["stein"]
        return {"furthest off": self.record["furthest"], "Stein": name if rejects else None}.get(method, name)


def markdown(records, coarse, default, seed):
    runs = [
        Run(part, name, CASES[name].faults[fault], resolution, record)
        for (part, name, fault, resolution, _), record in records.items()
    ]
    main = [run for run in runs if run.resolution == coarse]
    columns = {
        f"all, at {coarse}": main,
        "developed on": [run for run in main if not run.held_out],
        "written afterwards": [run for run in main if run.held_out],
        f"all, at {default}": [run for run in runs if run.resolution == default],
    }
    rows = zip(*map(_summary, columns.values()), strict=True)
    summary = Table(["", *columns], [[row[0][0], *(cell for _, cell in row)] for row in rows])
    blocks = [
        _INTRODUCTION.format(seed=seed, alpha=ALPHA, developed=len(DEVELOPMENT)),
        "## Verdicts and culprits",
        summary,
        "## Beside other methods",
        _RIVALS,
        *_rivals(main),
        "## Causes",
        "Each slip at its natural size, but for those whose sampler overflows.",
        _causes(_caught(main, "whole")),
        "## Each slip",
        _slips(main),
    ]
    return "\n\n".join(table_markdown(one) if isinstance(one, Table) else one for one in blocks) + "\n"


def _of(runs, part):
    return [run for run in runs if run.part == part]


def _caught(runs, part="wrong"):
    return [run for run in _of(runs, part) if run.caught]


def _naming(runs, method="trivet"):
    """How often the first name is the right one, and how often it is another."""
    return (
        rate(run.named(method) == run.fault.culprit for run in runs),
        rate(run.named(method) not in (run.fault.culprit, None) for run in runs),
    )


def _summary(runs):
    right, caught = _of(runs, "right"), _caught(runs)
    sizes = [run.record["size"] / run.resolution for run in _of(runs, "size")] or [0]
    seconds = [run.record["seconds"] for run in caught] or [0]
    return [
        ("right samplers accused", rate(run.caught for run in right)),
        ("right samplers that agree", rate(run.record["verdict"] == "agree" for run in right)),
        ("slips' size over the resolution", f"{median(sizes):.2f} ({min(sizes):.2f} to {max(sizes):.2f})"),
        ("slips caught", rate(run.caught for run in _of(runs, "wrong"))),
        *zip(("the wrong update first", "another update first"), _naming(caught), strict=True),
        ("median CPU seconds of a run that is caught", f"{median(seconds):.1f}"),
    ]


def _rivals(runs):
    methods = {
        "trivet": "trivet",
        "furthest off": "furthest off",
        "Stein": "kernel Stein, where it rejects",
        "always": "kernel Stein, always naming one",
    }
    small, whole = _caught(runs), _caught(runs, "whole")
    header = ["method", "small slips: right first", "wrong first", "natural size: right first", "wrong first"]
    yield Table(header, [[text, *_naming(small, key), *_naming(whole, key)] for key, text in methods.items()])
    right, wrong = ([run for run in _of(runs, part) if "stein" in run.record] for part in ("right", "wrong"))
    yield (
        f"By itself, the kernel Stein test accuses {rate(run.record['stein'][0] for run in right)} right "
        f"samplers, and catches {rate(run.record['stein'][0] for run in wrong)} small slips."
    )


def _causes(runs):
    def column(runs):
        known = [(run.fault.cause, run.record["causes"]) for run in runs if run.fault.cause]
        return [
            rate(causes[:1] == [cause] for cause, causes in known),
            rate(cause in causes for cause, causes in known),
            rate(bool(causes) and cause not in causes for cause, causes in known),
            rate(bool(run.record["causes"]) for run in runs if not run.fault.cause),
        ]

    labels = [
        "right cause first",
        "right cause listed",
        "only wrong causes",
        "a cause for a slip that has no id",
    ]
    parts = ([run for run in runs if run.held_out == held_out] for held_out in (False, True))
    return Table(
        ["", "developed on", "written afterwards"], list(zip(labels, *map(column, parts), strict=True))
    )


def _slips(runs):
    rows = []
    for sized in _of(runs, "size"):
        own = [run for run in runs if (run.model, run.fault) == (sized.model, sized.fault)]
        caught, fault = _caught(own), sized.fault
        causes = [next(iter(run.record["causes"]), "none") for run in _caught(own, "whole")]
        counts = [
            sum(run.named() == fault.culprit for run in caught),
            sum(run.named() not in (fault.culprit, None) for run in caught),
            sum(run.named("furthest off") == fault.culprit for run in caught),
        ]
        words = [
            sized.model,
            f"{fault.culprit}: {fault.name}",
            fault.cause or "none",
            ", ".join(dict.fromkeys(causes)),
        ]
        rows.append(
            [*words, f"{sized.record['size']:.3f}", f"{len(caught)} of {len(_of(own, 'wrong'))}", *counts]
        )
    header = [
        "model",
        "slip",
        "id",
        "first cause at natural size",
        "size",
        "caught",
        "right first",
        "wrong first",
    ]
    return Table([*header, "furthest off is right"], rows, labels=4)
