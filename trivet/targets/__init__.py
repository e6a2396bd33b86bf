"""The posterior that everyone should be sampling. The harness knows a model only through `Target`."""

from trivet.targets.formula import FormulaTarget
from trivet.targets.protocol import Target
from trivet.targets.resolve import TargetLike, as_target, as_targets, names_a_program, with_derived

__all__ = [
    "FormulaTarget",
    "Target",
    "TargetLike",
    "as_target",
    "as_targets",
    "names_a_program",
    "with_derived",
]
