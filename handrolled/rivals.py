"""The search for a second mode of the SDs, as uncentred or badly scaled varying slopes can have.

Guesses are values[1, scale]. Derivation: docs/derivations.md, "Uncentred slopes".
"""

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np

from trivet.engine import Array
from trivet.model import Model

from .design import triangular_factor
from .effects import OVERLAPPING
from .scales import Scales, scale_names

_MOST_STARTS = 16


def typical_sizes(design: Array) -> Array:
    sizes = np.sqrt(np.einsum("ij,ij->j", design, design) / len(design))
    return np.where(sizes > 0, sizes, 1)


def own_sizes_of(model: Model) -> dict[str, float]:
    """For each SD, the typical size of the part of its column that its factor's earlier columns leave."""
    sizes: dict[str, float] = {}
    for factor in dict.fromkeys(term.factor for term in model.terms):
        terms = [term for term in model.terms if term.factor == factor]
        Z = np.hstack([term.Z for term in terms])
        whole, own = typical_sizes(Z), abs(triangular_factor(Z, np.zeros(1), model.y).diagonal()[:-1])
        own = own / np.sqrt(len(Z))
        own = np.where((own > 1e-13 * whole) & (own < OVERLAPPING * whole), own, whole)
        sizes |= zip([name for term in terms for name in term.sds], own, strict=True)
    return sizes


def rival_guesses(model: Model, scales: Scales, values: Array) -> dict[int, float]:
    """Far smaller guesses at some SDs, by their places among the scales. Each may lead to a second mode.

    A slope's SD that suits the data can be far out in its prior, or put the intercept's SD there. The
    rival is that the slopes hardly vary, and their differences are noise.
    """
    names, own_sizes, rivals = scale_names(model), own_sizes_of(model), {}
    for term in model.terms:
        for name, size in zip(term.sds, typical_sizes(term.Z), strict=True):
            at = names.index(name)
            rival = min(values[0, at] * own_sizes[name] / size, 3 * model.priors[name].scale)
            if at in scales.learnt and rival < OVERLAPPING * values[0, at]:
                rivals[at] = rival
    return rivals


def _evened(scales: Scales, values: Array, held: Sequence[int]) -> Array:
    """The guess with each pooled SD that isn't `held` as large, for its column, as any in its pool.

    Uncorrelated slopes on a year can only vary if the intercepts in the year 0 vary enough to cancel them.
    """
    values = values.copy()
    shares = np.log(values[0, scales.learnt].clip(1e-300)) + scales.log_sizes
    firsts = np.flatnonzero(scales.partners)
    for first in (*firsts, *firsts[::-1]):  # along each pool, and back
        pair = [first, scales.partners[first]]
        shares[pair] = shares[pair].max()
    for at in {*firsts, *scales.partners[firsts]}:
        if scales.learnt[at] not in held:
            values[0, scales.learnt[at]] = np.exp(shares[at] - scales.log_sizes[at])
    return values


def rival_starts(scales: Scales, guess: Array, rivals: dict[int, float]) -> list[Array]:
    """The guess with combinations of its rivals in place, and then evened where that differs much."""
    choices, starts = [chosen for count in range(len(rivals)) for chosen in combinations(rivals, count)], []
    for chosen in [*choices[: _MOST_STARTS - 1], tuple(rivals)]:
        values = guess.copy()
        values[0, list(chosen)] = [rivals[at] for at in chosen]
        even = _evened(scales, values, chosen)
        starts += [values, even] if (even * OVERLAPPING > values)[values > 0].any() else [values]
    return starts


def climb(level: Callable[[], float], position: Array, scales: Scales, rivals: dict[int, float]) -> float:
    """Move the scales' position to the nearest peak of `level`, which reads it, and return its height.

    Those with no rival go first, and steps are too short to pass over a peak.
    """
    height, others = level(), np.flatnonzero(~np.isin(scales.learnt, list(rivals)))
    for free, step in product((others, np.arange(len(position))), (0.5, 0.15, 0.05)):
        for _ in range(30):
            before = height
            for at, change in product(free, (step, -step)):
                position[at] += change
                if (reached := level()) > height:
                    height = reached
                else:
                    position[at] -= change
            if not height > before + 0.01:
                break
    return height
