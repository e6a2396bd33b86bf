"""What the hand-written engines have entries for."""

from trivet.errors import UnsupportedModelError, entry
from trivet.model import Model

from .families import FAMILIES, LINKS
from .priors import PRIORS, WHO


def require_covered(model: Model) -> None:
    entry(FAMILIES, model.family, "family", WHO)
    entry(LINKS, model.link, "link", WHO)
    correlations = {term.cor_key for term in model.terms}
    for name, prior in model.priors.items():
        if not (name in correlations and prior.kind == "lkj"):
            entry(PRIORS, prior.kind, "prior", WHO)
    if others := [name for name in model.predictors if name != "mu"]:
        raise UnsupportedModelError(f"{WHO} doesn't cover a formula for {others[0]}.")
