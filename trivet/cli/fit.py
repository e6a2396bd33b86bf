from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import finish, reserve

DRAWS = "draws.nc"


@click.command("fit")
@click.argument("model", metavar="MODEL | TABLE")
@options.model_options
@options.data_option
@click.option("--engine", help="[default: handrolled, or a program's own]")
@click.option("--chains", type=click.IntRange(min=1), default=4, show_default=True)
@click.option(
    "--samples", type=click.IntRange(min=1), default=1000, show_default=True, help="A chain, after warm-up."
)
@click.option("--warmup", type=click.IntRange(min=0), help="[default: the engine's own]")
@options.common
def command(model: str, seed: int | None, out: Path | None, as_json: bool, **settings: Any) -> int:
    """Fit a model with one engine, and print its summary. --out also gets draws.nc."""
    from trivet.harness.fitting import Fit
    from trivet.system import seeds
    from trivet.system.files import replacing
    from trivet.system.outputs import claim
    from trivet.targets import as_targets

    reserve(out)
    reserve(out, [DRAWS])
    sizes = options.take(settings, "engine", "chains", "samples", "warmup")
    data = settings.pop("data")
    target = as_targets(options.load_targets([model], **settings), data)[0]
    fit = Fit.run(target, **sizes, seed=seeds.resolve(seed))
    if out:
        # Made in memory, because HDF5 can't recover from a write that fails.
        content = bytes(fit.tree().to_netcdf(engine="h5netcdf"))
        claim(out / DRAWS)
        with replacing(out / DRAWS) as scratch:
            scratch.write_bytes(content)
    return finish(fit.result(), out, as_json)
