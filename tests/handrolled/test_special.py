"""The compiled special functions against SciPy's, far into their tails."""

import numba
import numpy as np
from scipy import special, stats
from trivet.handrolled import vectors
from trivet.handrolled.families import special as own


def test_logs_and_normal_tails():
    log, log1mexp, log_normal_cdf = vectors.log, vectors.log1mexp, own.log_normal_cdf
    each = numba.njit(lambda x: (log(x), log1mexp(-x), log_normal_cdf(-x), log_normal_cdf(x)))
    x = np.r_[np.geomspace(1e-200, 1e100, 3000), np.linspace(0.01, 30, 3000)]
    log_rest = np.where(x < 1, np.log(-np.expm1(-x)), np.log1p(-np.exp(-np.maximum(x, 1))))
    expected = np.column_stack([np.log(x), log_rest, special.log_ndtr(-x), special.log_ndtr(x)])
    np.testing.assert_allclose([each(one) for one in x], expected, rtol=1e-12, atol=1e-300)
    assert each(0.0)[:2] == (-np.inf, -np.inf)
    assert np.isnan([*each(-1.0)[:2], *each(np.nan)]).all()


def test_gamma_functions():
    log_gamma, log_rising = own.log_gamma, own.log_rising
    each = numba.njit(lambda x: (log_gamma(x), log_rising(x, 0.0), log_rising(x, 300.0)))
    x = np.r_[np.geomspace(1e-100, 1e100, 1000), np.linspace(0.1, 20, 1000)]
    expected = np.column_stack([special.gammaln(x), 0 * x, np.log(x[:, None] + np.arange(300)).sum(axis=1)])
    np.testing.assert_allclose([each(one) for one in x], expected, rtol=1e-13, atol=1e-13)


def test_incomplete_gamma_and_beta_functions():
    gamma_tails, beta_tails = own.gamma_tails, own.beta_tails
    each = numba.njit(lambda a, b, x, p: gamma_tails(a, x) + beta_tails(a, b, np.log(p), np.log1p(-p)))
    rng = np.random.default_rng(0)
    (a, b), levels = 10 ** rng.uniform(-0.5, 4, (2, 2000)), special.expit(rng.uniform(-40, 12, 2000))
    x, p = stats.gamma.ppf(levels, a), stats.beta.ppf(levels, a, b).clip(0, 1 - 1e-9)
    tails = (
        special.gammainc(a, x),
        special.gammaincc(a, x),
        special.betainc(a, b, p),
        special.betaincc(a, b, p),
    )
    np.testing.assert_allclose(np.exp(list(map(each, a, b, x, p))), np.transpose(tails), rtol=1e-9)
