"""Time trivet's engines beside nutpie, CmdStan, JAGS and MCMCpack, and write benchmark-samplers.md and .json.

CASES are names or patterns, such as 'ern*', or sizes to generate, such as poisson_500x8_40groups. Each
case's result replaces its last one as soon as it is measured. JAGS and MCMCpack need Rscript (or
TRIVET_RSCRIPT), with rjags, MCMCpack and jsonlite.
"""

import json
import platform
import re
import shlex
import sys
import traceback
from fnmatch import fnmatch
from pathlib import Path

import click

from trivet.system import outputs, seeds

from . import cases, r_peers, report
from .workers import measure_all

_LIBRARIES = ("nutpie", "cmdstan", "r", "engines")


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"one core of {model[1] if model else platform.machine()}"


@click.command(help=__doc__)
@click.argument("patterns", metavar="[CASES]...", nargs=-1)
@click.option("--large", is_flag=True, help="Add the cases on which peers take minutes.")
@click.option("--fresh", default=0, help="Add this many generated cases of random sizes.")
@click.option("--missing", is_flag=True, help="Skip the cases that already have a result.")
@click.option("--seconds", default=0.7, show_default=True, help="How long a run should take.")
@click.option("--limit", default=12.0, show_default=True, help="Seconds allowed for a peer's run, at least.")
@click.option("--repeats", default=3, show_default=True, help="Runs of each library's best setting.")
@click.option(
    "--peers",
    "libraries",
    type=click.Choice(_LIBRARIES),
    multiple=True,
    default=_LIBRARIES,
    help="`engines` are trivet's pymc and stan.  [default: all]",
)
@click.option("--workers", type=click.IntRange(min=1), help="Cases at once, each on its own core.")
@click.option(
    "--out", type=Path, default="trivet-report", show_default=True, help="The folder for the results."
)
@click.option("--seed", "given_seed", type=int, help="By default a fresh one, and so fresh generated data.")
def main(patterns, large, fresh, missing, workers, out, given_seed, **settings):
    if "r" in settings["libraries"] and not r_peers.rscript():
        raise click.UsageError(
            "There is no Rscript. Set TRIVET_RSCRIPT, or use --peers nutpie --peers cmdstan."
        )
    seed, stored = seeds.resolve(given_seed), out / "benchmark-samplers.json"
    results = json.loads(stored.read_text())["cases"] if stored.exists() else {}
    names = [
        name
        for name in cases.names(large or bool(patterns))
        if any(fnmatch(name, p) for p in patterns or "*")
    ]
    names = list(dict.fromkeys([*names, *filter(cases.Generated.named, patterns), *cases.fresh(fresh, seed)]))
    if not names:
        raise click.UsageError(f"No case matches. The cases are: {', '.join(cases.names(True))}.")
    names = [name for name in names if not (missing and name in results)]
    if not cases.REAL.is_dir():
        click.echo(f"The real cases are left out, as there is no folder {cases.REAL}.", err=True)
    repeating = sys.argv[1:] + ["--seed", str(seed)] * (given_seed is None)
    origin = {
        "command": shlex.join(["python", "-m", "benchmarks.samplers", *repeating]),
        "machine": _machine(),
    }

    failed = False
    for name, future in measure_all(names, workers, settings | {"seed": seed}):
        if error := future.exception():  # one case's failure shouldn't cost the rest
            failed = True
            click.echo(f"{name} failed:\n{''.join(traceback.format_exception(error))}", err=True)
            continue
        results[name] = future.result() | origin
        outputs.write_text(stored, outputs.to_json({"format": 1, "generator": "trivet", "cases": results}))
        page = f"<!-- {outputs.SIGNATURE} -->\n{report.to_markdown(results)}\n"
        outputs.write_text(stored.with_suffix(".md"), page)
        click.echo(f"{name}: measured", err=True)
    click.echo(report.to_markdown(results))
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()
