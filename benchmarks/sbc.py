"""How fast simulation-based calibration is, and how often it errs.

python benchmarks/sbc.py            writes reports/benchmark-sbc.md
python benchmarks/sbc.py --errors   writes reports/sbc-error-rates.md
"""

import io
import platform
import statistics
import subprocess
import sys
import time
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import click
import numpy as np
from scipy import signal, stats

import trivet
from trivet import demo
from trivet.calibration.assessment import assess, critical_values
from trivet.calibration.scores import rank_evidence
from trivet.report.markdown import table_markdown
from trivet.report.table import Table
from trivet.system import outputs, seeds
from trivet.system.jobs import run_jobs
from trivet.system.processes import usable_cores

REPORTS = Path(__file__).parents[1] / "reports"
TIMED = 10_000
ALPHAS = (0.05, 0.001)
REPLICATIONS, SAMPLES, AT_ONCE = 200, 50, 100
# One mean with a known SD, so that chains of any kind can start in the exact posterior.
MODEL = trivet.Model(
    "y ~ 0 + Intercept", {"y": [0.3, -1.2, 0.8]}, priors={"b": "normal(0, 1)", "sigma": "constant(1)"}
)


def autoregressive(shape, rng, correlation):
    """Stationary chains for a standard normal, along the first axis."""
    noise = rng.standard_normal(shape)
    noise[1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], noise, axis=0)


def walk(z, rng, stride):
    proposal = z + stride * rng.standard_normal(np.shape(z))
    return np.where(2 * rng.standard_exponential(np.shape(z)) > proposal**2 - z**2, proposal, z)


def metropolis(shape, rng):
    """It accepts about 0.08 of its proposals, so most draws are tied."""
    z = rng.standard_normal(shape[1:])
    return np.array([z := walk(z, rng, 16) for _ in range(shape[0])])


CHAINS = {
    "independent": partial(autoregressive, correlation=0.0),
    "autocorrelation 0.95": partial(autoregressive, correlation=0.95),
    "autocorrelation -0.9": partial(autoregressive, correlation=-0.9),
    "Metropolis with ties": metropolis,
}


def posterior(model):
    variance = 1 / (1 + len(model.y))
    return variance * model.y.sum(), np.sqrt(variance)


def sbc(chains, seed, replications=REPLICATIONS, shift=0.0, width=1.0):
    def sampler(model, samples, rng):
        mean, sd = posterior(model)
        return mean + sd * (shift + width * chains((samples,), rng))

    return trivet.sbc(MODEL, sampler, replications=replications, samples=SAMPLES, seed=seed, workers=1)


def geweke(seed):
    def step(model, state, rng):
        mean, sd = posterior(model)
        return [mean + sd * walk((state["b_Intercept"] - mean) / sd, rng, 2.4)]

    return trivet.geweke(MODEL, step, steps=4, replications=REPLICATIONS, seed=seed, workers=1)


def alarms(excess, alpha):
    """Whether a run that was judged at `alpha` would disagree at each of ALPHAS."""
    statistic = excess * critical_values(alpha, len(excess))
    return np.array([(statistic > critical_values(each, len(excess))).any() for each in ALPHAS], int)


def whole_call(test, seed):
    with redirect_stderr(io.StringIO()):
        result = test(seed)
    return alarms(result.assessment.excess, result.alpha)


def statistic_alone(chains, seed):
    """The alarms of many runs at once, each on one quantity, without a model or a sampler's overhead."""
    rng = np.random.default_rng(seed)
    draws = chains((SAMPLES, REPLICATIONS, 2, AT_ONCE), rng).transpose(1, 2, 0, 3)
    centres = np.zeros(AT_ONCE)
    gaps = np.array([rank_evidence(rng.standard_normal(AT_ONCE), pair, centres).gaps for pair in draws])
    runs = (assess(gaps[:, [run]], np.ones((1, 2)), ALPHAS[0]) for run in range(AT_ONCE))
    return sum(alarms(run.excess, ALPHAS[0]) for run in runs)


