"""Metropolis-Hastings steps for a group term's noise, in all of its independent clusters at once.

Cotter, Roberts, Stuart and White (2013), MCMC methods for functions: modifying old algorithms to
make them faster.
Derivation: docs/derivations.md, "Group effects, cluster by cluster".
"""

import math

from numpy.random import Generator

from trivet.engine import Array

from ..jit import Indices, inner
from ..target import Target, cluster_log_densities
from .accept import accepts


@inner
def step_clusters(
    target: Target,
    x: Array,
    term: int,
    noise: Array,
    clusters: Indices,
    step: float,
    repeats: int,
    scratch: Array,
    rng: Generator,
) -> tuple[float, float]:
    """Move `noise`, which is this term's part of the target's own.

    Returns what the log density gained, and the share accepted.
    clusters[i] is the cluster of noise[i]. `scratch` has four rows, each as long as the noise or more.
    """
    count = 0
    for i in range(len(noise)):
        count = max(count, clusters[i] + 1)
    previous, current, proposed, log_ratios = scratch[0], scratch[1], scratch[2], scratch[3]
    cluster_log_densities(target, x, term, current)
    gain, accepted = 0.0, 0
    for _ in range(repeats):
        # The proposal keeps N(0, variance) invariant. It is now and then far wider than the target.
        variance = 1 + 0.2 * math.sqrt(count / len(noise)) * math.expm1(rng.standard_exponential())
        kept, spread = math.sqrt(1 - step**2), step * math.sqrt(variance)
        for cluster in range(count):
            log_ratios[cluster] = 0.0
        for i in range(len(noise)):
            previous[i] = noise[i]
            noise[i] = kept * noise[i] + spread * rng.standard_normal()
            log_ratios[clusters[i]] += (noise[i] ** 2 - previous[i] ** 2) / (2 * variance)
        cluster_log_densities(target, x, term, proposed)
        for cluster in range(count):
            moves = accepts(log_ratios[cluster] + proposed[cluster] - current[cluster], rng)
            gain += proposed[cluster] - current[cluster] if moves else 0.0
            current[cluster] = proposed[cluster] if moves else current[cluster]
            log_ratios[cluster] = moves  # from here on, the decision
            accepted += moves
        for i in range(len(noise)):
            noise[i] = noise[i] if log_ratios[clusters[i]] else previous[i]
    return gain, accepted / (count * repeats)
