"""The families whose response is one of the categories 1, 2, and so on."""

from collections.abc import Callable

from trivet.engine import Array

from ..jit import inline
from ..vectors import exp, log, log1mexp
from .links import LINKS, Value
from .record import Row


def cumulative(link: str) -> Callable[..., float]:
    """A row's log density. Its `position` is η less its category's upper threshold, or else the last one.

    `gap` is the distance between the category's two thresholds.
    """
    distribution = LINKS[link].inverse

    @inline
    def log_density(row: Row, position: Value, gap: Value, disc: Value) -> float:
        upper = distribution(-disc.value * position.value)
        lower = distribution(-disc.value * (position.value + gap.value))
        high = lower.log > lower.log_rest  # then the upper tails' difference keeps more digits
        larger, smaller = (lower.log_rest, upper.log_rest) if high else (upper.log, lower.log)
        between = larger + log1mexp(smaller - larger)
        return upper.log if row.y == 1 else upper.log_rest if row.y == row.known else between

    return log_density


@inline
def categorical(y: Array, etas: Array, first: int, out: Array, highest: Array) -> None:
    """The log densities of the rows from `first` on. The first category's η is 0, and isn't in etas."""
    for i in range(len(y)):
        highest[i] = 0.0
    for at in range(len(etas)):
        eta = etas[at, first:]
        for i in range(len(y)):
            highest[i] = eta[i] if eta[i] > highest[i] else highest[i]
    for i in range(len(y)):
        out[i] = exp(-highest[i])
    for at in range(len(etas)):
        eta = etas[at, first:]
        for i in range(len(y)):
            out[i] += exp(eta[i] - highest[i])
    for i in range(len(y)):
        out[i] = -log(out[i]) - highest[i]
    for at in range(len(etas)):
        eta = etas[at, first:]
        for i in range(len(y)):
            out[i] += eta[i] if y[i] == at + 2 else 0.0
