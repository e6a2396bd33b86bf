"""What a family's entry holds, and what its functions are given."""

from collections.abc import Callable
from typing import NamedTuple

from .special import Tails


class Row(NamedTuple):
    y: float
    log_y: float
    log_rest: float  # of 1 - y
    known: float  # the trials, the squared standard error, or the number of categories


class Family(NamedTuple):
    """Both functions take a `Row`, and then a `Value` for each parameter in the family's record.

    A log density may leave out terms that have no parameter, but a count's must be exact at 0.
    """

    log_density: Callable[..., float]
    tails: Callable[..., Tails] | None = None  # for cens() and trunc()
    # Only for speed: the parameter, and its power, to which the variance of a row's estimate of η is
    # roughly proportional.
    dispersion: tuple[str, int] | None = None
