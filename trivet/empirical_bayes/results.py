"""What the ladder found, as objects, JSON and a table."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from math import isnan, nan
from statistics import median
from typing import Any

from trivet.errors import InputError, suggestion
from trivet.model import Model
from trivet.report.result import Result
from trivet.report.table import Cell, Row, Table
from trivet.report.text import estimate
from trivet.verdict.findings import document

from .scales import Xi, free_names

TITLES = {"ml": "ML", "map": "MAP", "ml2": "ML-II", "map2": "MAP-II", "full": "full Bayes"}
_EFFECTS_PRINTED = 12


@dataclass(frozen=True)
class Rung:
    """One way to estimate the parameters. An estimate that doesn't exist is NaN."""

    method: str
    estimates: Mapping[str, float]
    intervals: Mapping[
        str, Mapping[str, float]
    ]  # name -> sd, q2.5, q97.5; for a posterior, mean and median too
    approximation: str | None = None  # "laplace", where the marginal likelihood isn't exact
    log_marginal_likelihood: float | None = None
    boundary: tuple[str, ...] = ()
    not_unique: tuple[str, ...] = ()
    not_finite: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def width(self, name: str) -> float:
        ends = self.intervals.get(name)
        return ends["q97.5"] - ends["q2.5"] if ends else nan


@dataclass(frozen=True)
class Ladder:
    model: Model
    rungs: Mapping[str, Rung]
    seed: int
    points: Mapping[str, Xi] = field(repr=False)  # ξ, for the three rungs that hold it
    conditionals: Mapping[str, Model] = field(repr=False)
    check: Result | None = None  # the engines' verdict on the posterior given ML-II's scales

    def given(self, rung: str = "ml2") -> Model:
        """The model with its scales held at a rung's values, to fit or check like any other."""
        if rung not in self.conditionals:
            raise InputError(
                f"{rung!r} isn't a rung that holds the scales.{suggestion(rung, self.conditionals)}"
            )
        return self.conditionals[rung]

    def width_ratios(self, rung: str = "ml2") -> dict[str, float]:
        """Each coefficient's and effect's 95% interval width on `rung`, over its width under full Bayes."""
        mine, full = self.rungs[rung], self.rungs["full"]
        return {name: mine.width(name) / full.width(name) for name in mine.intervals if full.width(name) > 0}

    @property
    def sentence(self) -> str:
        if not free_names(self.model):
            return "This model has no scale to estimate, so ML-II, MAP-II and full Bayes are one posterior."
        if not (ratios := self.width_ratios().values()):
            return "This model has only scales to estimate."
        return (
            f"Empirical Bayes (ML-II) intervals are typically {median(ratios):.0%} as wide as the full "
            f"posterior's (the narrowest {min(ratios):.0%}, the widest {max(ratios):.0%})."
        )

    def table(self, names: list[str], caption: str = "") -> Table:
        rows: list[Row] = [
            [name, *(self._cell(rung, name) for rung in self.rungs.values())] for name in names
        ]
        return Table(["parameter", *(TITLES[key] for key in self.rungs)], rows, caption)

    def split_names(self) -> tuple[list[str], list[str]]:
        """The population-level parameters and scales, and then the group effects."""
        effects = [name for term in self.model.groups for name in term.effects]
        return list(self.model.parameters[: len(self.model.parameters) - len(effects)]), effects

    def _cell(self, rung: Rung, name: str) -> Cell:
        full = self.rungs["full"].width(name) / 4
        value, ends = rung.estimates.get(name, nan), rung.intervals.get(name)
        flags = {"not finite": rung.not_finite, "not unique": rung.not_unique, "boundary": rung.boundary}
        if flag := next((word for word, names in flags.items() if name in names), None):
            return Cell("-" if isnan(value) else estimate(value, full), f"({flag})")
        if isnan(value):
            return Cell("-")
        detail = (
            f"[{estimate(ends['q2.5'], 10 * full)}, {estimate(ends['q97.5'], 10 * full)}]" if ends else ""
        )
        return Cell(estimate(value, full), detail)

    def to_dict(self) -> dict[str, Any]:
        """The JSON document."""
        checked = {"verdict": self.check.verdict, "check": self.check.to_dict()} if self.check else {}
        return document(
            name=self.model.name,
            sentence=self.sentence,
            seed=self.seed,
            model=asdict(self.model.describe()),
            rungs={key: asdict(rung) for key, rung in self.rungs.items()},
            **checked,
        )

    def __str__(self) -> str:
        from trivet.report.terminal import plain, table_lines
        from trivet.system.text import printable

        names, effects = self.split_names()
        lines = [f"{self.model.name}: {self.model.formula}", self.sentence, *self.model.describe().notes, ""]
        lines += plain(table_lines(self.table(names + effects[:_EFFECTS_PRINTED]))).splitlines()
        if hidden := len(effects[_EFFECTS_PRINTED:]):
            lines.append(f"... and {hidden:,} more group effects, which --json gives.")
        lines.append("")
        lines += [" ".join([f"{TITLES[key]}: {r.method}", *r.notes]) for key, r in self.rungs.items()]
        if self.check:
            lines += ["", f"The posterior given ML-II's scales. {self.check.sentence}"]
        return "\n".join(map(printable, [*lines, "", f"Seed {self.seed}."]))
