"""Time what users wait for, and write reports/benchmark-interfaces.md.

CONDA_PREFIX is a conda environment with CmdStan, which the plain script compiles in:
micromamba create -p CONDA_PREFIX -c conda-forge cmdstan

RELEASE is the `trivet` command of the last release, installed in an environment of its own.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

import trivet
from benchmarks.interfaces.cases import LARGE, USUAL, Shape
from trivet import demo
from trivet.report.markdown import table_markdown
from trivet.report.table import Table
from trivet.study.gibbs import Gibbs
from trivet.system import outputs, seeds
from trivet.system.processes import usable_cores

ROOT = Path(__file__).parents[2]
TRIVET = Path(sys.executable).with_name("trivet")
REPORT = ROOT / "reports" / "benchmark-interfaces.md"
RELEASED = "136c11a"
AWKWARD = ROOT.parent / "shared" / "faults" / "models"
ASSERTION = """
import numpy as np, trivet, trivet.engine
model = trivet.Model.from_file({!r})
engine = trivet.engine.load("handrolled")(model)
def test_it():
    trivet.assert_agrees(lambda _, count, rng: engine.sample([rng.integers(2**31)], count).draws[0], model)
"""


def timed(*command, **variables):
    """Anything but agreement is an error."""
    start = time.perf_counter()
    subprocess.run([*map(str, command)], stdout=subprocess.DEVNULL, check=True, env=os.environ | variables)
    click.echo(f"{(seconds := time.perf_counter() - start):6.1f} s: {' '.join(map(str, command))}", err=True)
    return seconds


def median_time(*command, repeats=3):
    return statistics.median(timed(*command) for _ in range(repeats))


def warm_time(command, model, **variables):
    timed(command, "check", model, "--resolution", 1, "--seed", 1, **variables)
    return timed(command, "check", model, "--seed", 1, **variables)


def first_demo(clone, commit, *options, **variables):
    """From a fresh clone and an empty cache, by the command in that commit's README."""
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", commit], check=True)
    command = ["uv", "run", *options, "--quiet", "--directory", clone, "trivet", "demo", "--seed", 1]
    return timed(*command, **variables)


def usual_checks(folder, rng, prefix, release):
    script = ["micromamba", "run", "-p", prefix, sys.executable, Path(__file__).with_name("plain_script.py")]
    cache, rows = Path(os.environ["TRIVET_CACHE"]), []
    for number, shape in enumerate(USUAL):
        model = shape.write(folder / str(number), rng)
        for compiled in (cache / "pymc", cache / "stan" / "programs"):
            shutil.rmtree(compiled, ignore_errors=True)
        cold, warm = (timed(TRIVET, "check", model, "--seed", 1) for _ in range(2))
        plain = timed(*script, model.with_name("data.csv"), shape.family, *["slopes"] * shape.slopes)
        before = warm_time(release[0], model, TRIVET_CACHE=str(release[1]))
        rows.append([shape.name, warm, before, before / warm, cold, plain, plain / cold])
    medians = np.median([row[1:] for row in rows], axis=0)
    header = ["model", "check", "release", "times faster", "first check", "plain script", "times faster"]
    return Table(
        header, [[name, *(f"{x:.1f}" for x in rest)] for name, *rest in [*rows, ["median", *medians]]]
    )


def assertion_overhead(repeats=12):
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


def other_waits(folder, rng):
    """Each is the work, its seconds and its target."""
    for number, shape in enumerate(LARGE):
        smaller = Shape(shape.family, 2000, shape.columns, (40,)).write(folder / f"small{number}", rng)
        timed(TRIVET, "check", smaller, "--resolution", 1)  # which compiles all that the large one needs
        model = shape.write(folder / f"large{number}", rng)
        yield f"check: {shape.name}", timed(TRIVET, "check", model, "--seed", 1), 90
    for name in ("five_studies", "no_variance", "sparse_counts") if AWKWARD.exists() else ():
        yield f"check: {name}", warm_time(TRIVET, AWKWARD / f"{name}.toml"), 10
    small = Shape("gaussian", 81, 3).write(folder / "small", rng)
    timed(TRIVET, "check", small, "--resolution", 1)
    yield "check: gaussian, 81 × 3", median_time(TRIVET, "check", small), 5
    yield "fit: the same", median_time(TRIVET, "fit", small), None
    grouped = Shape("bernoulli", 600, 3, (20,))
    (test := folder / "test_one.py").write_text(ASSERTION.format(str(grouped.write(folder / "test", rng))))
    pytest = [sys.executable, "-m", "pytest", "--rootdir", folder, test]
    yield f"pytest, a first assert_agrees: {grouped.name}", timed(*pytest), None
    yield "pytest, the same again", timed(*pytest), None
    yield "a repeated assert_agrees in Python, less the sampler: 81 × 4", assertion_overhead(), 0.2
    yield "trivet --help", median_time(TRIVET, "--help", repeats=5), 0.2


@click.command(help=__doc__)
@click.argument("conda_prefix", type=click.Path(exists=True))
@click.argument("release", type=click.Path(exists=True))
@click.option("--release-cache", type=click.Path(), help="The release's TRIVET_CACHE, to keep between runs.")
@click.option("--seed", type=int, help="Of the generated data.")
def main(conda_prefix, release, release_cache, seed):
    seed = seeds.resolve(seed)
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["TRIVET_CACHE"] = str(folder / "cache")
        before = first_demo(folder / "old", RELEASED, TRIVET_CACHE=str(folder / "old_cache"))
        now = first_demo(folder / "clone", "HEAD", "--no-dev")  # the later runs go on to use its cache
        waits = [
            ("a first trivet demo, from a fresh clone with no CmdStan", now, round(before / 2, 1)),
            ("the same, in the release", before, None),
        ]
        usual = usual_checks(folder, rng, conda_prefix, (release, release_cache or folder / "release"))
        waits += other_waits(folder, rng)
    others = Table(
        ["work", "seconds", "target"], [[work, f"{s:.3g}", f"{goal or ''}"] for work, s, goal in waits]
    )
    text = f"""\
# What users wait for

`python -m benchmarks.interfaces CONDA_PREFIX RELEASE --seed {seed}`, on {usable_cores()} cores. Figures are
seconds of wall time, and commands are timed as whole processes. The data are generated from the seed. Waits
of a few seconds are medians, and the rest are single runs.

## A default check

"Check" and "release" have warm caches, and the target is a median of 5 times faster. A "first check" compiles
its PyMC and Stan programs. So does the plain script, which draws 4 × 1,000 from each and gives no verdict.

{table_markdown(usual)}

## Other waits

All but the demo have their programs compiled already. The demo's Python packages are already downloaded.

{table_markdown(others)}
"""
    outputs.write_text(REPORT, f"<!-- {outputs.SIGNATURE} -->\n{text}")
    click.echo(text)


if __name__ == "__main__":
    main()
