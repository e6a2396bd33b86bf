import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from trivet.stan.tuning.rough_density import QUICK

CHANCES = np.array([-0.1, 0, 1e-30, 0.3, 1, 1.1, np.nan])
ARGUMENTS = {
    "bernoulli": ([0, 1], [CHANCES]),
    "poisson": ([0, 1, 400], [np.array([-1, 0, 0.2, 350, np.nan])]),
    "nbinom": ([0, 1, 400], [np.array([-1, 0.01, 3, 1e5])[:, None], CHANCES]),
}


@pytest.mark.parametrize("name", QUICK)
def test_a_quick_density_is_scipy_s_even_out_of_range(name):
    counts, arguments = ARGUMENTS[name]
    y = np.reshape(counts, (-1, 1, 1)).astype(float)
    with np.errstate(all="ignore"):
        found, expected = QUICK[name](y, *arguments), getattr(stats, name).logpmf(y, *arguments)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_loading_the_engines_leaves_scipy_s_slow_parts_alone():
    code = (
        "import sys, trivet.harness, trivet.engine\n"
        "for name in 'handrolled', 'pymc', 'stan', 'exact': trivet.engine.load(name)\n"
        "print(*{'scipy.stats', 'scipy.optimize', 'scipy.integrate', 'scipy.interpolate'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
