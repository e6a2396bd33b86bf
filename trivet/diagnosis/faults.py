"""The catalogue of faults, in the forms that each can take in a given model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from trivet import distributions
from trivet.diagnosis.gibbs import faulty_updates
from trivet.diagnosis.hypothesis import Hypothesis
from trivet.diagnosis.recoding import misalignments, recodings
from trivet.diagnosis.slips import CHECK_THE_SCALE, CONFUSIONS, reported_scales
from trivet.engine import Array
from trivet.errors import listing
from trivet.model import PRIORS, Model, Prior
from trivet.model.support import POSITIVE
from trivet.names import stem

_SINGLY = 8  # parameters of a kind that are also tried one at a time
# Priors that multiply a scale's density by the same power as a missing Jacobian does.
_AS_PRIORS: Mapping[float, str] = {
    -1: "Jeffreys's prior, which is flat on the logarithm, in place of a flat one",
    1: "a prior that is flat on the variance, in place of one that is flat on the SD",
    -3: "a prior that is flat on the precision, in place of one that is flat on the SD",
}


def hypotheses(model: Model, pool: Array, means: Mapping[str, float]) -> Iterator[Hypothesis]:
    """`pool` has [draw, parameter] from the right posterior, and `means` are the suspect's."""
    yield from _jacobians(model, pool, means)
    for names in _scale_sets(model):
        yield from reported_scales(model.parameters, names)
    yield from _priors(model)
    yield from _centring(model)
    yield from _likelihood_weights(model)
    yield from recodings(model)
    yield from misalignments(model)
    yield from faulty_updates(model)


def _scale_sets(model: Model) -> list[tuple[str, ...]]:
    """Each positive parameter alone, the group SDs together, and all of them together."""
    scales = [name for name, support in model.scalars.items() if support.lower >= 0]
    sds = tuple(name for name in scales if name.startswith("sd_"))
    sets = [*((name,) for name in scales[-_SINGLY:]), sds, tuple(scales)]
    return [names for names in dict.fromkeys(sets) if names]


def _jacobians(model: Model, pool: Array, means: Mapping[str, float]) -> Iterator[Hypothesis]:
    """A missing or wrong correction multiplies the density by a power of the scale, at least locally."""
    for names in _scale_sets(model):
        columns = [model.parameters.index(name) for name in names]

        def log_weight(draws: Array, power: float, columns: list[int] = columns) -> Array:
            return power * np.log(draws[..., columns]).sum(axis=-1)

        powers = {-1.0: 0.0, -2.0: 3.0, 1.0: 3.0, 2.0: 4.0, -3.0: 5.0, 3.0: 5.0}
        if names[0] in means:  # the power that would move its mean as far, to first order
            slope = np.cov(pool[:, columns[0]], log_weight(pool, 1))[0, 1]
            fitted = (means[names[0]] - pool[:, columns[0]].mean()) / slope
            powers |= (
                {round(float(fitted), 2): 5.0} if abs(fitted) <= 4 and round(fitted, 2) not in powers else {}
            )
        for power, rarity in powers.items():
            factor = " × ".join(names) if len(names) == 1 else f"({' × '.join(names)})"
            text = (
                f"The update of {listing(names)} samples the posterior times {factor}^{power:g}. In a "
                "Metropolis step, put the proposal's correction q(old | new) / q(new | old), at the "
                "proposal's own scale, or the transform's Jacobian into the acceptance ratio. In a Gibbs "
                "step, check the conditional's shape or degrees of freedom."
            )
            prior = _AS_PRIORS.get(power, "a prior with another shape")
            text += f" The same factor comes from {prior}, so check the prior as well."
            yield Hypothesis(
                "jacobian", text, rarity, log_weight=partial(log_weight, power=power), culprits=names
            )


def _other_model(
    model: Model, other: Model, id: str, text: str, rarity: float, priors: Sequence[str]
) -> Hypothesis:
    """A model that differs only in these `priors`."""
    # A prior on the centred intercept moves every coefficient's conditional, where they are kept raw.
    names = [one for name in priors for one in (model.coefficients if name == "Intercept" else [name])]
    known = [name for name in names if name in model.parameters]
    return Hypothesis(
        id,
        text,
        rarity,
        log_weight=lambda draws: (
            distributions.log_prior(other, draws) - distributions.log_prior(model, draws)
        ),
        model=other,
        culprits=tuple(dict.fromkeys(map(stem, known))) if known == names else (),
    )


