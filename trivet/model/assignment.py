"""Gives each parameter its prior: by its own name first, then by its group, then by its class."""

import re
from collections.abc import Mapping
from dataclasses import replace
from math import inf

import numpy as np

from trivet.errors import InputError, listing, suggestion
from trivet.model import prior_syntax, unsupported
from trivet.model.groups import GroupTerm
from trivet.model.names import brms_name, normalised
from trivet.model.priors import PRIORS, Prior
from trivet.model.slots import Slot
from trivet.model.support import POSITIVE, REAL

_RESERVED = ("sigma", "nu", "shape", "Intercept", "sd", "cor")  # whether or not the model has them


def assign(
    targets: list[Slot], given: Mapping[str, object], current: Mapping[str, Prior]
) -> dict[str, Prior]:
    """Each slot's prior from `given`, or else from `current`, and then each learnt scale's."""
    chosen = _read_all(given)
    known = {key for slot in targets for key in slot.keys}
    known |= {name for slot in targets if slot.term for name in slot.term.cors}
    priors = {}
    for slot in targets:
        keys = [key for key in slot.keys if key in chosen]
        prior = _with_inherited_bounds([chosen[key] for key in keys]) if keys else current[slot.name]
        if slot.term:
            prior = _correlations(slot.term, prior, chosen)
        _require_suitable(keys[0] if keys else slot.name, slot, prior)
        priors[slot.name] = prior
    _require_joint_priors(targets, priors, chosen)

    scales = dict.fromkeys(prior.scale_name for prior in priors.values() if prior.scale_name)
    for name in scales:
        reserved = name in (*known, *_RESERVED)
        if reserved or not re.fullmatch(r"(?!(b|r|sd|cor|hs)_)[A-Za-z]\w*", name, re.ASCII):
            raise InputError(
                f"{name!r} can't be the name of a learnt scale. Choose a plain one, such as tau."
            )
        if name not in chosen and name not in current:
            raise InputError(
                f'The learnt scale {name} needs a prior of its own, such as {name} = "cauchy(0, 2.5)".'
            )
        priors[name] = chosen.get(name) or current[name]
        _require_suitable(name, Slot(name, "learnt", POSITIVE), priors[name])
    for key in chosen:
        if key not in known and key not in scales:
            raise InputError(f"The prior for {key!r} matches no parameter.{_hint(key, known | set(scales))}")
    return priors


def _read_all(given: Mapping[str, object]) -> dict[str, Prior]:
    """The priors by name. A key such as `sigma^2` leaves its transform in the prior."""
    chosen: dict[str, Prior] = {}
    for key, value in given.items():
        name, power, logged = prior_syntax.transform(normalised(str(key)))
        try:
            prior = _read(value)
            if (power, logged) != (1, False):
                prior = _transformed(prior, power, logged)
        except InputError as error:
            raise InputError(f"In the prior for {key}: {error}") from None
        if prior is not chosen.setdefault(name, prior):
            raise InputError(f"{name} has two priors, under {chosen[name].key(name)} and {key}. Keep one.")
    return chosen


def _read(value: object) -> Prior:
    if isinstance(value, Prior):
        return replace(value).checked()
    if isinstance(value, str):
        return Prior.parse(value)
    if isinstance(value, Mapping) and "prior" in value and set(value) <= {"prior", "lb", "ub"}:
        bounds = {key: end for key, end in value.items() if key != "prior"}
        if all(type(end) in (int, float) for end in bounds.values()):
            return replace(_read(value["prior"]), **bounds).checked()
    raise InputError(f'it must be text such as "normal(0, 3)" or "normal(0, 3, lb = 0)", not {value!r}.')


def _transformed(prior: Prior, power: float, logged: bool) -> Prior:
    """A constant, and a distribution of log(x^2), are rewritten for x and for log x."""
    if prior.kind == "constant":
        if not (logged or prior.args[0] > 0):
            raise InputError(f"{prior} must be above 0.")
        values = np.exp(prior.args) if logged else np.array(prior.args)
        return Prior("constant", tuple(values ** (1 / power)))
    if not logged:
        return replace(prior, power=power)
    if power != 1:
        if PRIORS[prior.kind].support != REAL:
            raise InputError(f"{prior.kind}() can be on log(x), but not on the logarithm of a power.")
        factors = {"location": power, "lower": power, "upper": power, "scale": abs(power)}
        args = [value / factors.get(role, 1) for role, value in prior.named.items()]
        lb, ub = (
            None if end is None else end / power for end in (prior.lb, prior.ub)[:: 1 if power > 0 else -1]
        )
        prior = replace(prior, args=tuple(sorted(args) if prior.kind == "uniform" else args), lb=lb, ub=ub)
    return replace(prior, power=0)


