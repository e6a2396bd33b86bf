"""Arithmetic that the compiler can run on several rows at once.

The C library's exp and log take one number at a time, and would be most of a likelihood's cost.
These agree with them to the last few bits.
"""

import math

import numpy as np

from trivet.engine import Array

from .jit import inline, summing

_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first multiplies exactly
_ROUNDER = 1.5 * 2.0**52  # adding it rounds a number to an integer, and leaves that in the lowest bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_EXPM1_SERIES = tuple(1 / math.factorial(power) for power in range(14, 0, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@inline
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule for the odd and the even powers apart, so that neither waits for the other."""
    odd, even = coefficients[0], coefficients[1]
    for i in range(1, len(coefficients) // 2):
        odd, even = odd * (x * x) + coefficients[2 * i], even * (x * x) + coefficients[2 * i + 1]
    return odd * x + even


@inline
def exp(x: float) -> float:
    """eˣ = 2ⁿ·eʳ for a small r. It levels off where eˣ would overflow or underflow."""
    x = -708.0 if x < -708.0 else x
    x = 709.0 if x > 709.0 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    n = rounded - _ROUNDER
    power_of_two = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return polynomial(_EXP_SERIES, x - n * _LOG_2_HIGH - n * _LOG_2_LOW) * power_of_two


@inline
def expm1(x: float) -> float:
    near, far = x * polynomial(_EXPM1_SERIES, x), exp(x) - 1
    return near if abs(x) < 0.35 else far


@inline
def _log(whole: float, excess: float) -> float:
    """log(whole) = n·log 2 + 2·atanh(f / (2 + f)), where whole = 1 + excess = 2ⁿ·(1 + f)."""
    exponent = np.int64(np.uint64(np.float64(whole * math.sqrt(2)).view(np.int64)) >> np.uint64(52)) - 1023
    n = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    fraction = np.int64(np.float64(whole).view(np.int64) - (exponent << 52)).view(np.float64) - 1
    f = excess if n == 0 else fraction
    ratio = f / (2 + f)
    return n * math.log(2) + ratio * polynomial(_ATANH_SERIES, ratio * ratio) + (excess - excess)  # keeps NaN


@inline
def log1p(x: float) -> float:
    """For x above -1."""
    return _log(1 + x, x)


@inline
def log_in_parts(whole: float, excess: float) -> float:
    """The log of a number that is given both as it is and less 1, so that no digits are lost near 0 or 1."""
    result = _log(whole, excess)
    return result if whole > 0 else -math.inf if whole == 0 else math.nan


@inline
def log(x: float) -> float:
    return log_in_parts(x, x - 1)


@inline
def log1mexp(x: float) -> float:
    """log(1 - eˣ)."""
    return log_in_parts(-expm1(x), -exp(x))


@inline
def copy(source: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@inline
def equal(left: Array, right: Array) -> bool:
    same = True
    for i in range(len(left)):
        same &= left[i] == right[i]
    return same


@inline
def add_multiple(multiple: float, values: Array, out: Array) -> None:
    for i in range(len(values)):
        out[i] += multiple * values[i]


@summing
def total(values: Array) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@summing
def dot(left: Array, right: Array) -> float:
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@inline
def combine(origin: Array, vectors: Array, weights: Array, out: Array) -> None:
    """out = origin + Σⱼ weights[j]·vectors[j]. Taking four at a time saves passes over `out`."""
    copy(origin, out)
    whole = len(vectors) - len(vectors) % 4
    for j in range(0, whole, 4):
        a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        first, second, third, fourth = vectors[j], vectors[j + 1], vectors[j + 2], vectors[j + 3]
        for i in range(len(out)):
            out[i] += a * first[i] + b * second[i] + c * third[i] + d * fourth[i]
    for j in range(whole, len(vectors)):
        add_multiple(weights[j], vectors[j], out)
