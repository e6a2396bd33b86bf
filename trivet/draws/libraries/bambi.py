"""Bambi's names. Its `Intercept` is at zero, as `b_Intercept` is: it undoes its centring after sampling."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.libraries import keys
from trivet.draws.libraries.keys import Key, Match, Parameters
from trivet.engine import Array
from trivet.model.names import brms_name
from trivet.names import stem

if TYPE_CHECKING:
    from trivet.model import Model

# For a family's parameter, Bambi's name where it is another. psi is the chance of no extra zero.
_PARAMETERS = {"shape": "alpha", "phi": "kappa", "beta": "nu", "zi": "psi", "hu": "psi"}
_OPPOSITE = ("zi", "hu")
_SYMMETRIC = ("logit", "probit")


def library_of(draws: Draws) -> str:
    return "Bambi" if "bambi" in draws.versions else ""


def matches(draws: Draws, model: "Model") -> Iterator[Match]:
    parameters, labels = Parameters(model), draws.labels
    own = _PARAMETERS | ({"shape": "lam"} if model.family == "inverse.gaussian" else {})
    response = re.sub(r"^(bf|brmsformula)\(|[ |~].*", "", model.formula)  # a prefix before version 0.14
    for name in model.auxiliary:
        for column in {own.get(name, name), f"{response}_{own.get(name, name)}"}.intersection(draws.names):
            yield (
                Match(name, (column,), _complement, "1 - {}") if name in _OPPOSITE else Match(name, (column,))
            )
    for number, name in enumerate(model.thresholds, 1):
        yield from (Match(name, (column,)) for column in {f"threshold[{number}]"}.intersection(draws.names))

    for column in draws.names:
        variable = stem(column)
        inside = labels.get(column, column).removeprefix(variable)[1:-1]
        for predictor, term, levels in _predictors(model, own, variable, inside.split(",") if inside else []):
            for key in _keys(predictor, term, levels):
                for name in parameters[key]:
                    if predictor in _OPPOSITE and key[0] != "sd":
                        if model.predictors[predictor].link in _SYMMETRIC:
                            yield Match(name, (column,), np.negative, "-{}")
                    elif model.family == "exgaussian" and name == "b_Intercept":
                        # Bambi's mu is the mean of the normal part alone.
                        if "nu" in draws.names and model.link == "identity":
                            yield Match(name, (column, "nu"), np.add, "{} + {}")
                    else:
                        yield Match(name, (column,))


def _complement(chance: Array) -> Array:
    return 1 - chance


def _predictors(
    model: "Model", own: dict[str, str], variable: str, levels: list[str]
) -> Iterator[tuple[str, str, list[str]]]:
    """Each predictor that a variable may belong to, with its term and the labels that are the term's own."""
    for name in model.predictors:
        if name == "mu":
            yield name, variable, levels
        elif name in model.means:  # a category is an axis
            for start, end in combinations(range(len(levels) + 1), 2):
                if re.sub(r"\W|_", "", "".join(levels[start:end])) == re.sub(r"\W|_", "", name[2:]):
                    yield name, variable, levels[:start] + levels[end:]
        elif variable.startswith(prefix := f"{own.get(name, name)}_"):
            yield name, variable.removeprefix(prefix), levels


def _keys(predictor: str, term: str, levels: Sequence[str]) -> Iterator[Key]:
    expression, bar, group = term.partition("|")
    group = ":".join(map(_as_in_r, group.split(":")))
    if not bar:
        yield from (keys.coefficient(predictor, label) for label in _labels(term, levels))
        return
    if group.endswith("_sigma"):
        yield from (
            keys.sd(predictor, group.removesuffix("_sigma"), one) for one in _labels(expression, levels)
        )
    for cut in range(len(levels)):  # the group's axis is last, and its labels may hold commas
        for label in _labels(expression, levels[:cut]):
            yield keys.effect(predictor, group, ",".join(levels[cut:]), label)


def _labels(term: str, levels: Sequence[str]) -> Iterator[str]:
    """R's names for one of a term's columns. Of an interaction's variables, only the factors have a label."""
    variables = ["Intercept"] if term == "1" else [_as_in_r(variable) for variable in term.split(":")]
    # A label may hold commas, so each variable takes any number of the pieces between them.
    for owners in combinations_with_replacement(range(len(variables)), len(levels)):
        own = [
            "".join(level for level, of in zip(levels, owners, strict=True) if of == at)
            for at in range(len(variables))
        ]
        yield ":".join(variable + label for variable, label in zip(variables, own, strict=True))


def _as_in_r(variable: str) -> str:
    variable = re.sub(r"^[CT]\(([^(),]+)(,.*)?\)$", r"\1", variable)
    return brms_name(re.sub(r"\bnp\.", "", variable).replace("**", "^"))