def _with_inherited_bounds(priors: list[Prior]) -> Prior:
    """As in brms, a class's bounds hold for a parameter with a prior of its own, unless that has others."""
    own = priors[0]
    bounded = next((prior for prior in priors if prior.bounded), own)
    if bounded is own or own.kind == "constant":
        return own
    if bounded.power != own.power:
        raise InputError(
            f"{own} can't take on the bounds of {bounded}, which is on another scale. Give it its own."
        )
    return replace(own, lb=bounded.lb, ub=bounded.ub).checked()


def _hint(key: str, known: set[str]) -> str:
    if key == "b_Intercept" and "Intercept" in known:
        return (
            " This model's intercept takes the prior Intercept, at the predictors' means. "
            "For a prior on b_Intercept itself, write the formula with 0 + Intercept."
        )
    if key == "Intercept" and "b_Intercept" in known:
        return " With 0 + Intercept the intercept is an ordinary coefficient: use b_Intercept."
    if key in ("lb", "ub"):
        return ' Bounds go inside a prior, as in b = "normal(0, 3, lb = 0)".'
    if key.startswith("b_") and (centred := _centred_name(key)) in known:
        return f" This intercept takes the prior {centred}, at the predictors' means."
    if (renamed := f"b_{brms_name(key.removeprefix('b_'))}") in known:
        return f" Did you mean {renamed!r}?"
    if key in unsupported.PRIOR_CLASSES:
        return f" This model takes priors for {listing(sorted(known), 20)}."
    return suggestion(key, sorted(known))


def _centred_name(key: str) -> str:
    """`Intercept_sigma` for `b_sigma_Intercept`, and `Intercept[2]` for `b_Intercept[2]`."""
    return re.sub(r"^b(_.+)?_Intercept", r"Intercept\1", key)


def _require_suitable(key: str, slot: Slot, prior: Prior) -> None:
    is_coefficient, is_matrix = slot.role in ("b", "Intercept"), slot.term is not None
    barred = {"horseshoe"} if slot.role != "b" else set()
    barred |= {"constant"} if is_coefficient or slot.role == "threshold" else set()
    allowed = [k.name for k in PRIORS.values() if k.matrix == is_matrix and k.name not in barred] + [
        "constant"
    ] * is_matrix
    if prior.kind not in allowed:
        raise InputError(f"{key} can't take the prior {prior}. It takes {', '.join(allowed)}.")
    if (prior.scale_name or prior.times_sigma) and not is_coefficient:
        raise InputError(f"{key} can't take the prior {prior}: only coefficients can have a learnt scale.")
    if prior.power != 1 and slot.support.lower < 0:
        raise InputError(f"{prior.key(key)} can't take a prior: only a positive parameter's transform can.")
    if is_matrix:
        return
    if prior.kind == "constant":
        (value, *more), lower, upper = prior.args, slot.support.lower, slot.support.upper
        if more or not lower <= value < upper or value == lower <= 0:
            limits = [f"at least {lower:g}" if lower > 0 else f"above {lower:g}"] * (lower > -inf)
            limits += [f"below {upper:g}"] * (upper < inf)
            raise InputError(
                f"{key} = {prior} must be one number{', ' * bool(limits)}{' and '.join(limits)}."
            )
    within = slot.support & prior.support
    if not within.lower < within.upper:
        raise InputError(
            f"The bounds of {key} cross: it lies between {slot.support.lower:g} and {slot.support.upper:g}, "
            f"where {prior} has no mass."
        )
    if slot.role == "threshold" and within != REAL:
        raise InputError(f"{key} can't take the prior {prior}, as thresholds can't have bounds.")
    if (prior.scale_name or prior.times_sigma) and {within.lower, within.upper} - {-inf, inf, prior.loc}:
        raise InputError(
            f"{key} can't take the prior {prior}: with a learnt scale, a bound must be at {prior.loc:g}."
        )


def _require_joint_priors(
    targets: list[Slot], priors: Mapping[str, Prior], chosen: Mapping[str, Prior]
) -> None:
    """What no one prior shows by itself."""
    for slot in targets:
        prior = priors[slot.name]
        if prior.times_sigma and "sigma" not in priors:
            raise InputError(f"{slot.name} can't take the prior {prior}: this model has no single sigma.")
        if prior.kind == "horseshoe" and (
            other := next(
                (
                    one
                    for one in targets
                    if (one.role, one.parameter) == ("b", slot.parameter) and priors[one.name] != prior
                ),
                None,
            )
        ):
            raise InputError(
                f"horseshoe() is one prior for all of a formula's coefficients, so {other.name} can't have "
                f"{priors[other.name]}. Set it for the class {slot.classes[0]} alone."
            )
        if (
            slot.name in chosen
            and slot.role in ("b", "sd")
            and any(slot.name in one.classes for one in targets)
        ):
            raise InputError(f"The key {slot.name} names both a parameter and a class. Rename the column.")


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
