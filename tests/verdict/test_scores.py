"""The bound that a density's gradient puts on how far draws are from it."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from trivet.verdict.scores import BATCHES, misfit

COUNT, SIZE = 200 * BATCHES, 12
ROOT = np.linalg.cholesky(0.6 ** abs(np.subtract.outer(range(SIZE), range(SIZE))))


def normal_misfit(change, seed):
    """The parameters are correlated, and the coordinates are a rotation of them, as an engine's are."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((COUNT, SIZE)) @ ROOT.T
    change(values)
    coordinates = np.linalg.solve(ROOT, values.T).T @ np.linalg.qr(rng.standard_normal((SIZE, SIZE))).Q
    return misfit(*(one.astype(np.float32) for one in (values, coordinates, -coordinates)))


def shifted(values):
    values += 0.0625 * (ROOT @ ROOT.T)[3]  # the rest follow, so no conditional of theirs is off


def widened(values):
    values += 0.0625 * values[:, [3]] * (ROOT @ ROOT.T)[3]


def short_tailed(values):
    values += (ndtri(ndtr(values[:, [3]]) * 0.989) - values[:, [3]]) * (ROOT @ ROOT.T)[3]


def decorrelated(values):
    values[:, 0] = 0.0625 * values[:, -1] + np.sqrt(1 - 0.0625**2) * values[:, 0]


@pytest.mark.parametrize("seed", range(5))
def test_right_draws_are_within_the_resolution(seed):
    found = normal_misfit(lambda values: None, seed)
    assert 0.02 < found.bound < 0.05 and not found.is_real


@pytest.mark.parametrize("change", [shifted, widened, short_tailed, decorrelated])
def test_a_fault_of_a_quarter_more_never_is(change):
    assert min(normal_misfit(change, seed).bound for seed in range(5)) > 0.05


@pytest.mark.parametrize(("shape", "fits"), [(3, True), (3.12, False)])
def test_a_skewed_parameter_on_its_log_scale(shape, fits):
    values = np.random.default_rng(1).gamma(shape, size=(4 * COUNT, 1))
    found = misfit((values - 3) / 3**0.5, np.log(values), 3 - values)
    assert (found.bound < 0.05, found.is_real) == (fits, not fits)


def test_an_edge_that_the_gradient_doesnt_show_is_no_fit():
    values = abs(np.random.default_rng(1).standard_normal((COUNT, 1)))
    assert misfit(values - 0.8, values.copy(), -values).is_real


def test_many_parameters_dont_flatter_the_draws():
    values = np.random.default_rng(1).standard_normal((40 * BATCHES, 400)).astype(np.float32)
    found = misfit(values.copy(), values.copy(), -values)
    z = found.sizes / found.errors
    assert np.mean(z**2) == pytest.approx(1, abs=0.15)
