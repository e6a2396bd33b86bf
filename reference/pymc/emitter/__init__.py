"""Writes a model as a PyMC program: for the `pymc` engine to run, and for `export` to print."""

from trivet.model import Feature, Model

from ..layout import coarse_to_fine
from ..tuning import Tuning
from .groups import group_term
from .likelihood import likelihood
from .predictors import predictor
from .priors import scalar
from .program import Program
from .script import Script
from .series import autoregression
from .standalone import files

__all__ = ["Program", "emit", "export"]

_COVERED = {
    Feature.OTHER_LINK,
    Feature.DISTRIBUTIONAL,
    Feature.THRESHOLDS,
    Feature.CATEGORIES,
    Feature.SHARED_TERM,
    Feature.KNOWN_COVARIANCE,
    Feature.SMOOTH,
    Feature.CENSORING,
    Feature.TRUNCATION,
    Feature.WEIGHTS,
    Feature.AR,
    Feature.LATENT_AR,
    Feature.STATIONARY_AR,
    Feature.BOUNDS,
    Feature.TRANSFORMED_PRIOR,
    Feature.SIGMA_SCALED,
    Feature.HORSESHOE,
    Feature.PRIOR_ONLY,
}


def export(model: Model) -> dict[str, str]:
    return files(_written(model, Tuning(model), exported=True))


def emit(model: Model, tuning: Tuning) -> Program:
    return _written(model, tuning, exported=False).program()


def _written(model: Model, tuning: Tuning, *, exported: bool) -> Script:
    model.require_features(_COVERED, "The PyMC engine")
    script = Script(model, tuning, exported)
    lags = model.ar.coefficients if model.ar else ()
    for name, variable in script.scalars.items():
        if name not in tuning.paired:
            scalar(script, variable, name)
        if name not in lags:
            script.hold(variable, name)
    for parameter in model.predictors:
        predictor(script, parameter)
    for t, term in coarse_to_fine(model):
        group_term(script, t, term)
    if model.ar:
        autoregression(script, model.ar)
    if not model.prior_only:
        likelihood(script)
    return script
