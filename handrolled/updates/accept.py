"""The Metropolis-Hastings decision.

Hastings (1970), Monte Carlo sampling methods using Markov chains and their applications.
"""

from numpy.random import Generator

from ..jit import inline


@inline
def accepts(log_ratio: float, rng: Generator) -> bool:
    """True with probability min(1, ratio), and never for NaN. Minus the log of a uniform is exponential."""
    return log_ratio > -rng.standard_exponential()
