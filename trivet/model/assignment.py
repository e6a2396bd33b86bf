"""Gives each parameter its prior: by its own name first, then by its group, then by its class."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from trivet.errors import InputError, listing, suggestion
from trivet.model import unsupported
from trivet.model.families import Parameter
from trivet.model.groups import GroupTerm
from trivet.model.names import brms_name, normalised
from trivet.model.predictor import Predictor
from trivet.model.priors import PRIORS, Prior
from trivet.model.support import CORRELATION, POSITIVE, REAL, Support

_RESERVED = ("sigma", "nu", "shape", "Intercept", "sd", "cor")  # whether or not the model has them


@dataclass(frozen=True)
class Slot:
    """Something that takes a prior."""

    name: str
    keys: tuple[str, ...]  # what can set it, from the most specific to its class
    support: Support
    term: GroupTerm | None = None  # for correlations


def slots(predictors: Mapping[str, Predictor], auxiliary: Iterable[Parameter]) -> list[Slot]:
    found = []
    for parameter, predictor in predictors.items():
        names, of = predictor.prior_names, "" if parameter == "mu" else f"_{parameter}"
        found += [Slot(name, (name,), REAL) for name in names[: predictor.centred]]
        found += [Slot(name, (name, f"b{of}"), REAL) for name in names[predictor.centred :]]
    terms = [term for predictor in predictors.values() for term in predictor.groups]
    found += [Slot(name, (name, f"sd_{term.factor}", "sd"), POSITIVE) for term in terms for name in term.sds]
    found += [
        Slot(term.cor_key, (term.cor_key, f"cor_{term.factor}", "cor"), CORRELATION, term)
        for term in terms
        if term.cor_key
    ]
    return found + [Slot(one.name, (one.name,), one.support) for one in auxiliary]


def assign(
    targets: list[Slot], given: Mapping[str, object], current: Mapping[str, Prior]
) -> dict[str, Prior]:
    """Each slot's prior from `given`, or else from `current`, and then each learnt scale's."""
    chosen = {normalised(str(key)).strip(): _read(key, value) for key, value in given.items()}
    known = {key for slot in targets for key in slot.keys}
    known |= {name for slot in targets if slot.term for name in slot.term.cors}
    priors = {}
    for slot in targets:
        key = next((key for key in slot.keys if key in chosen), None)
        prior = chosen[key] if key else current[slot.name]
        if slot.term:
            prior = _correlations(slot.term, prior, chosen)
        _require_suitable(key or slot.name, slot, prior)
        priors[slot.name] = prior

    scales = dict.fromkeys(prior.scale_name for prior in priors.values() if prior.scale_name)
    for name in scales:
        reserved = name in (*known, *_RESERVED)
        if reserved or not re.fullmatch(r"(?!(b|r|sd|cor)_)[A-Za-z]\w*", name, re.ASCII):
            raise InputError(
                f"{name!r} can't be the name of a learnt scale. Choose a plain one, such as tau."
            )
        if name not in chosen and name not in current:
            raise InputError(
                f'The learnt scale {name} needs a prior of its own, such as {name} = "cauchy(0, 2.5)".'
            )
        priors[name] = chosen.get(name) or current[name]
        _require_suitable(name, Slot(name, (name,), POSITIVE), priors[name])
    for key in chosen:
        if key not in known and key not in scales:
            raise InputError(f"The prior for {key!r} matches no parameter.{_hint(key, known | set(scales))}")
    return priors


def _read(key: str, value: object) -> Prior:
    try:
        if isinstance(value, Prior):
            return value.checked()
        if isinstance(value, str):
            return Prior.parse(value)
    except InputError as error:
        raise InputError(f"In the prior for {key}: {error}") from None
    if key in ("lb", "ub") or (isinstance(value, Mapping) and {"lb", "ub"} & set(value)):
        raise InputError("Prior bounds (lb and ub) aren't supported.")
    raise InputError(f'The prior for {key} must be text such as "normal(0, 3)", not {value!r}.')


def _hint(key: str, known: set[str]) -> str:
    if key == "b_Intercept" and "Intercept" in known:
        return (
            " This model's intercept takes the prior Intercept, at the predictors' means. "
            "For a prior on b_Intercept itself, write the formula with 0 + Intercept."
        )
    if key == "Intercept" and "b_Intercept" in known:
        return " With 0 + Intercept the intercept is an ordinary coefficient: use b_Intercept."
    if key in ("lb", "ub"):
        return " Prior bounds (lb and ub) aren't supported."
    if (renamed := f"b_{brms_name(key.removeprefix('b_'))}") in known:
        return f" Did you mean {renamed!r}?"
    if key in unsupported.PRIOR_CLASSES:
        return f" This model takes priors for {listing(sorted(known), 20)}."
    return suggestion(key, sorted(known))


def _require_suitable(key: str, slot: Slot, prior: Prior) -> None:
    is_coefficient, is_matrix = slot.keys[-1].split("_")[0] in ("b", "Intercept"), slot.term is not None
    allowed = [k.name for k in PRIORS.values() if k.matrix == is_matrix and k.support.covers(slot.support)]
    allowed = [kind for kind in allowed if kind != "constant"] + ["constant"] * (not is_coefficient)
    if prior.kind not in allowed:
        raise InputError(f"{key} can't take the prior {prior}. It takes {', '.join(allowed)}.")
    if prior.scale_name and not is_coefficient:
        raise InputError(f"{key} can't take the prior {prior}: only coefficients can have a learnt scale.")
    if prior.kind == "constant" and not is_matrix:
        (value, *more), lower, upper = prior.args, slot.support.lower, slot.support.upper
        if more or not lower <= value < upper or value == lower == 0:
            limits = f"at least {lower:g}" if lower else "above 0"
            below = f" and below {upper:g}" if upper < np.inf else ""
            raise InputError(f"{key} = {prior} must be one number, {limits}{below}.")


def _correlations(term: GroupTerm, prior: Prior, chosen: Mapping[str, Prior]) -> Prior:
    """The prior of a term's whole correlation matrix, which its correlations may also fix one by one."""
    singly = [chosen[name] for name in term.cors if name in chosen]
    if len(singly) == len(term.cors) == 1:
        prior = singly[0]
    elif singly:
        if len(singly) < len(term.cors) or any(one.kind != "constant" for one in singly):
            raise InputError(
                f"{listing(term.cors)} share one prior. Set {term.cor_key}, or give every one a constant()."
            )
        prior = Prior("constant", tuple(value for one in singly for value in one.args))
    if prior.kind == "flat":
        return Prior("lkj", (1,))
    if prior.kind == "constant":
        matrix = np.eye(len(term.coefficients))
        if len(prior.args) == len(term.cors):
            matrix[np.tril_indices_from(matrix, -1)] = prior.args
        if len(prior.args) != len(term.cors) or np.linalg.eigvalsh(matrix)[0] <= 0:
            raise InputError(
                f"{prior} isn't a positive-definite set of the correlations {listing(term.cors)}."
            )
    return prior
