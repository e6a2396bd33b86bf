"""The special functions that densities and distribution functions need. All work on the log scale.

Those that are `inline` have no loops of varying length, so they too run on several rows at once.
"""

import math

from ..jit import inline, inner
from ..vectors import exp, log, log1mexp, log1p, log_in_parts, polynomial

type Tails = tuple[float, float]  # log P(Y ≤ y) and log P(Y > y)

LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_SHIFT = 8  # Stirling's series is accurate from here on
_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
# Chebyshev's interpolant of exp(z² / 2) Φ(-z) / t, in powers of 2t - 1, for t = 1 / (1 + z / 5).
_MILLS = (
    *(5.005858838558197e-10, -6.458139978349209e-09, -6.098707672208553e-09, 7.332964742090548e-08),
    *(6.496384230558762e-08, -5.389389798438059e-07, -7.946934601932296e-07, 3.325980503632308e-06),
    *(9.951960180387687e-06, -1.1870730973839726e-05, -0.00010897965814393725, -0.00015957504373531606),
    *(0.0005986753300440739, 0.004159013537026946, 0.01382372774332161, 0.03300407322037496),
    *(0.06270663133418228, 0.09906112319440677, 0.1330765005780119, 0.15383860995001047),
)
_MOST_TERMS, _CONVERGED = 300_000, 1e-15


@inline
def softplus(x: float) -> float:
    return (x + abs(x)) / 2 + log1p(exp(-abs(x)))


@inline
def log_add_exp(a: float, b: float) -> float:
    return (a if a > b else b) + log1p(exp(-abs(a - b)))


@inline
def stirling(x: float) -> float:
    """log Γ(x) - (x - ½) log x + x - ½ log 2π, for x of 8 or more."""
    inverse = 1 / x
    return inverse * polynomial(_STIRLING, inverse * inverse)


@inline
def _shift_product(x: float) -> float:
    """Γ(x + 8) / Γ(x), as the products of the outer, next and so on of its factors."""
    outer = x * (x + 7)
    return outer * (outer + 6) * ((outer + 10) * (outer + 12))


@inline
def log_gamma(x: float) -> float:
    product, shifted = (_shift_product(x), x + _SHIFT) if x < _SHIFT else (1.0, x)
    return (shifted - 0.5) * log(shifted) - shifted + LOG_ROOT_2PI + stirling(shifted) - log(product)


@inline
def log_rising(x: float, count: float) -> float:
    """log Γ(x + count) - log Γ(x), without the cancellation of a large x."""
    ratio, shifted = (_shift_product(x) / _shift_product(x + count), x + _SHIFT) if x < _SHIFT else (1.0, x)
    main = (shifted + count - 0.5) * log1p(count * (1 / shifted)) + count * (log(shifted) - 1)
    return main + stirling(shifted + count) - stirling(shifted) + log(ratio)


@inline
def log_scaled_normal_cdf(z: float) -> float:
    """log Φ(z), plus z² / 2 where z is negative."""
    t = 5 / (5 + abs(z))
    scaled = t * polynomial(_MILLS, 2 * t - 1)
    tail = scaled * exp(-z * z / 2)
    whole, excess = (scaled, scaled - 1) if z < 0 else (1 - tail, -tail)
    return log_in_parts(whole, excess)


@inline
def log_normal_cdf(z: float) -> float:
    return log_scaled_normal_cdf(z) - (z * z / 2 if z < 0 else 0.0)


@inner
def gamma_tails(shape: float, x: float) -> Tails:
    """Of a gamma distribution with a rate of 1. DLMF 8.7.1 gives the series, and 8.9.2 the fraction."""
    if x <= 0:
        return -math.inf, 0.0
    front = shape * log(x) - x - log_gamma(shape)
    if x < shape + 1:
        term = total = 1 / shape
        for n in range(1, _MOST_TERMS):
            term *= x / (shape + n)
            total += term
            if not term > _CONVERGED * total:
                return front + log(total), log1mexp(front + log(total))
        return math.nan, math.nan
    b = x + 1 - shape
    c, d, fraction = math.inf, 1 / b, 1 / b
    for n in range(1, _MOST_TERMS):  # Lentz's method
        a, b = n * (shape - n), b + 2
        c, d = b + a / c, 1 / (b + a * d)
        fraction *= c * d
        if not abs(c * d - 1) > _CONVERGED:
            return log1mexp(front + log(fraction)), front + log(fraction)
    return math.nan, math.nan


@inner
def beta_tails(a: float, b: float, log_x: float, log_rest: float) -> Tails:
    """Of a beta distribution at x, from the logs of x and 1 - x. DLMF 8.17.22 gives the fraction."""
    mirrored = exp(log_x) > (a + 1) / (a + b + 2)
    if mirrored:
        a, b, log_x, log_rest = b, a, log_rest, log_x
    x, near = exp(log_x), math.nan
    d = 1 / (1 - (a + b) * x / (a + 1))
    c, fraction = 1.0, d
    for m in range(1, _MOST_TERMS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1 + term / c, 1 / (1 + term * d)
            fraction *= c * d
        if not abs(c * d - 1) > _CONVERGED:
            log_beta = log_gamma(min(a, b)) - log_rising(max(a, b), min(a, b))
            near = a * log_x + b * log_rest - log_beta + log(fraction / a)
            break
    return (log1mexp(near), near) if mirrored else (near, log1mexp(near))
