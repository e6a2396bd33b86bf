"""Writes the free variables that have the model's priors."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from math import isclose, isfinite
from typing import Any

from trivet.reference.exports.text import call
from trivet.reference.exports.variables import on_prior_scale, stated_support

from trivet.errors import entry
from trivet.model import PRIORS as RECORDS
from trivet.model import Prior, Support

from ..families import PRIORS
from ..layout import free_name
from .script import Script

type Keys = str | Sequence[str]  # where the model's priors hold one number's, or a vector's

_NATURAL = {"-1.0", "0.0", "1.0", None}  # the bounds of families' parameters, which are part of the structure


def scalar(script: Script, variable: str, key: str, started: bool = False) -> None:
    """`started` gives it a starting value, as a bounded variable always has."""
    prior = script.model.priors[key]
    if prior.kind == "constant":
        script.priors[variable] = prior.args[0]
        script.add(f'{variable} = data["{variable}"]')
        return
    stated = variable if prior.power == 1 else "stated"
    _free(script, variable, stated, free_name(variable, key, prior.power), key, started, [])
    if prior.power != 1:
        script.add(
            f"{variable} = " + (f"stated ** {1 / prior.power}" if prior.power else "pm.math.exp(stated)")
        )


def vector(script: Script, variable: str, keys: Sequence[str], *options: str, started: bool = False) -> None:
    """One variable, so that a transform can take it whole."""
    _free(script, variable, variable, f"{variable}__", keys, started, list(options))


def potential(script: Script, name: str, keys: Keys, value: str, *options: str) -> None:
    family, arguments, _ = distribution(script, name, keys)
    script.add(
        "prior = " + call(f"pm.{family}.dist", *arguments, *options),
        f'pm.Potential("prior_{name}", pm.logp(prior, {value}))',
    )


def distribution(script: Script, name: str, keys: Keys) -> tuple[str, list[str], bool]:
    """PyMC's distribution for priors of one kind, its arguments, and whether it has their bounds."""
    model = script.model
    first = model.priors[_listed(keys)[0]]
    form = entry(PRIORS, first.kind, "prior", "PyMC")
    fits = RECORDS[first.kind].matrix or all(_is_whole(script, key) for key in _listed(keys))
    if not fits and form.half and all(_is_half(script, key) for key in _listed(keys)):
        form, fits = form.half, True
    arguments = []
    for role, keyword in form.keywords.items():
        if role == "scale" and first.scale_name:
            value = script.scalars[first.scale_name]
        else:
            value = script.stated(
                f"{name}_{role}", _each(keys, lambda key, role=role: model.priors[key].named[role])
            )
        arguments.append(f"{keyword}={value}" + " * sigma" * (role == "scale" and first.times_sigma))
    return form.distribution, arguments, fits


def standard_normals(script: Script, key: str, threshold: Any, mean: str, sd: str, shape: str) -> str:
    """Writes `z_key`, and returns that name. Without a `threshold`, `prepare` must set one."""
    if threshold is not None:
        script.settings[f"threshold_{key}"] = threshold
    script.add(
        f"z_{key} = " + call("standard_normals", f'"z_{key}__"', f'data["threshold_{key}"]', mean, sd, shape)
    )
    return f"z_{key}"


def _free(
    script: Script, label: str, variable: str, name: str, keys: Keys, started: bool, options: list[str]
) -> None:
    """Priors of several kinds, or with bounds of the user's, are potentials on a flat variable."""
    model, forms = script.model, _forms(script, keys)
    family, arguments, fits = distribution(script, label, keys) if len(forms) == 1 else ("Flat", [], False)
    supports = {stated_support(model, key) for key in _listed(keys)}
    lower, upper = (repr(x + 0.0) if isfinite(x) else None for x in astuple(next(iter(supports))))
    function, potentials = f"pm.{family}", len(forms) > 1
    if cut := not fits and (lower or upper):
        # The transform truncates the prior. pm.Truncated would add only a constant, and a costly one.
        if len(supports) == 1 and {lower, upper} <= _NATURAL:
            options.append(f"default_transform=pm.distributions.transforms.Interval({lower}, {upper})")
        else:
            ends = [end for end, finite in (("lower", lower), ("upper", upper)) if finite]
            for end in ends:
                script.priors[f"{label}_{end}_bound"] = _each(
                    keys, lambda key, end=end: getattr(stated_support(model, key), end)
                )
            function, potentials = "bounded", True
            arguments = ["{" + ", ".join(f'"{end}": data["{label}_{end}_bound"]' for end in ends) + "}"]
    if cut or started:
        start = script.tuning.cautious
        script.settings[f"start_{label}"] = _each(
            keys, lambda key: on_prior_scale(start[key], model.priors[key].power)
        )
        options.append(f'initval=arrays["start_{label}"]')
    if not isinstance(keys, str) and not any(option.startswith("shape=") for option in options):
        if script.exported:
            options.append(f"shape={len(keys)}")
        elif cut or started:
            options.append(f'shape=data["start_{label}"].shape')
    script.add(f"{variable} = " + call(function, f'"{name}"', *arguments, *options))
    for form, places in forms.items():
        if potentials and form != "flat" and len(forms) == 1:
            potential(script, label, keys, variable)
        elif potentials and form != "flat":
            script.priors[own := f"{label}_{form}"] = places
            potential(script, own, [keys[at] for at in places], f'{variable}[data["{own}"]]')


def _forms(script: Script, keys: Keys) -> dict[str, list[int]]:
    """The places of the priors that one distribution can state."""

    def form(prior: Prior) -> str:
        learnt = f"_{script.scalars[prior.scale_name]}" if prior.scale_name else ""
        return prior.kind + learnt + "_sigma" * prior.times_sigma

    places: dict[str, list[int]] = {}
    for at, key in enumerate(_listed(keys)):
        places.setdefault(form(script.model.priors[key]), []).append(at)
    return dict(sorted(places.items()))


def _is_whole(script: Script, key: str) -> bool:
    prior, support = script.model.priors[key], stated_support(script.model, key)
    own = Support(*prior.args) if prior.kind == "uniform" else RECORDS[prior.kind].support
    return isclose(own.lower, support.lower, rel_tol=1e-14) and isclose(
        own.upper, support.upper, rel_tol=1e-14
    )


def _is_half(script: Script, key: str) -> bool:
    return stated_support(script.model, key) == Support(0.0) and not script.model.priors[key].loc


def _listed(keys: Keys) -> Sequence[str]:
    return [keys] if isinstance(keys, str) else keys


def _each(keys: Keys, number: Callable[..., float]) -> Any:
    return float(number(keys)) if isinstance(keys, str) else [float(number(key)) for key in keys]
