"""One self-contained web page: no scripts, nothing fetched, and every string escaped.

    plot = Plot("Evidence", x_label="tau", log_x=True).line(grid, values, label="exact").rule(x=1.3)
    table = Table(["rung", "sigma"], [["ml", "3.71"], ["full", Cell("3.80", "[3.2, 4.4]")]], "Estimates")
    sections = [Section("Rungs", ["A paragraph.", table, [plot, plot]]), Section("Run", [{"Seed": "1"}])]
    outputs.write_text(path, render_page("Ladder for ern3", "The finding in a sentence.", sections))

`Plot` is in `trivet.report.plots`, and `Table` and `Cell` are in `trivet.report.table`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from trivet.report.plots import GREY, RED, Plot
from trivet.report.table import Table
from trivet.system.outputs import SIGNATURE
from trivet.system.text import printable
from trivet.verdict.findings import Verdict

_COLOURS = 7  # as many as the style sheet has


@dataclass(frozen=True)
class Legend:
    colours: Mapping[str, int]


@dataclass(frozen=True)
class Callout:
    """A paragraph that must not be missed."""

    text: str


@dataclass(frozen=True)
class Caption:
    """A quiet paragraph on how to read what is next to it."""

    text: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    verdict: Verdict | None = None
    folded: bool = False  # shown on a click
    record: bool = False  # printed first


# A string is a paragraph, a dict is a list of labelled facts, and a list of plots is a grid.
type Block = str | Callout | Caption | dict[str, str] | Table | Legend | Plot | list[Plot] | Section


def render_page(
    title: str,
    lead: str,
    sections: Sequence[Block],
    *,
    verdict: Verdict | None = None,
    details: Sequence[Block] = (),
) -> str:
    """The page's HTML. `lead` is the finding in a sentence, and `details` go straight under it."""
    return _template().render(
        signature=SIGNATURE, title=title, lead=lead, sections=sections, verdict=verdict, details=details
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("trivet.report"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # compiling takes longer than rendering
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["colour"] = lambda n: {GREY: "grey", RED: "red"}.get(n, f"c{n % _COLOURS}")
    environment.filters["unbroken"] = _unbroken
    return environment.get_template("page.jinja")


def _unbroken(text: str) -> Markup:
    """A browser would break a line between an option's dashes."""
    return Markup(
        re.sub(r"(?<!\S)--[a-z-]{1,20}", r'<span class="option">\g<0></span>', escape(printable(text)))
    )
