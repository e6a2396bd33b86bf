"""What the tests of every language share."""

from pathlib import Path

import numpy as np

import trivet
from trivet.runner import columns_of

HERE = Path(__file__).parent
CENTRES = [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]
DATA = {"K": 0, "centres": CENTRES, "top": 2.5, "wall": 1000, "flat": 0}
DATA |= {"M": 1, "weights": [1], "means": [[0, 0]], "sds": [1]}


def kinds(**changes):
    return trivet.Program(HERE / "kinds.stan", DATA | changes)


def drawn(runner, samples=1000, starts=None):
    """Every column's draws by name, as [chain, draw], and the run."""
    columns = [*columns_of(runner.variables), *runner.derived]
    run = runner.engine(runner.engines[0], columns, starts).sample([1, 2, 3, 4], samples)
    return dict(zip(columns, np.moveaxis(run.draws, -1, 0), strict=True)), run


def assert_mean(draws, expected, within):
    """Within five Monte Carlo errors, by batch means, which must be sharper than `within`."""
    batches = np.reshape(draws, (40, -1)).mean(axis=1)
    error = batches.std(ddof=1) / np.sqrt(len(batches))
    assert abs(batches.mean() - expected) < 5 * error < within, (batches.mean(), expected, error)


def supports(runner):
    return {one.name: one.support for one in runner.variables}


def to_six_digits(points):
    return np.vectorize(lambda value: float(f"{value:.6g}"))(points)
