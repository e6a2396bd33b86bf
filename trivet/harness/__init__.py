"""The calls that users make: they gather the parties, have them judged, and return a `Result`."""

from trivet.harness.checking import check
from trivet.harness.comparing import compare
from trivet.harness.fitting import fit

__all__ = ["check", "compare", "fit"]
