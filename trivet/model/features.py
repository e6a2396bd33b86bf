"""What a model may have beyond its family, links and kinds of prior. Each engine declares those it covers."""

from enum import Enum


class Feature(Enum):
    """Each value completes "The engine doesn't cover"."""

    OTHER_LINK = "a link other than the family's default"
    DISTRIBUTIONAL = "a formula for a parameter other than mu"
    THRESHOLDS = "an ordinal response"
    CATEGORIES = "a categorical response"
    SHARED_TERM = "a group term that several formulas share"
    KNOWN_COVARIANCE = "gr(cov = )"
    SMOOTH = "smooth terms"
    CENSORING = "cens()"
    TRUNCATION = "trunc()"
    WEIGHTS = "weights()"
    AR = "ar()"
    LATENT_AR = "ar() with latent errors"
    STATIONARY_AR = "ar(cov = TRUE)"
    BOUNDS = "a prior with bounds"
    TRANSFORMED_PRIOR = "a prior on a variance, a precision or a logarithm"
    SIGMA_SCALED = "a prior that scales with sigma"
    HORSESHOE = "the horseshoe prior"
    PRIOR_ONLY = "sampling the prior alone"
