"""Models that no formula covers."""

from . import (
    beta_binomial,
    change_point,
    horseshoe,
    lasso,
    missing_data,
    mixture,
    probit,
    pumps,
    recapture,
    schools,
    spike_and_slab,
    state_space,
)

# The method was developed on these, and fixed before the others were written.
DEVELOPMENT = tuple(module.CASE for module in (schools, pumps, change_point, lasso, mixture, probit))
_LATER = horseshoe, spike_and_slab, state_space, missing_data, beta_binomial, recapture
CASES = {case.name: case for case in (*DEVELOPMENT, *(module.CASE for module in _LATER))}
