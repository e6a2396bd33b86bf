"""`trivet ladder`"""

from pathlib import Path
from typing import Any

import click

from trivet.cli import options


@click.command("ladder")
@click.argument("path", metavar="MODEL.toml")
@click.option("--fix", multiple=True, metavar="NAME=VALUE", help="A scale for the MAP rung, such as tau=1.")
@click.option("--engine", help="For the posteriors. [default: exact where it applies, or else handrolled]")
@click.option("--samples", type=click.IntRange(min=100), help="Draws in each of a sampler's 4 chains.")
@click.option("--check", is_flag=True, help="Cross-check the posterior given ML-II's scales on all engines.")
@options.model_options
@options.common
def command(
    path: str,
    fix: tuple[str, ...],
    engine: str | None,
    samples: int | None,
    check: bool,
    seed: int | None,
    out: Path | None,
    as_json: bool,
    **model_options: Any,
) -> int:
    """Set ML, MAP, ML-II, MAP-II and full Bayes side by side.

    --out is a folder, which gets ladder.html and ladder.json.
    """
    from trivet.empirical_bayes.climb import FILES, ladder
    from trivet.report.terminal import emit
    from trivet.system.outputs import to_json
    from trivet.system.progress import progress
    from trivet.verdict.findings import EXIT_STATUS

    fixed = options.assignments("--fix", fix, "NAME=VALUE, such as tau=1")
    [model] = options.load_models([path], **model_options)
    with progress() as update:
        result = ladder(
            model, fix=fixed, engine=engine, samples=samples, check=check, seed=seed, out=out, progress=update
        )
    emit(to_json(result.to_dict()) if as_json else f"{result}\n")
    if out:
        emit(f"Wrote {out / FILES[0]}\n", err=True)
    return EXIT_STATUS[result.check.verdict if result.check else None]
