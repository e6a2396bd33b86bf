"""What the hand-written engines have entries for."""

from trivet.errors import entry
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
    model.require_features((), WHO)
