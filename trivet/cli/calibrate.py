from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import reserve

FILES = ("calibration.md", "detection.html")


@click.command("calibrate")
@click.option(
    "--scale",
    type=click.FloatRange(0, 100, min_open=True),
    default=1.0,
    help="Multiplies the number of runs. 1 takes about an hour of one core.",
)
@options.cluster_options
@options.common
def command(scale: float, seed: int | None, out: Path | None, as_json: bool, **cluster: Any) -> int:
    """Measure trivet's own false alarms, power and causes, and write them to ./reports.

    It takes about an hour of one core. An interrupted run resumes when it is repeated with its --seed.
    """
    from trivet.report import terminal
    from trivet.study import tables
    from trivet.study.trials import study
    from trivet.system import outputs, seeds
    from trivet.verdict.findings import document

    out, seed = out or Path("reports"), seeds.resolve(seed)
    reserve(out, FILES)
    invocation = f"trivet calibrate --seed {seed}" + (f" --scale {scale:g}" if scale != 1 else "")
    click.echo(invocation, err=True)
    runs = study(seed, scale, **cluster)
    for name, text in zip(
        FILES, (tables.to_markdown(runs, invocation), tables.detection_page(runs)), strict=True
    ):
        outputs.write_text(out / name, text)
    summary = tables.headline(runs)
    figures = document(seed=seed, figures={name.text: value.text for name, value in summary.cells()[1:]})
    click.echo(outputs.to_json(figures) if as_json else terminal.plain(terminal.table_lines(summary)))
    return 0
