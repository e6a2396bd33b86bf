"""A model as a Stan program, laid out as brms lays out its own. `check` runs it, and `export` prints it.

Sizes, rows, priors and tuning are all data, so models of one structure differ only in their comments.
"""

from trivet.model import Feature, Model

from . import devices, special
from .emitting import coefficients, effects, likelihood, priors, series
from .emitting.source import Source
from .layout import PRIOR_FEATURES
from .settings import data_file
from .variables import DATA_FILE, Variables

_COVERED = PRIOR_FEATURES | {
    Feature.OTHER_LINK,
    Feature.DISTRIBUTIONAL,
    Feature.THRESHOLDS,
    Feature.CATEGORIES,
    Feature.SHARED_TERM,
    Feature.SMOOTH,
    Feature.CENSORING,
    Feature.TRUNCATION,
    Feature.WEIGHTS,
    Feature.AR,
    Feature.LATENT_AR,
    Feature.STATIONARY_AR,
}


def export(model: Model) -> dict[str, str]:
    program = "\n".join([*Variables(model).header(), emit(model)])
    return {"model.stan": program, DATA_FILE: data_file(model)}


def emit(model: Model) -> str:
    model.require_features(_COVERED, "Stan")
    source = Source(model)
    likelihood.declare_response(source)
    source.add("priors", "real lprior = 0;")
    for variable in source.layout.numbers.values():
        priors.declare_number(source, variable)
    for parameter in model.predictors:
        coefficients.declare(source, parameter)
    for t in source.layout.terms:
        effects.declare(source, t)
    if model.ar:
        series.declare(source)
    for parameter in filter(source.layout.is_walled, model.predictors):
        coefficients.keep_within_walls(source, parameter)
    source.add("priors", "target += lprior;")
    likelihood.add(source)
    library = (*priors.functions(), *special.FUNCTIONS, *series.FUNCTIONS, *effects.FUNCTIONS)
    return source.text((*library, *devices.FUNCTIONS))
