"""A saved `brmsfit`, as a target and as the draws to check."""

from trivet.targets.brms.fit import Fit, formula_behind, formula_in, is_a_fit, open_fit

__all__ = ["Fit", "formula_behind", "formula_in", "is_a_fit", "open_fit"]
