"""Are two programs one model? Their densities tell, at the draws of one and further out.

pair evaluates both, and measures rounding. terms finds the variables involved, and priors and joint the form
of their terms. supports finds truncations, and shift how far the posterior moves.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from trivet.diagnosis.ports.pair import Pair, Side
from trivet.diagnosis.ports.shift import shift_text
from trivet.diagnosis.ports.supports import Outskirts
from trivet.diagnosis.ports.terms import Terms, find_terms
from trivet.names import stem

__all__ = ["Match", "Mismatch", "Pair", "Side", "Terms", "examine", "find_terms"]

# The SD of a gap that an ODE solver's tolerance or a covariance's jitter may leave. Neither touches a prior.
_NUMERICAL, _NUMERICAL_IN_A_PRIOR = 1e-3, 1e-5


@dataclass(frozen=True)
class Mismatch:
    culprits: tuple[str, ...]
    form: str
    shift: str


@dataclass(frozen=True)
class Match:
    """Nothing that the densities show is held against either side."""

    caveat: str = ""  # why they aren't simply equal, as the end of a sentence about them


def examine(pair: Pair, *, one_language: bool, labels: Collection[str] = ()) -> Match | Mismatch:
    """`labels` are the variables whose order the user says means nothing."""
    if not pair.overlap:
        return Match("aren't both positive at the draws")
    outskirts, spread = Outskirts(pair), pair.spread
    cut, terms = outskirts.cut(), find_terms(pair) if spread else Terms()
    caveat = _excuse(pair, terms, one_language, labels) if spread else ""
    if spread and not caveat:
        bounded = [stem(pair.columns[cut.column].name)] if cut else []
        form = " ".join(filter(None, [terms.text, cut.text(pair) if cut else ""]))
        culprits = tuple(dict.fromkeys([*terms.culprits, *bounded]))
        return Mismatch(culprits, form or "The difference has no simple form.", shift_text(pair, cut))
    if cut:
        return Mismatch((stem(pair.columns[cut.column].name),), cut.text(pair), shift_text(pair, cut))
    if len(pair.shared) < len(pair.draws):
        return Match(caveat or "match where both are positive, but one has a further constraint")
    return Match(caveat or "match at the draws, and differ only beyond them" * outskirts.differ)


def _excuse(pair: Pair, terms: Terms, one_language: bool, labels: Collection[str]) -> str:
    """Why a gap that isn't constant accuses nobody, if it doesn't."""
    if terms.rescaled:
        return f"differ as {terms.rescaled} is centred in one and standardised in the other"
    if not terms.certain and pair.spread < (_NUMERICAL_IN_A_PRIOR if terms.in_a_prior else _NUMERICAL):
        return f"match to about {pair.spread:.0e}, which may be numerical error"
    if not terms.certain and set(terms.culprits) & set(labels):
        return "differ, but perhaps only in how they number the components"
    if not one_language and terms.culprits and all(_is_curved(pair, name) for name in terms.culprits):
        return f"differ only in {terms.culprits[0]}, whose constraint each language measures in its own way"
    return ""


def _is_curved(pair: Pair, name: str) -> bool:
    """Whether a variable lies on a curved surface, as a unit vector or a correlation's factor does."""
    columns = pair.variables[name]
    if any(pair.columns[at].kind != "tied" for at in columns):
        return False
    lengths = (pair.shared[:, columns] ** 2).sum(axis=1)
    return bool(np.ptp(lengths) < 1e-5 * lengths.max())
