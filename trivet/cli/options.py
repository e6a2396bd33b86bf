"""Options that several commands share, and their translation into Python arguments."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trivet.errors import InputError

if TYPE_CHECKING:
    from trivet.model import Model

type Decorator = Callable[[Any], Any]

_MODEL = re.compile(r"\.(toml|stan|bugs?|jags|py:\w+)$", re.IGNORECASE)


def _all(*options: Decorator) -> Decorator:
    return lambda function: reduce(lambda inner, option: option(inner), reversed(options), function)


common = _all(
    click.option("--seed", type=click.IntRange(min=0), help="Repeat an earlier run. [default: a fresh seed]"),
    click.option("--out", type=click.Path(path_type=Path), help="Where to write the output files."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output."),
)
text_options = _all(
    click.option("--encoding", help="The encoding of text files that aren't Unicode, such as cp949."),
    click.option("--decimal", metavar="MARK", help="The decimal mark, . or , where 1,234 could be either."),
)
engines_option = click.option(
    "--engines", metavar="A,B", help="[default: handrolled,pymc,stan, and exact where it applies]"
)
data_option = click.option("--data", metavar="FILE", help="A Stan or JAGS program's data: JSON or an R dump.")
draws_option = click.option(
    "--draws", multiple=True, metavar="FILE...", help="Your draws: files, a folder or a pattern."
)
party_option = click.option(
    "--party", multiple=True, metavar="NAME=SOURCE", help="Draws or a program, under a name. Repeatable."
)
exchangeable_option = click.option(
    "--exchangeable", metavar="A,B", help="Arrays whose indices are a mixture's labels."
)
model_options = _all(
    click.option("--formula", help="A brms formula, when the argument is a table."),
    click.option("--family", help="With --formula. [default: gaussian]"),
    click.option(
        "--prior", multiple=True, metavar="NAME=PRIOR", help="Such as b='normal(0, 3)'. Repeatable."
    ),
    click.option("--sheet", help="The sheet of an Excel workbook."),
    text_options,
)
column_options = _all(
    click.option(
        "--burn", type=click.IntRange(min=0), default=0, help="Draws to drop from each chain's start."
    ),
    click.option("--names", metavar="A,B,C", help="Name the columns by position."),
    click.option("--axes", metavar="A,B,C", help="The order of a bare array, such as draw,chain,parameter."),
    click.option(
        "--map", multiple=True, metavar="YOURS=NAME", help="Such as beta0=b_Intercept or s2=sigma^2."
    ),
    click.option("--only", metavar="A,B*", help="Compare only these parameters."),
)
user_options = _all(
    click.option("--sampler", metavar="FILE.py:FUNCTION", help="Your sampler, as a Python function."),
    click.option("--command", help="Your sampler, as a program: 'Rscript gibbs.R {seed} {samples} {out}'."),
    column_options,
    click.option("--timeout", type=click.FloatRange(0, min_open=True), help="Seconds allowed for one chain."),
)
verdict_options = _all(
    click.option("--alpha", type=float, help="How often correct samplers may be accused. [default: 0.001]"),
    click.option(
        "--resolution",
        type=float,
        help="The smallest difference to rule out, in SDs. "
        "[default: 0.05; 0.25 for saved draws; 0.2 for NUTS where gradients do the rest]",
    ),
    click.option("--margin", type=float, help="Accept differences shown to be under this (SDs, on a mean)."),
    click.option("--budget", type=click.IntRange(min=1), help="The most draws to ask of one party."),
)
cluster_options = _all(
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler."),
    click.option("--workers", type=click.IntRange(min=1), help="The number of local processes."),
)


def load_targets(paths: Sequence[str], **settings: Any) -> list[Any]:
    """The same as `load_models`, but a program, a brms fit or `file.py:function` stays as it was typed."""
    from trivet.targets import names_a_program

    programs = [path for path in paths if names_a_program(path) or path.endswith(".py")]
    if programs and any(settings.get(name) for name in ("formula", "family", "prior")):
        raise InputError(f"{programs[0]} is a program. --formula, --family and --prior go with a table.")
    programs += [] if settings.get("formula") else [path for path in paths if _is_a_fit(path, settings)]
    return [path if path in programs else load_models([path], **settings)[0] for path in paths]


def _is_a_fit(path: str | Path, settings: dict[str, Any]) -> bool:
    from trivet.targets.brms import is_a_fit

    return is_a_fit(path) and not (settings.get("family") or settings.get("prior"))


def load_models(
    paths: Sequence[str | Path],
    *,
    formula: str | None = None,
    family: str | None = None,
    prior: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> list["Model"]:
    """The models that a command's arguments name: model files, or tables with --formula."""
    from trivet.model import Model

    models = []
    for path in map(Path, paths):
        if path.suffix.lower() == ".toml":
            if formula or family or prior:
                raise InputError(
                    f"{path} is a model file, so set the formula, family and priors in it. "
                    "--formula, --family and --prior go with a table."
                )
            models.append(Model.from_file(path, sheet=sheet, encoding=encoding, decimal=decimal))
        elif not formula and _is_a_fit(path, {"family": family, "prior": prior}):
            from trivet.targets.brms import formula_in

            models.append(formula_in(path))
        elif formula:
            options: dict[str, Any] = {
                "sheet": sheet,
                "encoding": encoding,
                "decimal": decimal,
                "name": path.stem,
            }
            priors = assignments("--prior", prior, "NAME=PRIOR, such as b='normal(0, 3)'")
            models.append(Model(formula, path, family=family or "gaussian", priors=priors, **options))
        else:
            raise InputError(
                f"{path} isn't a .toml model file or a program. If it is a table, give --formula too. "
                "Draws go with --draws, and a program's data with --data."
            )
    return models


def assignments(option: str, settings: Sequence[str], form: str) -> dict[str, Any]:
    """The NAME=VALUE settings of a repeatable option, whose `form` an error message shows."""
    values: dict[str, str] = {}
    for setting in settings:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (name and equals) or "(" in name:
            raise InputError(f"{option} takes {form}, not {setting!r}.")
        if values.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} two values: {values[name]} and {value}.")
    return values


def parties(settings: Sequence[str]) -> dict[str, Any]:
    return assignments("--party", settings, "NAME=SOURCE, such as port=port.nc")


class GreedyDraws(click.Command):
    """Lets `--draws chain*.csv` take every file that the shell expands it to."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for arg in args:
            is_file = not arg.startswith("-") and not _MODEL.search(arg)
            follows = spread[-2:-1] == ["--draws"] or "".join(spread[-1:]).startswith("--draws=")
            spread += ["--draws", arg] if is_file and follows else [arg]
        return super().parse_args(ctx, spread)


def user_arguments(*, map: Sequence[str] = (), sampler: str | None = None, **others: Any) -> dict[str, Any]:
    """The Python keywords for the options that describe a user's party, leaving out those not given."""
    from trivet.draws import load_function, parse_map

    arguments = {"map": parse_map(map), "sampler": sampler and load_function(sampler), **others}
    return {name: value for name, value in arguments.items() if value}


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the Python functions hold the defaults."""
    return {name: value for name, value in options.items() if value is not None}


def take(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove these options from `settings`, and return them."""
    return {name: settings.pop(name) for name in names}