def row(label, task, runs, seed, each=1):
    """`label`, and how often `task` raised an alarm at each of ALPHAS."""
    tasks = [seeds.derive(seed, label, number) for number in range(runs // each)]
    cells = [label]
    for count in sum(run_jobs(task, tasks, label=label)).tolist():
        low, high = stats.binomtest(count, runs).proportion_ci()
        cells.append(f"{count:,} of {runs:,} ({100 * low:.2g}% to {100 * high:.3g}%)")
    return cells


def error_rates(runs, seed):
    alone = [
        row(kind, partial(statistic_alone, c), runs * AT_ONCE, seed, AT_ONCE) for kind, c in CHAINS.items()
    ]
    tests = {f"SBC, {kind}": partial(sbc, chains) for kind, chains in CHAINS.items()}
    tests["Geweke, a Metropolis step"] = geweke
    whole = [row(label, partial(whole_call, test), runs, seed) for label, test in tests.items()]
    caught = []
    for kind in ("independent", "Metropolis with ties"):
        test = partial(sbc, CHAINS[kind], replications=3 * REPLICATIONS)
        size = test(seed).resolution
        for fault, option in (("shifted", {"shift": size}), ("too narrow", {"width": np.exp(-size)})):
            task = partial(whole_call, partial(test, **option))
            label, _, found = row(f"{kind}, {fault} by {size:.2f}", task, runs // 2, seed)
            caught.append([label, found])
    header = ["chains", *(f"alpha {alpha:g}" for alpha in ALPHAS)]
    return [
        "# Error rates of the tests on simulated data",
        f"`python benchmarks/sbc.py --errors --runs {runs} --seed {seed}`. Brackets are exact 95% intervals.",
        f"False alarms of SBC's statistic, on {REPLICATIONS} replications of two correct chains of "
        f"{SAMPLES} draws:",
        table_markdown(Table(header, alone)),
        "The same through `trivet.sbc` and `trivet.geweke`, for a normal mean:",
        table_markdown(Table(header, whole)),
        f"Detection of a fault as large as SBC's stated resolution, on {3 * REPLICATIONS} replications:",
        table_markdown(Table(["chains", f"caught at alpha {ALPHAS[-1]:g}"], caught)),
    ]


def speed(seed, repeats=3):
    code = (
        "import trivet, trivet.demo; "
        f"print(trivet.sbc(trivet.demo.models()[2], replications={TIMED}, seed={seed}).sentence)"
    )
    trivet.sbc(demo.models()[2], replications=1, seed=seed)  # fills the compiler's cache
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        run = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, check=True)
        seconds.append(time.perf_counter() - start)
    cells = [
        f"{TIMED:,}",
        f"{statistics.median(seconds):.1f} s",
        ", ".join(f"{s:.1f}" for s in seconds),
        "60 s",
    ]
    return [
        "# Speed of simulation-based calibration",
        f"`python benchmarks/sbc.py --seed {seed}`, on {usable_cores()} cores ({platform.machine()}, "
        f"{platform.system()}). It times a whole process that runs `handrolled` on the demo's model ern3.",
        table_markdown(Table(["replications", "median", "runs", "target"], [cells])),
        run.stdout.strip(),
    ]


@click.command(help=__doc__)
@click.option("--errors", is_flag=True, help="Measure error rates instead of speed.")
@click.option("--runs", type=click.IntRange(min=10), default=60, help="Whole calls for each kind of chain.")
@click.option("--seed", type=int)
def main(errors, runs, seed):
    seed = seeds.resolve(seed)
    text = "\n\n".join(error_rates(runs, seed) if errors else speed(seed))
    path = REPORTS / ("sbc-error-rates.md" if errors else "benchmark-sbc.md")
    outputs.write_text(path, f"<!-- {outputs.SIGNATURE} -->\n{text}\n")
    print(text)


if __name__ == "__main__":
    main()
