from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import finish


@click.command("baseline")
@click.argument("models", nargs=-1, required=True, metavar="MODEL... | TABLE")
@options.model_options
@options.data_option
@options.exchangeable_option
@options.engines_option
@click.option("--resolution", type=float, help="The finest that later checks will ask for. [default: 0.05]")
@options.common
def command(models: tuple[str, ...], out: Path | None, as_json: bool, **settings: Any) -> int:
    """Store a cross-checked posterior in the file --out, for `trivet check --baseline`."""
    from trivet.harness.baselines import baseline

    if not out:
        raise click.UsageError("Say where to store the baseline, with --out FILE.")
    arguments = options.take(settings, "data", "exchangeable", "engines", "resolution", "seed")
    status = finish(baseline(options.load_targets(models, **settings), out, **arguments), None, as_json)
    click.echo(
        "No baseline was stored, since the engines don't agree." if status else f"Baseline: {out}", err=True
    )
    return status
