from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import finish, reserve

ENGINES = ("handrolled", "textbook", "textbook-halfnormal", "pymc", "stan", "exact")


@click.command("demo")
@options.verdict_options
@options.common
def command(out: Path | None, as_json: bool, **settings: Any) -> int:
    """Check the ERN study's three models on every engine, and write a report to ./trivet-report."""
    from trivet import demo
    from trivet.harness import check

    out = out or Path("trivet-report")
    reserve(out)
    # One model at a time, since the report sets the engines' speeds side by side.
    result = check(demo.models(), engines=ENGINES, workers=1, **options.given(**settings))
    models = tuple(replace(model, notes=(demo.NOTE, *model.notes)) for model in result.models)
    return finish(replace(result, models=models), out, as_json)
