"""How far draws can be from a density, going by its gradient at them.

Right draws satisfy Stein's identity, E[f(u) · g + div f(u)] = 0, for any smooth field f, where g is the
gradient of the log density in the coordinates u. For each parameter, let `a` be the straight line in u
that predicts it best, and `s` the slope of the log density in the direction that raises it. Under a normal
posterior s = -a, and the terms below are then exactly the errors in a's mean, SD, tails and correlations.
Under any other they still have the mean 0, but respond less, and that response is measured.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from trivet.engine import Array

BATCHES = 128
_SURE = 2.0  # standard errors added to each estimate. A little over 95% allows for a second attempt
_TAIL, _TAIL_UNIT, _TAIL_DECAY = 0.025, 0.175, 1.5  # the unit is the share that makes a resolution of 1
_MOST_FITTED, _MOST_PAIRED, _COLUMNS_AT_ONCE = 8000, 40, 32


@dataclass(frozen=True)
class Misfit:
    """Each identity's estimate and its standard error, in the units of a resolution."""

    sizes: Array
    errors: Array

    @property
    def bound(self) -> float:
        """Draws that are further off than this would have been caught 95 times in 100."""
        return float(np.nan_to_num(self.sizes + _SURE * self.errors, nan=np.inf).max())

    @property
    def is_real(self) -> bool:
        """Whether it is too large for chance, so that more draws are of no use."""
        return not (self.sizes < 6 * self.errors).all()


@np.errstate(all="ignore")
def misfit(values: Array, coordinates: Array, gradient: Array) -> Misfit:
    """Rows are draws, in their chains' order, and a multiple of BATCHES. The first columns are paired.

    `values` are the parameters, standardised. The other two are overwritten.
    """
    spread = coordinates.std(axis=0)
    coordinates -= coordinates.mean(axis=0)
    coordinates /= spread
    gradient *= spread
    halves = np.split(np.arange(len(values)), 2)

    def lines(own: np.ndarray, other: np.ndarray) -> tuple[Array, Array, Array]:
        """Each half's lines are fitted to the other, or they would flatter the draws."""
        fitted, rows = other[:: -(-len(other) // _MOST_FITTED)], slice(own[0], own[-1] + 1)
        weights, directions = _lines(coordinates[fitted], values[fitted])
        paired = weights[:, :_MOST_PAIRED].T @ directions[:, :_MOST_PAIRED]
        return weights.T @ coordinates[rows].T, directions.T @ gradient[rows].T, paired

    with ThreadPoolExecutor(2) as pool:
        positions, slopes, paired = zip(*pool.map(lines, halves, halves[::-1]), strict=True)
        a, s = np.hstack(positions), np.hstack(slopes)  # [parameter, draw]
        some = [slice(at, at + _COLUMNS_AT_ONCE) for at in range(0, len(a), _COLUMNS_AT_ONCE)]
        found = [
            one for part in pool.map(lambda at: [*_margins(values.T[at], a[at], s[at])], some) for one in part
        ]
    found.append(_pairs(a[:_MOST_PAIRED], s[:_MOST_PAIRED], np.array(paired)))
    sizes, errors = np.hstack(found)
    return Misfit(sizes, errors)


def _lines(coordinates: Array, values: Array) -> tuple[Array, Array]:
    """Each parameter's regression and its direction, as [coordinate, parameter]. Their product is 1."""
    centred = coordinates - coordinates.mean(axis=0)
    covariance = (centred.T @ centred).astype(float) / len(centred) + 1e-4 * np.eye(centred.shape[1])
    directions = (centred.T @ values).astype(float) / len(centred)
    weights = linalg.solve(covariance, directions, assume_a="pos", check_finite=False)
    size = np.sqrt((weights * directions).sum(axis=0))
    return (weights / size).astype(np.float32), (directions / size).astype(np.float32)


def _margins(values: Array, a: Array, s: Array) -> Iterator[Array]:
    yield _measured(s, values, 1)
    bent = np.tanh(a / 3)  # which keeps a long tail from drowning the rest
    yield _measured(3 * bent * s + 1 - bent**2, 9 * bent**2, 1.5)
    for way in (1, -1):
        cut = np.quantile(way * a[:, :: 1 + a.shape[1] // 5000], 1 - _TAIL, axis=1, keepdims=True)
        short = np.minimum(way * a - cut.astype(np.float32), 0)
        field, beyond = np.exp(_TAIL_DECAY * short), short == 0
        yield _measured(
            field * (way * s + np.float32(_TAIL_DECAY) * ~beyond), beyond.astype(np.float32), _TAIL_UNIT
        )


def _measured(terms: Array, statistic: Array, unit: float) -> Array:
    """Tilting the draws towards a statistic moves a term's mean by their covariance."""
    statistic = statistic - statistic.mean(axis=1, keepdims=True)
    response = abs(np.einsum("ij,ij->i", terms, statistic)) / np.einsum("ij,ij->i", statistic, statistic)
    return _averaged(terms.reshape(len(terms), BATCHES, -1).mean(axis=2).T) / (response * unit)


def _pairs(a: Array, s: Array, paired: Array) -> Array:
    """`paired` is [half, i, j], i's regression times j's direction, which is their correlation."""
    a, s = (part.reshape(len(part), BATCHES, -1).transpose(1, 0, 2) for part in (a, s))
    products = np.repeat(paired, BATCHES // 2, axis=0)
    terms = a @ s.mT / a.shape[2] + products
    widths = np.diagonal(terms, axis1=1, axis2=2)[:, :, None]
    terms = terms - products * widths
    first, second = np.triu_indices(a.shape[1], 1)
    return _averaged((terms + terms.mT)[:, first, second] / 2)


def _averaged(means: Array) -> Array:
    """The size of the mean of [batch, identity], and its standard error."""
    return np.array([abs(means.mean(axis=0, dtype=float)), means.std(axis=0, ddof=1) / np.sqrt(len(means))])
