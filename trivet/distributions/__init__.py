"""The harness's own densities and simulators, for diagnosis, calibration and the ladder.

No engine imports them. `values` is always [point, parameter], in `model.parameters`' order.
"""

from trivet.distributions.joint_prior import draw_prior, log_hyperprior, log_prior
from trivet.distributions.layout import Columns, correlation_matrix, from_prior_basis, to_prior_basis
from trivet.distributions.likelihood import (
    has_sufficient_sums,
    linear_predictor,
    log_likelihood,
    pointwise_log_likelihood,
    residual_scale,
    response_log_density,
    select_rows,
)
from trivet.distributions.points import spread_of_points
from trivet.distributions.priors import prior_log_density, prior_quantile
from trivet.distributions.simulation import require_generative, simulate_response, with_response

__all__ = [
    "Columns",
    "correlation_matrix",
    "draw_prior",
    "from_prior_basis",
    "has_sufficient_sums",
    "linear_predictor",
    "log_hyperprior",
    "log_likelihood",
    "log_prior",
    "pointwise_log_likelihood",
    "prior_log_density",
    "prior_quantile",
    "require_generative",
    "residual_scale",
    "response_log_density",
    "select_rows",
    "simulate_response",
    "spread_of_points",
    "to_prior_basis",
    "with_response",
]
