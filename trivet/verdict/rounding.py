"""The digits that draws were saved with, read off the draws themselves.

A format is a pair: the step between values, as "%.3f" leaves it, and the significant digits, as "%.6g" does.
"""

import numpy as np

from trivet.engine import Array

EXACTLY = (0.0, 17.0)
_USUAL = (0.0, 6.0)  # the coarsest that common software writes by default
_TELLING = 8  # distinct values: fewer may be round by nature
_MOST_DIGITS = 12
_SAMPLED, _ENDS = 24, 4


def step_at(formats: Array, values: Array) -> Array:
    """The distance between neighbouring saved values, at each of values[name, ...]."""
    step, digits = (formats[:, part].reshape(-1, *[1] * (values.ndim - 1)) for part in range(2))
    decade = np.floor(np.log10(np.maximum(abs(values), 1e-280)))
    return np.maximum(step, np.where(digits > _MOST_DIGITS, 0, 10.0 ** (decade + 1 - digits)))


def grid_of(distinct: Array, counts: np.ndarray, runs: int) -> tuple[float, float]:
    """The coarsest format that holds these sorted values, which a chain took in so many runs of repeats."""
    sample = distinct[:: max(1, len(distinct) // _SAMPLED)]
    step, digits = _decimal_format(np.concatenate([sample, distinct[:_ENDS], distinct[-_ENDS:]]))
    if not 1 < len(distinct) <= runs / 4:
        return step, digits
    # Values recur, so they may lie on a grid that isn't decimal, such as a decimal one's square roots.
    middle = len(distinct) // 2
    gaps = np.diff(distinct[max(middle - 6, 0) : middle + 7])
    regular = len(gaps) < 3 or np.median(abs(np.diff(np.log(gaps)))) < 0.3
    if not regular or np.median(gaps) < 1.5 * step_at(np.array([[step, digits]]), distinct[middle, None])[0]:
        return step, digits
    well_used = np.diff(distinct)[np.minimum(counts[1:], counts[:-1]) >= 10]
    widest = max(np.median(gaps), well_used.max(initial=0))
    return float(2 * widest - np.median(gaps)), digits  # on an uneven grid, values aren't amid their cells


def _decimal_format(sample: Array) -> tuple[float, float]:
    sample = sample[(sample != 0) & (abs(sample) < 1e38)]
    if not len(sample):
        return 1.0, 2.0
    single = (sample == sample.astype(np.float32)).all() and (sample % 1).any()
    digits, places = 2, 0
    for value in abs(sample).tolist():
        mantissa, exponent = f"{value:.{6 if single else 14}e}".split("e")
        shown = len(mantissa.rstrip("0")) - 1
        if shown > _MOST_DIGITS:
            return EXACTLY
        digits, places = max(digits, shown), max(places, shown - 1 - int(exponent))
    return 10.0**-places, float(digits)


def rounding_of(grids: Array, distinct: Array) -> Array:
    """Each column's format, given its grid and its number of distinct values.

    A constant or a count is round by nature, so it is taken to be saved as the party's other columns are.
    """
    telling = distinct >= _TELLING
    fractional = grids[:, 0] < 1
    examples = grids[telling & fractional]
    usual = np.quantile(examples, 0.5, axis=0, method="nearest") if len(examples) else np.array(_USUAL)
    finer = np.column_stack([np.minimum(grids[:, 0], usual[0]), np.maximum(grids[:, 1], usual[1])])
    own = telling | (fractional & (distinct > 1) & (len(examples) == 0))
    return np.where(own[:, None], grids, finer)
