"""The slips of a port: independent group effects, the other library's priors, an inverted parameter."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from trivet import distributions
from trivet.diagnosis.faults import shortened
from trivet.diagnosis.hypothesis import Hypothesis
from trivet.diagnosis.library_priors import LIBRARIES
from trivet.engine import Array
from trivet.errors import listing
from trivet.model import Model, Prior
from trivet.model.groups import GroupTerm

_UNANNOUNCED = 10  # the rarity of a library's priors, in draws that don't say that they are from it
_LEAST_KEPT = 0.05  # of the draws' worth, by reweighting


def of_a_port(model: Model, libraries: Collection[str]) -> Iterator[Hypothesis]:
    """`libraries` are those that the suspect's draws say that they came from."""
    yield from _default_priors(model, libraries)
    if terms := [term for term in model.terms if set(term.cors) & set(model.parameters)]:
        yield (independent := _independent(model, terms))
        assert independent.model
        for prior in _default_priors(independent.model, libraries):
            yield replace(
                independent,
                text=f"{independent.text} {prior.text}",
                model=prior.model,
                rarity=prior.rarity + 3,
            )
    yield from _inversions(model)


def without_correlations(model: Model, names: Sequence[str], chains: Sequence[Array]) -> Hypothesis | None:
    """For draws in which a term's correlations are always 0. That needs no test."""
    zero = {
        name
        for at, name in enumerate(names)
        if name.startswith("cor_") and not any(c[:, at].any() for c in chains)
    }
    terms = [term for term in model.terms if term.cors and zero.issuperset(term.cors)]
    return _independent(model, terms) if terms else None


def _independent(model: Model, terms: Sequence[GroupTerm]) -> Hypothesis:
    cors = tuple(name for term in terms for name in term.cors)
    fixed = {term.cor_key: Prior("constant", (0,) * len(term.cors)) for term in terms if term.cor_key}
    text = (
        f"The effects of {listing(dict.fromkeys(term.factor for term in terms))} are uncorrelated in the "
        f"draws, where the model has the correlation {listing(cors, 4)}. Bambi never correlates them. Give "
        "the port a multivariate normal with an LKJ prior, or write || for | in the formula."
    )
    other = model.replace(priors={**model.priors, **fixed})
    return Hypothesis("uncorrelated-effects", text, 2, model=other, culprits=cors)


def _default_priors(model: Model, libraries: Collection[str]) -> Iterator[Hypothesis]:
    """All of a library's priors. For one that is known, also one class of them, or all but one."""
    for library, priors_of in LIBRARIES.items():
        known = library.lower() in libraries
        if any(name.lower() in libraries for name in LIBRARIES) and not known:
            continue
        theirs = {name: prior for name, prior in priors_of(model).items() if name in model.priors}
        theirs = {
            name: prior
            for name, prior in theirs.items()
            if name not in model.constants and prior != model.priors[name]
        }
        classes = {name: name.partition("_")[0] for name in theirs}
        choices = {tuple(theirs): 0.0}
        for kind in dict.fromkeys(classes.values()) if known else ():
            choices.setdefault(tuple(name for name in theirs if classes[name] == kind), 1)
            choices.setdefault(tuple(name for name in theirs if classes[name] != kind), 1)
        for names, rarity in choices.items():
            if not names:
                continue
            other = model.replace(priors={**model.priors, **{name: theirs[name] for name in names}})
            shown = listing((_statement(name, theirs[name]) for name in names), 6)
            yield Hypothesis(
                "default-priors",
                f"The draws fit {library}'s own default priors in place of the model's: {shown}. "
                f"Give {library} every one of the model's priors, defaults too, with no autoscaling.",
                rarity + (-2 if known else _UNANNOUNCED),
                log_weight=partial(_prior_ratio, other, model),
                model=other,
            )


def _statement(name: str, prior: Prior) -> str:
    return f"{prior.key(name)} ~ {replace(shortened(prior), power=1)}"


def _prior_ratio(other: Model, model: Model, draws: Array) -> Array:
    return distributions.log_prior(other, draws) - distributions.log_prior(model, draws)


def _inversions(model: Model) -> Iterator[Hypothesis]:
    for name in ("shape", "phi"):
        text = (
            f"The dispersion is inverted: the port's {name} is 1/{name}. In brms a larger {name} means less "
            f"spread, as with PyMC's alpha, but not statsmodels's. Pass its inverse to the likelihood."
        )
        if name in model.scalars:  # the prior is then on the inverse
            other = model.replace(priors={**model.priors, name: replace(model.priors[name], power=-1)})
            invert = partial(_changed, [model.parameters.index(name)], np.reciprocal)
            simulate = partial(_reweighted, partial(_prior_ratio, other, model), invert)
            yield Hypothesis("inverted-dispersion", text, -1, simulate=simulate, culprits=(name,))
        elif name in model.predictors and model.predictors[name].link == "log":
            columns = [model.parameters.index(one) for one in model.predictors[name].coefficients]
            yield Hypothesis("inverted-dispersion", text, transform=partial(_changed, columns, np.negative))
    for name in {"zi", "hu"}.intersection(model.scalars):
        text = f"What is reported as {name} is 1 - {name}, as PyMC's psi is. Add --map '1 - {name}={name}'."
        flip = partial(_changed, [model.parameters.index(name)], lambda chance: 1 - chance)
        yield Hypothesis("scale-reported", text, transform=flip, culprits=(name,))


def _changed(columns: list[int], change: Callable[[Array], Array], draws: Array) -> Array:
    changed = draws.copy()
    changed[..., columns] = change(draws[..., columns])
    return changed


def _reweighted(
    log_weight: Callable[[Array], Array],
    transform: Callable[[Array], Array],
    pool: Array,
    count: int,
    _: object,
) -> Array:
    """Systematic resampling, which keeps the draws in order. NaN rules the fault out."""
    pool = pool[:count]
    weights = np.exp((logs := log_weight(pool)) - logs.max())
    weights /= weights.sum()
    picks = np.searchsorted(np.cumsum(weights), (np.arange(len(pool)) + 0.5) / len(pool))
    kept = 1 / (len(pool) * weights @ weights) > _LEAST_KEPT
    return transform(pool[np.minimum(picks, len(pool) - 1)])[None] * (1 if kept else np.nan)
