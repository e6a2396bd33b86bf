"""Time what users wait for, with warm caches, and write reports/benchmark-interfaces.md.

CONDA_PREFIX is a conda environment with CmdStan, which the plain script compiles in:
micromamba create -p CONDA_PREFIX -c conda-forge cmdstan
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

import trivet
from trivet import demo
from trivet.report.markdown import table_markdown
from trivet.report.table import Table
from trivet.study.gibbs import Gibbs
from trivet.system import outputs, seeds
from trivet.system.processes import usable_cores

TRIVET = Path(sys.executable).with_name("trivet")
PRIORS = ["--prior", "b=normal(0, 3)", "--prior", "sigma=cauchy(0, 2.5)"]
REPORT = Path(__file__).parents[2] / "reports" / "benchmark-interfaces.md"


def timed(*command):
    start = time.perf_counter()
    printed = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - start, printed


def median_time(*command, repeats):
    return statistics.median(timed(*command)[0] for _ in range(repeats))


def new_table(folder, rng, rows=81):
    """Data and a formula that no cache has seen."""
    names = [f"x{rng.integers(10**6)}" for _ in range(3)]
    X = rng.standard_normal((rows, 3)) + 0.5 * rng.standard_normal((rows, 1))
    path = folder / f"{names[0]}.csv"
    pd.DataFrame(X, columns=names).assign(y=X @ rng.standard_normal(3) + rng.normal(0, 2, rows)).to_csv(
        path, index=False
    )
    return [path, "--formula", f"y ~ 0 + Intercept + {' + '.join(names)}", *PRIORS]


def check_against_script(folder, rng, prefix, repeats):
    """The first pair of runs warms both sides' caches, and finds the script's draws for trivet's ESS."""
    script = ["micromamba", "run", "-p", prefix, sys.executable, Path(__file__).with_name("plain_script.py")]
    draws, times = np.array([4000, 4000]), []
    for _ in range(repeats + 1):
        model = new_table(folder, rng)
        ours, printed = timed(TRIVET, "check", *model, "--json")
        engines = json.loads(printed)["models"][0]["engines"]
        wanted = [
            min(min(row["ess_bulk"], row["ess_tail"]) for row in engines[name]["parameters"].values())
            for name in ("pymc", "stan")
        ]
        theirs, printed = timed(*script, model[0], *draws)
        draws = (draws * np.array(wanted) / np.array(printed.split()[-2:], float)).astype(int)
        times.append((ours, theirs))
    return np.median(times[1:], axis=0)


def assertion_overhead(repeats):
    model, gibbs, overheads = demo.models()[2], Gibbs(), []

    def sampler(*given):
        start = time.perf_counter()
        draws = gibbs(*given)
        overheads[-1] -= time.perf_counter() - start
        return draws

    for _ in range(repeats + 1):
        overheads.append(-time.perf_counter())
        trivet.assert_agrees(sampler, model)
        overheads[-1] += time.perf_counter()
    return statistics.median(overheads[1:])


def plugin_import():
    code = "import pytest; from time import time; t = time(); import trivet.pytest_plugin; print(time() - t)"
    return statistics.median(float(timed(sys.executable, "-c", code)[1]) for _ in range(5))


@click.command(help=__doc__)
@click.argument("conda_prefix", type=click.Path(exists=True))
@click.option("--repeats", default=3, show_default=True)
@click.option("--seed", type=int, help="Of the generated data.")
def main(conda_prefix, repeats, seed):
    seed = seeds.resolve(seed)
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = check_against_script(Path(scratch), rng, conda_prefix, repeats)
        small, large = (new_table(Path(scratch), rng, rows) for rows in (81, 1_000_000))
        rows = [
            [
                "trivet check of a new 81-row formula",
                ours,
                f"4 times faster than the script: {theirs / ours:.1f}",
            ],
            ["the plain script, to the same ESS", theirs, ""],
            ["a repeated assert_agrees, less the sampler", assertion_overhead(4 * repeats), "0.2 s"],
            ["trivet --help", median_time(TRIVET, "--help", repeats=5), "0.2 s"],
            ["the pytest plugin's import", plugin_import(), "0.2 s"],
            [
                "trivet check with its reports",
                median_time(TRIVET, "check", *small, "--out", scratch, repeats=repeats),
                "",
            ],
            ["trivet check of 1,000,000 rows", median_time(TRIVET, "check", *large, repeats=repeats), ""],
            ["trivet fit of 81 rows", median_time(TRIVET, "fit", *small, repeats=repeats), ""],
        ]
    cells = [[work, f"{seconds:.3g}", target] for work, seconds, target in rows]
    text = (
        f"# What users wait for\n\n`python -m benchmarks.interfaces CONDA_PREFIX --seed {seed}`, "
        f"on {usable_cores()} cores. Medians of wall time, with warm caches. Commands are timed as whole "
        "processes. The plain script compiles its Stan program each time, as a new formula needs.\n\n"
        f"{table_markdown(Table(['work', 'seconds', 'target'], cells))}\n"
    )
    outputs.write_text(REPORT, f"<!-- {outputs.SIGNATURE} -->\n{text}")
    click.echo(text)


if __name__ == "__main__":
    main()
