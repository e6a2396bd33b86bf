"""What a wrong update samples in place of its full conditional, from a density alone.

Each slip gives the log ratio of densities over a step, as the update would have it. It is claimed only if the
identities hold under those ratios. `shapes` changes the conditional's own form, `priors` its prior, and
`arguments` the values that it is given. `factors` fits what is left, and `fitting` tests them all.
"""

from trivet.diagnosis.conditionals.fitting import explain_update

__all__ = ["explain_update"]
