"""Writes the sites that have the model's priors."""

from math import isfinite

from trivet.reference.exports.text import quoted
from trivet.reference.exports.variables import scalars, stated_support

from trivet.errors import entry
from trivet.model import Model, Support

from .families import PRIORS


def distribution(model: Model, key: str) -> str:
    """The code of a prior's distribution, without its bounds. That of a flat prior is None."""
    prior = model.priors[key]
    if prior.kind == "flat":
        return "None"
    arguments = [repr(x).removesuffix(".0") for x in prior.args]
    if prior.scale_name or prior.times_sigma:
        arguments[-1] = _scale(model, key)
    return f"dist.{entry(PRIORS, prior.kind, 'prior', 'NumPyro')}({', '.join(arguments)})"


def number(model: Model, key: str) -> str:
    """The code for one number, which has the prior `key` and is reported under that name."""
    prior, name = model.priors[key], quoted(key)
    if prior.kind == "constant":
        return repr(prior.args[0])
    if prior.scale_name and model.prior_supports[key] == Support():
        z = f"standard_normals({quoted(f'z_{key}__')})"
        return f"numpyro.deterministic({name}, {prior.loc} + {_scale(model, key)} * {z})"
    if prior.power == 1:
        return _site(model, key, name)
    stated = _site(model, key, quoted(f"{key}_{'power' if prior.power else 'log'}__"))
    value = f"{stated} ** {1 / prior.power}" if prior.power else f"jnp.exp({stated})"
    return f"numpyro.deterministic({name}, {value})"


def whole_distribution(model: Model, key: str) -> str | None:
    """The code of a distribution that has the prior's bounds, if there is one."""
    prior, support, code = model.priors[key], stated_support(model, key), distribution(model, key)
    if prior.kind == "flat" or prior.bounded:
        return None
    if support == prior.range:
        return code
    folds = prior.range == Support() and support == Support(0.0) and not prior.loc
    return f"dist.FoldedDistribution({code})" if folds else None


def _site(model: Model, key: str, name: str) -> str:
    if whole := whole_distribution(model, key):
        return f"numpyro.sample({name}, {whole})"
    ends = "".join(f", {end}={x!r}" for end, x in vars(stated_support(model, key)).items() if isfinite(x))
    return f"bounded({name}, {distribution(model, key)}{ends})"


def _scale(model: Model, key: str) -> str:
    prior = model.priors[key]
    return (
        scalars(model)[prior.scale_name] if prior.scale_name else repr(prior.scale)
    ) + " * sigma" * prior.times_sigma
