"""The posterior that everyone should be sampling. The harness knows a model only through `Target`."""

from trivet.targets.formula import FormulaTarget, as_targets
from trivet.targets.protocol import Target

__all__ = ["FormulaTarget", "Target", "as_targets"]
