"""`trivet sbc`"""

from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import reserve


@click.command("sbc")
@click.argument("path", metavar="MODEL")
@options.model_options
@options.data_option
@click.option("--simulator", metavar="FILE.py:NAME", help="A trivet.Simulator, for a model that has none.")
@click.option("--engine", help="The engine to test. [default: handrolled]")
@options.user_options
@click.option("--replications", type=click.IntRange(min=1), help="[default: as many as the resolution takes]")
@click.option("--resolution", type=float, help="The smallest shift to rule out, in posterior SDs.")
@click.option("--samples", type=click.IntRange(min=1), help="Draws in each of two chains. [default: 200]")
@click.option("--warmup", type=click.IntRange(min=0), help="An engine's warm-up. [default: its own]")
@click.option("--alpha", type=float, help="How often a correct sampler may be accused. [default: 0.001]")
@options.cluster_options
@options.common
def command(path: str, out: Path | None, as_json: bool, **given: Any) -> int:
    """Test one sampler on many data sets simulated from the prior.

    An interrupted run resumes when it is repeated with the same --seed.
    """
    from trivet.calibration.result import FILES
    from trivet.calibration.sbc import sbc
    from trivet.report.terminal import emit
    from trivet.system import outputs
    from trivet.verdict.findings import EXIT_STATUS

    [model] = options.load_targets(
        [path], **options.take(given, "formula", "family", "prior", "sheet", "encoding", "decimal")
    )
    user = options.user_arguments(
        **options.take(given, "sampler", "command", "burn", "names", "axes", "map", "only", "timeout")
    )
    reserve(out, FILES)
    result = sbc(model, **user, **options.given(**given))
    emit(outputs.to_json(result.to_dict()) if as_json else f"{result}\n")
    if out:
        emit(f"ECDF plots: {result.write(out)[0]}\n", err=True)
    return EXIT_STATUS[result.verdict]
