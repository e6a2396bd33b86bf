"""Every test between two parties, and how the false alarms that are allowed are shared among them."""

from dataclasses import replace
from math import comb

import numpy as np

from trivet.verdict.dependence_tests import DependenceTests
from trivet.verdict.margin_tests import MarginTests
from trivet.verdict.summary import Summary
from trivet.verdict.tests import Tests

# Each kind of test has a fixed share, so that a screen of millions of pairs doesn't blunt the margins.
_MARGINS, _CORRELATIONS, _TAILS, _JOINT_SHAPES, _DERIVED = 0.52, 0.28, 0.07, 0.08, 0.05
_MOST_BLURRED = 0.5  # SDs: a derived quantity whose step from rounding is larger has noise in its tails too


def differences(first: Summary, second: Summary, *, further: bool = True) -> Tests:
    """Test `first` less `second`. Both must have the same parameters, in the same order.

    Without `further`, only the statistics that set the resolution are tested.
    """
    margins = MarginTests(first.margins, second.margins)
    dependence = DependenceTests(first, second, margins)
    correlations = dependence.correlations()
    pairs, parts = len(correlations), [margins.basic().sharing(_MARGINS)]
    if further:
        tails = margins.further()
        parts.append(tails.sharing(_TAILS, len(tails)))
    if further and (derived := _derived(first, second)):
        # These rest on fewer draws than the parameters do, so they don't set the resolution.
        tests = Tests.joined([derived.basic(), derived.further()]).aside()
        tests = tests.where(~np.isin(tests.quantity, _swamped(derived)))
        parts.append(tests.sharing(_DERIVED, len(tests)))
    if further and len(dependence.screened) > 1:
        standing_out, shapes = dependence.screen(correlations)
        correlations = Tests.joined([correlations, standing_out])
        pairs = max(pairs, comb(len(dependence.screened), 2))
        parts.append(replace(shapes, share=shapes.share * _JOINT_SHAPES))
    return Tests.joined([*parts, correlations.sharing(_CORRELATIONS, pairs)])


def blurred(first: Summary, second: Summary) -> list[str]:
    """The derived quantities that aren't tested, since the draws' rounding swamps them."""
    margins = _derived(first, second)
    return _swamped(margins) if margins else []


def _swamped(margins: MarginTests) -> list[str]:
    return margins.names[margins.coarseness > _MOST_BLURRED].tolist()


def _derived(first: Summary, second: Summary) -> MarginTests | None:
    if not first.derived or not second.derived:
        return None
    theirs = set(second.derived.names)
    names = [name for name in first.derived.names if name in theirs]
    return MarginTests(first.derived.take(names), second.derived.take(names)) if names else None
