"""What the hand-written engines have entries for."""

from trivet.errors import UnsupportedModelError, entry
from trivet.model import Feature, Model

from .families import FAMILIES, LINKS, OF_CATEGORIES
from .priors import PRIORS, WHO

_COVERED = frozenset(
    {
        *(Feature.OTHER_LINK, Feature.DISTRIBUTIONAL, Feature.THRESHOLDS, Feature.CATEGORIES),
        *(Feature.SHARED_TERM, Feature.KNOWN_COVARIANCE, Feature.SMOOTH),
        *(Feature.CENSORING, Feature.TRUNCATION, Feature.WEIGHTS),
        *(Feature.AR, Feature.LATENT_AR, Feature.STATIONARY_AR),
        *(
            Feature.BOUNDS,
            Feature.TRANSFORMED_PRIOR,
            Feature.SIGMA_SCALED,
            Feature.HORSESHOE,
            Feature.PRIOR_ONLY,
        ),
    }
)


def require_covered(model: Model) -> None:
    model.require_features(_COVERED, WHO)
    if model.family not in OF_CATEGORIES:
        family = entry(FAMILIES, model.family, "family", WHO)
        if model.features & {Feature.CENSORING, Feature.TRUNCATION} and not family.tails:
            raise UnsupportedModelError(
                f"{WHO} doesn't cover cens() or trunc() for the family {model.family}."
            )
    for predictor in model.predictors.values():
        entry(LINKS, predictor.link, "link", WHO)
    correlations = {term.cor_key for term in model.terms}
    for name, prior in model.priors.items():
        if not (name in correlations and prior.kind == "lkj"):
            entry(PRIORS, prior.kind, "prior", WHO)
