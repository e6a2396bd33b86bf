"""A table, a brms formula and priors, resolved into the arrays and names that every engine shares."""

from trivet.model.autoregression import Autoregression
from trivet.model.families import FAMILIES, LINKS, Family, Link, Parameter
from trivet.model.features import Feature
from trivet.model.groups import GroupTerm
from trivet.model.horseshoe import Horseshoe
from trivet.model.model import Model, ModelLike, as_model
from trivet.model.predictor import Predictor, Smooth
from trivet.model.priors import PRIORS, Prior, PriorKind
from trivet.model.support import Support

__all__ = [
    "FAMILIES",
    "LINKS",
    "PRIORS",
    "Autoregression",
    "Family",
    "Feature",
    "GroupTerm",
    "Horseshoe",
    "Link",
    "Model",
    "ModelLike",
    "Parameter",
    "Predictor",
    "Prior",
    "PriorKind",
    "Smooth",
    "Support",
    "as_model",
]
