"""Builds a formula's s() terms, under brms's names."""

from collections.abc import Sequence

import numpy as np

from trivet.errors import InputError
from trivet.model.frame import Frame
from trivet.model.names import brms_name, require_distinct, suffix
from trivet.model.predictor import Smooth
from trivet.model.right_side import SmoothFormula
from trivet.model.variables import Factor, Floats, as_numbers
from trivet.system import limits

TWO_SCALES = "has evenly spaced values, for which mgcv has two scales, by rounding"


def smooths(
    formulas: Sequence[SmoothFormula], parameter: str, frame: Frame
) -> tuple[dict[str, Floats], tuple[Smooth, ...]]:
    """The unpenalised columns by their coefficients' names, and the penalised parts."""
    free, penalised, of = dict[str, Floats](), list[Smooth](), suffix(parameter)
    for formula in formulas:
        from trivet.model.thin_plate import other_scale, smooth_bases

        x = as_numbers(frame.predictor(formula.variable), f"The variable of {formula.call}")
        if (distinct := len(np.unique(x))) < formula.size:
            remedy = f"Write k = {distinct} or less" if distinct > 2 else "Make it a plain term"
            raise InputError(
                f"{formula.call} needs {formula.size} different values, but has {distinct}. {remedy}."
            )
        multipliers, sum_to_zero = _multipliers(formula, frame)
        limits.require(
            f"columns in {formula.call}", width := formula.size * len(multipliers), limits.MAX_COLUMNS
        )
        limits.require(f"values in {formula.call}", width * len(x), limits.MAX_DESIGN_VALUES)
        splits = smooth_bases(x, formula.size, list(multipliers.values()), sum_to_zero)
        if abs((ratio := 1 / other_scale(x, formula.size)) - 1) > 0.005:
            frame.notes.append(
                f"{formula.call} {TWO_SCALES}. brms's sds and bs may be {ratio:.3g} times these."
            )
        for by, split in zip(multipliers, splits, strict=True):
            label = brms_name(f"s{formula.variable}{':' * bool(by)}{by}")
            free |= {f"bs{of}_{label}_{at + 1}": column for at, column in enumerate(split.free.T)}
            stem = f"{of}_{brms_name(f's{formula.variable}{by}')}_1"
            effects = tuple(f"s{stem}[{at + 1}]" for at in range(split.penalised.shape[1]))
            penalised.append(
                Smooth(f"sds{stem}", effects, np.ascontiguousarray(split.penalised), str(formula.call))
            )
    require_distinct(smooth.sd for smooth in penalised)
    return free, tuple(penalised)


def _multipliers(formula: SmoothFormula, frame: Frame) -> tuple[dict[str, Floats], bool]:
    """What multiplies each copy of the smooth, by its label, and whether the smooth sums to zero.

    As in mgcv, an ordered factor's first level has no smooth, and a number that varies needs no constraint.
    """
    if formula.by is None:
        return {"": np.ones(frame.rows)}, True
    by = frame.predictor(formula.by)
    if not isinstance(by, Factor):
        values = as_numbers(by, formula.by)
        if not values.any():
            raise InputError(f"In {formula.call}, {formula.by} is 0 in every row.")
        return {str(formula.by): values}, not np.ptp(values)
    limits.require(f"values in {formula.call}", len(by.levels) * frame.rows, limits.MAX_DESIGN_VALUES)
    codes = [code for code in np.unique(by.codes).tolist() if code or not by.ordered or len(by.levels) == 1]
    return {f"{formula.by}{by.levels[code]}": (by.codes == code).astype(float) for code in codes}, True
