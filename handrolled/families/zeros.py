"""Families that give 0, or 0 and 1, a probability of their own, which is their last parameter."""

from typing import Any

from ..jit import inline
from ..vectors import log1mexp
from .continuous import CONTINUOUS
from .counts import COUNTS
from .links import Value
from .record import Family, Row
from .special import Tails, log_add_exp


def _inflated(base: Family, whole: bool) -> Family:
    """The base family's zeros, which it has only if its responses are `whole`, add to the others."""
    base_density, base_tails = base[:2]

    @inline
    def log_density(row: Row, *parameters: Any) -> float:
        zero = parameters[-1]
        level = zero.log_rest + base_density(row, *parameters[:-1])
        if row.y != 0:
            return level
        return log_add_exp(zero.log, level) if whole else zero.log

    @inline
    def tails(row: Row, *parameters: Any) -> Tails:
        zero, (below, above) = parameters[-1], base_tails(row, *parameters[:-1])  # type: ignore[misc]
        return log_add_exp(zero.log, zero.log_rest + below), zero.log_rest + above

    return Family(log_density, tails, base.dispersion)


def _hurdle(base: Family) -> Family:
    """The other counts come from the base family, cut off below 1."""
    base_density, base_tails = base[:2]

    @inline
    def log_share(row: Row, *parameters: Any) -> float:
        at_zero = base_density(Row(0.0, 0.0, 0.0, row.known), *parameters[:-1])
        return parameters[-1].log_rest - log1mexp(at_zero)

    @inline
    def log_density(row: Row, *parameters: Any) -> float:
        level = log_share(row, *parameters) + base_density(row, *parameters[:-1])
        return level if row.y != 0 else parameters[-1].log

    @inline
    def tails(row: Row, *parameters: Any) -> Tails:
        above = log_share(row, *parameters) + base_tails(row, *parameters[:-1])[1]  # type: ignore[misc]
        return log1mexp(above), above

    return Family(log_density, tails)


_beta = CONTINUOUS["beta"].log_density


@inline
def _zero_one_inflated_beta(row: Row, mu: Value, phi: Value, zoi: Value, coi: Value) -> float:
    at_end = zoi.log + (coi.log if row.y else coi.log_rest)
    between = zoi.log_rest + _beta(row, mu, phi)
    return between if 0 < row.y < 1 else at_end


WITH_ZEROS = {
    "zero_inflated_poisson": _inflated(COUNTS["poisson"], whole=True),
    "zero_inflated_negbinomial": _inflated(COUNTS["negbinomial"], whole=True),
    "zero_inflated_binomial": _inflated(COUNTS["binomial"], whole=True),
    "zero_inflated_beta": _inflated(CONTINUOUS["beta"], whole=False),
    "hurdle_gamma": _inflated(CONTINUOUS["gamma"], whole=False),
    "hurdle_lognormal": _inflated(CONTINUOUS["lognormal"], whole=False),
    "hurdle_poisson": _hurdle(COUNTS["poisson"]),
    "hurdle_negbinomial": _hurdle(COUNTS["negbinomial"]),
    "zero_one_inflated_beta": Family(_zero_one_inflated_beta, None, ("phi", -1)),
}
