from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import finish


@click.command("baseline", cls=options.GreedyDraws)
@click.argument("models", nargs=-1, required=True, metavar="MODEL... | TABLE")
@options.model_options
@options.data_option
@options.exchangeable_option
@options.engines_option
@options.draws_option
@options.column_options
@click.option("--resolution", type=float, help="The finest that later checks will ask for. [default: 0.05]")
@options.common
def command(models: tuple[str, ...], out: Path | None, as_json: bool, **settings: Any) -> int:
    """Store a cross-checked posterior, or your --draws, in the file --out, for `check --baseline`."""
    from trivet.harness.baselines import baseline

    if not out:
        raise click.UsageError("Say where to store the baseline, with --out FILE.")
    arguments = options.take(settings, "data", "exchangeable", "engines", "resolution", "seed")
    arguments |= options.user_arguments(
        **options.take(settings, "draws", "burn", "names", "axes", "map", "only")
    )
    if arguments.pop("only", None):
        raise click.UsageError("A baseline holds every parameter. Give --only to the later checks.")
    if "draws" in arguments:
        arguments |= {"encoding": settings["encoding"], "decimal": settings["decimal"]}
    status = finish(baseline(options.load_targets(models, **settings), out, **arguments), None, as_json)
    why = "the draws can't be relied on" if "draws" in arguments else "the engines don't agree"
    click.echo(f"No baseline was stored, since {why}." if status else f"Baseline: {out}", err=True)
    return status
