"""A model's parameters, in the order that they are sampled, and the values that each can take."""

from typing import TYPE_CHECKING

from trivet.model.families import FAMILIES
from trivet.model.slots import Slot, slots
from trivet.model.support import CORRELATION, POSITIVE, REAL, Support

if TYPE_CHECKING:
    from trivet.model.model import Model


def listed(model: "Model") -> list[tuple[str, Support]]:
    """Every parameter with its bounds. Constant ones are among them, and names may still clash."""
    own, found = model.prior_supports, list[tuple[str, Support]]()
    for one in model.predictors.values():
        supports = [own[name] for name in one.prior_names]
        if one.centred and one.centres.any():
            supports[0] = REAL
        found += zip(one.coefficients, supports, strict=True)
    found += [(name, REAL) for name in model.thresholds]
    found += [(name, own[name]) for name in (*_of_ar(model), *_group_sds(model))]
    found += [(name, CORRELATION) for term in model.terms for name in term.cors]
    later = (*_smooth_sds(model), *model.hyperscales, *_of_horseshoes(model), *model.auxiliary)
    found += [(name, own[name]) for name in later]
    effects = [
        *(one.effects for one in model.smooths),
        model.ar.errors if model.ar else (),
        *(term.effects for term in model.terms),
    ]
    return found + [(name, REAL) for names in effects for name in names]


def scalars(model: "Model") -> dict[str, Support]:
    names = (
        *model.hyperscales,
        *_group_sds(model),
        *_smooth_sds(model),
        *_of_horseshoes(model),
        *_of_ar(model),
        *model.auxiliary,
    )
    return {name: model.supports[name] for name in names if name not in model.constants}


def constants(model: "Model") -> dict[str, float]:
    cors = {term.cor_key: term.cors for term in model.terms}
    found: dict[str, float] = {}
    for key, prior in model.priors.items():
        if prior.kind == "constant":
            found |= zip(cors.get(key, (key,)), prior.args, strict=True)
    return found


def tied(model: "Model") -> frozenset[str]:
    names = [name for term in model.terms if len(term.cors) > 1 for name in term.cors]
    names += model.thresholds * (len(model.thresholds) > 1)
    for one in model.predictors.values():
        if one.centred and model.prior_supports[one.prior_names[0]] != model.supports[one.coefficients[0]]:
            names += one.coefficients
    return frozenset(names)


def prior_slots(model: "Model") -> list[Slot]:
    return slots(FAMILIES[model.family], model.predictors, model.auxiliary, model.ar)


def natural_supports(model: "Model") -> dict[str, Support]:
    """The bounds of each quantity that has a prior, but for correlations, before that prior narrows them."""
    found = {slot.name: slot.support for slot in prior_slots(model) if not slot.term}
    return found | dict.fromkeys((*model.hyperscales, *_of_horseshoes(model)), POSITIVE)


def prior_supports(model: "Model") -> dict[str, Support]:
    return {name: own & model.priors[name].support for name, own in natural_supports(model).items()}


def improper(model: "Model") -> tuple[str, ...]:
    def bounded(support: Support, power: float) -> bool:
        return (power > 0 or support.lower > 0) and (power < 0 or support.finite)

    flat = [name for name in model.prior_supports if not model.priors[name].proper]
    return tuple(name for name in flat if not bounded(model.prior_supports[name], model.priors[name].power))


def _of_ar(model: "Model") -> tuple[str, ...]:
    return (*model.ar.coefficients, *["sderr"] * model.ar.latent) if model.ar else ()


def _group_sds(model: "Model") -> list[str]:
    return [name for term in model.terms for name in term.sds]


def _smooth_sds(model: "Model") -> list[str]:
    return [one.sd for one in model.smooths]


def _of_horseshoes(model: "Model") -> list[str]:
    return [name for horseshoe in model.horseshoes.values() for name in horseshoe.scales]
