"""The names of rstanarm and MCMCpack, whose coefficients are named as R's model matrices name them."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.libraries import keys
from trivet.draws.libraries.keys import Match, Parameters
from trivet.engine import Array
from trivet.model.names import brms_name

if TYPE_CHECKING:
    from trivet.model import Model

_INTERCEPT = "(Intercept)"
_AUXILIARY = {"reciprocal_dispersion": "shape", "lambda": "shape", "(phi)": "phi"}
_SIGNS = {
    "rstanarm": r"Sigma\[.+:.+,.+\]|reciprocal_dispersion|mean_PPD",
    "MCMCpack": r"VCV\..+|(beta\.)?\(Intercept\)\..+|beta\.\(Intercept\)",
    "R": re.escape(_INTERCEPT),
}


def library_of(draws: Draws) -> str:
    said = [name for name in _SIGNS if name.lower() in draws.versions]
    shown = [
        name for name, sign in _SIGNS.items() if any(re.fullmatch(sign, column) for column in draws.names)
    ]
    return next(iter(said + shown), "")


def matches(draws: Draws, model: "Model") -> Iterator[Match]:
    parameters, columns = Parameters(model), set(draws.names)
    for column in draws.names:
        for key in _keys(column, model):
            yield from (Match(name, (column,)) for name in parameters[key])
        if _AUXILIARY.get(column) in model.auxiliary:
            yield Match(_AUXILIARY[column], (column,))
    if "sigma2" in columns and "sigma" in model.auxiliary:
        yield Match("sigma", ("sigma2",), np.sqrt, "sqrt({})")
    yield from _covariances(draws, model, parameters)
    for number, name in enumerate(model.thresholds, 1):
        if (cut := "|".join(model.categories[number - 1 : number + 1])) in columns:
            yield Match(name, (cut,))
        elif {_INTERCEPT, f"gamma{number}"} <= columns:  # MCMCoprobit fixes its first cut at 0
            yield Match(name, (f"gamma{number}", _INTERCEPT), np.subtract, "{} - {}")
        elif number == 1 and _INTERCEPT in columns:
            yield Match(name, (_INTERCEPT,), np.negative, "-{}")


def _keys(column: str, model: "Model") -> Iterator[keys.Key]:
    yield keys.coefficient("mu", column)
    if column.startswith("beta."):
        yield keys.coefficient("mu", column.removeprefix("beta."))
    for label, category in _cuts(column, "."):
        yield keys.coefficient(f"mu{brms_name(category)}", label)
    if found := re.fullmatch(r"b\[(.+) (\S+)\]", column):
        for group, level in _cuts(found[2], ":"):
            yield keys.effect("mu", group, level, found[1])
            if ":" in group:  # lme4 writes the nested a/b as b:a
                inner, within = (":".join(one.split(":")[::-1]) for one in (group, level))
                yield keys.effect("mu", inner, within, found[1])
    elif column.startswith("b.") and len(model.terms) == 1:
        for label, level in _cuts(column.removeprefix("b."), "."):
            yield keys.effect("mu", model.terms[0].factor, level, label)


def _covariances(draws: Draws, model: "Model", parameters: Parameters) -> Iterator[Match]:
    """SDs and correlations, from the entries of each group's covariance matrix."""
    entries = {
        (one, other): column
        for column in draws.names
        for group, first, second in _entries(column, model)
        for one in parameters[keys.sd("mu", group, first)]
        for other in parameters[keys.sd("mu", group, second)]
    }
    entries = {(other, one): column for (one, other), column in entries.items()} | entries
    for term in model.terms:
        variances = {name: entries[name, name] for name in term.sds if (name, name) in entries}
        yield from (Match(name, (column,), np.sqrt, "sqrt({})") for name, column in variances.items())
        pairs = [(one, other) for at, other in enumerate(term.sds) for one in term.sds[:at]]
        for name, (one, other) in zip(term.cors, pairs, strict=False):
            if (one, other) in entries and one in variances and other in variances:
                columns = entries[one, other], variances[one], variances[other]
                yield Match(name, columns, _correlation, "{} / sqrt({} * {})")


def _entries(column: str, model: "Model") -> Iterator[tuple[str, str, str]]:
    if column.startswith("Sigma["):
        for group, pair in _cuts(column[len("Sigma[") : -1], ":"):
            yield from ((group, *labels) for labels in _cuts(pair, ","))
    elif column.startswith("VCV.") and len(model.terms) == 1:
        yield from ((model.terms[0].factor, *labels) for labels in _cuts(column.removeprefix("VCV."), "."))


def _correlation(covariance: Array, first: Array, second: Array) -> Array:
    return covariance / np.sqrt(first * second)


def _cuts(text: str, separator: str) -> list[tuple[str, str]]:
    """Each way to cut it in two, since names and levels may hold the separator too."""
    return [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == separator]