def _priors(model: Model) -> Iterator[Hypothesis]:
    priors = model.priors
    fixed = [name for name, prior in priors.items() if prior.kind not in ("flat", "constant", "horseshoe")]
    coefficients = [name for one in model.predictors.values() for name in one.prior_names if name in fixed]
    slopes = [name for name in coefficients if name not in ("Intercept", "b_Intercept")]
    others = [name for name in fixed if name not in coefficients]
    rarities: dict[tuple[str, ...], float] = {(name,): 4.0 for name in coefficients[:_SINGLY]}
    rarities |= {(name,): 2.0 for name in others[-_SINGLY:]}
    rarities |= {tuple(name for name in others if name.startswith("sd_")): 2.0, tuple(fixed): 3.0}
    rarities |= {tuple(slopes): 1.0, tuple(coefficients): 0.0}
    for names, rarity in rarities.items():
        if not names:
            continue
        subject = f"The prior on {listing(names, 4)}"
        if not any(priors[name].scale_name for name in names):
            flat = {
                name: Prior("lkj", (1,)) if PRIORS[priors[name].kind].matrix else _flat(model, name)
                for name in names
            }
            text = f"{subject} never reaches the sampler. Add it to the density or the full conditional."
            yield _other_model(
                model, model.replace(priors={**priors, **flat}), "prior-missing", text, rarity, names
            )
        if located := [name for name in names if priors[name].named.get("location")]:
            text = (
                f"The prior on {listing(located, 4)} has lost its mean: the draws fit one about 0. "
                "In a normal update, add the prior's mean times its precision."
            )
            other = model.replace(priors={**priors, **{name: _about_zero(priors[name]) for name in located}})
            yield _other_model(model, other, "prior-mean", text, rarity + 1, located)
        for power, confusion in CONFUSIONS.items():
            changed = {name: _rescaled(priors[name], power) for name in names}
            if differing := [name for name in names if changed[name] != priors[name]]:
                first = differing[0]
                how = confusion if priors[first].kind == "normal" else "its scale is converted wrongly"
                text = (
                    f"{subject} has the wrong scale. The draws fit {shortened(changed[first])} in place of "
                    f"{priors[first]}, as if {how}. "
                    f"{CHECK_THE_SCALE}"
                )
                other = model.replace(priors={**priors, **changed})
                yield _other_model(
                    model, other, "prior-scale", text, rarity + (1 if how == confusion else 3), differing
                )
                if priors[first].kind in ("gamma", "inv_gamma", "exponential"):
                    text = (
                        f"{subject} has its rate and scale swapped: the draws fit "
                        f"{shortened(changed[first])} in place of {priors[first]}. "
                        "NumPy and SciPy take a scale, and R a rate."
                    )
                    yield _other_model(model, other, "rate-as-scale", text, rarity + 2, differing)


def _about_zero(prior: Prior) -> Prior:
    return replace(prior, args=tuple(0 if role == "location" else one for role, one in prior.named.items()))


def _flat(model: Model, name: str) -> Prior:
    """Within the bounds that the prior has, which a sampler's transform would keep."""
    support = model.priors[name].support
    lb, ub = (end if np.isfinite(end) else None for end in (support.lower, support.upper))
    return (
        Prior("flat")
        if name in model.scalars and support.covers(POSITIVE) and model.supports[name].lower >= 0
        else Prior("flat", lb=lb, ub=ub)
    )


def _rescaled(prior: Prior, power: float) -> Prior:
    """A location's scale may be confused in any way, and any other scale or rate only with its inverse."""
    if prior.scale_name or PRIORS[prior.kind].arguments[-1] not in ("scale", "rate"):
        return prior
    if "location" not in prior.named and power != -1:
        return prior
    return replace(prior, args=(*prior.args[:-1], prior.args[-1] ** power))


def shortened(prior: Prior) -> Prior:
    return replace(prior, args=tuple(float(f"{value:.3g}") for value in prior.args))


def _centring(model: Model) -> Iterator[Hypothesis]:
    if len(model.coefficients) < 2 or model.coefficients[0] != "b_Intercept" or model.horseshoes:
        return
    places: Sequence[str] = ("the intercept at zero", "the intercept at the predictors' means")
    meant, used = places[model.centred], places[not model.centred]
    other = model.replace(centred=not model.centred)
    formula = "0 + Intercept + x" if model.centred else "x"
    text = (
        f"The intercept's prior sits on {used}, but belongs on {meant}. "
        f"Move it, or write the model as y ~ {formula}."
    )
    yield _other_model(model, other, "intercept-centring", text, 0, ["Intercept"])
    text = f"b_Intercept is reported as {places[1]}. Subtract mean(x) × b for each predictor x."
    centred, count = model if model.centred else other, len(model.coefficients)

    def transform(draws: Array) -> Array:
        return np.concatenate(
            [distributions.to_prior_basis(centred, draws[..., :count]), draws[..., count:]], axis=-1
        )

    yield Hypothesis("intercept-centring", text, 4, transform=transform, culprits=("b_Intercept",))


def _likelihood_weights(model: Model) -> Iterator[Hypothesis]:
    if model.prior_only:
        return
    if not model.improper:
        text = "The draws are from the prior: the likelihood is left out. Add it to the density."
        yield Hypothesis(
            "likelihood-weight",
            text,
            simulate=lambda _, count, rng: distributions.draw_prior(model, rng, count)[None],
        )

    if model.ar and model.ar.stationary:
        return
    if model.ar:
        doubled = model.replace(
            weights=2 * (np.ones(len(model.y)) if model.weights is None else model.weights)
        )
    else:
        doubled = distributions.select_rows(model, np.tile(np.arange(len(model.y)), 2))
    text = "The likelihood is counted twice. Check for a missing 1/2, a doubled term or repeated rows."
    yield Hypothesis("likelihood-weight", text, model=doubled)
