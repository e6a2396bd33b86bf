"""Everything in a model that takes a prior, with the keys that can set it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trivet.model.autoregression import Autoregression
from trivet.model.families import Family
from trivet.model.groups import GroupTerm
from trivet.model.names import suffix
from trivet.model.predictor import Predictor
from trivet.model.support import CORRELATION, POSITIVE, REAL, Support


@dataclass(frozen=True)
class Slot:
    name: str
    role: str  # b, Intercept, threshold, sd, cor, ar, auxiliary or learnt
    support: Support
    classes: tuple[str, ...] = ()  # what else can set it, from the most specific
    parameter: str = "mu"  # the family's parameter to which it belongs
    term: GroupTerm | None = None  # for correlations

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.name, *self.classes)


def slots(
    family: Family, predictors: Mapping[str, Predictor], auxiliary: Sequence[str], ar: Autoregression | None
) -> list[Slot]:
    found = []
    for parameter, predictor in predictors.items():
        names, first = predictor.prior_names, predictor.centred
        found += [
            Slot(name, "Intercept", REAL, _classes("Intercept", parameter), parameter)
            for name in names[:first]
        ]
        found += [Slot(name, "threshold", REAL, ("Intercept",)) for name in predictor.threshold_priors]
        found += [Slot(name, "b", REAL, _classes("b", parameter), parameter) for name in names[first:]]
    if ar:
        support = CORRELATION if ar.latent or ar.stationary else REAL
        found += [Slot(name, "ar", support, ("ar",)) for name in ar.coefficients]
        found += [Slot("sderr", "sd", POSITIVE)] * ar.latent
    terms = [term for predictor in predictors.values() for term in predictor.groups]
    for term in terms:
        for name, parameter in zip(term.sds, term.feeds, strict=True):
            classes = (*_classes(f"sd_{term.factor}", parameter, "_"), *_classes("sd", parameter))
            found.append(Slot(name, "sd", POSITIVE, classes))
    found += [
        Slot(term.cor_key, "cor", CORRELATION, (f"cor_{term.factor}", "cor"), term=term)
        for term in terms
        if term.cor_key
    ]
    for parameter, predictor in predictors.items():
        found += [Slot(one.sd, "sd", POSITIVE, _classes("sds", parameter)) for one in predictor.smooths]
    return found + [Slot(name, "auxiliary", family.parameter(name).support, (), name) for name in auxiliary]


def _classes(stem: str, parameter: str, joint: str = "") -> tuple[str, ...]:
    """As in brms, `b` leaves `b_sigma` alone. It does reach every mu of a categorical model."""
    if parameter == "mu":
        return (stem,)
    return (stem + joint + suffix(parameter), *[stem] * parameter.startswith("mu"))
