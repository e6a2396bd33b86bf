"""A jump between the two peaks that a narrow Student-t prior and a normal likelihood can make.

An independence sampler whose proposal is a mixture, as in Tierney (1994), Markov chains for exploring
posterior distributions.
Derivation: docs/derivations.md, "Between the prior's peak and the data's".
"""

import math

from numpy.random import Generator

from ..jit import inline


def student_height(df: float, scale: float) -> float:
    """A Student-t's density at its centre."""
    return math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / (math.sqrt(df * math.pi) * scale)


@inline
def _rarity(x: float, mean: float, sd: float, df: float, scale: float, height: float) -> float:
    """1 / the likelihood's density + 1 / the prior's, which is the proposal's over the target's."""
    of_likelihood = math.sqrt(2 * math.pi) * sd * math.exp(((x - mean) / sd) ** 2 / 2)
    spread = 1 + (x / scale) ** 2 / df
    return of_likelihood + (spread if df == 1 else spread ** ((df + 1) / 2)) / height


@inline
def jump(x: float, mean: float, sd: float, df: float, scale: float, height: float, rng: Generator) -> float:
    """The next x, for the target N(x | mean, sd) · t(x | df, 0, scale). `height` is from `student_height`."""
    if rng.random() < 0.5:
        proposed = mean + sd * rng.standard_normal()
    else:
        proposed = scale * rng.standard_normal() * math.sqrt(df / (2 * rng.standard_gamma(df / 2)))
    here, there = _rarity(x, mean, sd, df, scale, height), _rarity(proposed, mean, sd, df, scale, height)
    # Between points whose rarity overflows and the rest, nothing moves in either direction.
    return proposed if there * rng.random() < here < math.inf else x
