"""A Gaussian model as one least-squares problem whose unknowns have standard priors.

Coefficients and group effects are written `shift + basis @ w`, where each element of w is flat,
N(0, 1), N(0, scale²) with the one learnt scale, or a mixture of normals such as a standard Student-t.
One that is N(0, sigma²) counts as flat, and its prior as one more row of data.
"""

from dataclasses import dataclass
from typing import Literal, NoReturn

import numpy as np

from trivet.engine import Array
from trivet.errors import UnsupportedModelError
from trivet.model import Feature, GroupTerm, Model, Prior, Support

from .scales import DENSITIES, MIXTURES, Scale

type Kind = Literal["flat", "fixed", "learnt", "mixed", "row"]

_COVERED = {
    Feature.KNOWN_COVARIANCE,
    Feature.SMOOTH,
    Feature.WEIGHTS,
    Feature.BOUNDS,
    Feature.TRANSFORMED_PRIOR,
    Feature.SIGMA_SCALED,
}
# The most unknowns that are quick, by the number of scales integrated over.
MOST_UNKNOWNS = (600, 600, 300, 120)
_MOST_WORK = 5e9  # rows × unknowns², the cost of the one pass over the rows
_CHUNK = 1 << 20  # design entries held at once


def refuse(reason: str) -> NoReturn:
    raise UnsupportedModelError(f"The exact engine doesn't cover this model: {reason}.")


@dataclass(frozen=True)
class Design:
    names: tuple[str, ...]  # the coefficients, then the smooths' and the group effects
    kinds: tuple[Kind, ...]  # of each element of w
    shift: Array  # [name]
    basis: Array  # [name, w]
    table: Array  # [w + 1, w + 1]: has the sums of squares and products of [design, response]
    rows: float  # their total weight
    noise: Scale | None  # sigma, if it multiplies every error. Otherwise the rows are already standardised
    learnt: Scale | None  # the further scale
    relative: bool  # whether that is in units of sigma
    mixtures: tuple[Prior, ...]


def standardise(model: Model) -> Design:
    """Refuses a model that isn't Gaussian given at most three scales, before reading its rows."""
    _require_gaussian(model)
    sds = [*(smooth.sd for smooth in model.smooths), *(name for term in model.groups for name in term.sds)]
    free = [name for name in (*model.hyperscales, *sds) if name in model.parameters]
    noise = "sigma" in model.parameters and model.se is None
    # Beside known errors, sigma is the scale of one unreported effect a row.
    row_effects = "sigma" in model.parameters and not noise
    if row_effects and model.weights is not None:
        refuse("it has weights, and sigma beside se()")
    free += ["sigma"] * row_effects
    if len(free) > 1:
        refuse(f"it has more than one further scale ({', '.join(free[:4])})")

    keys = model.predictors["mu"].prior_names
    priors = [_coefficient_prior(model, key, noise) for key in keys]
    kinds = [kind for kind, _, _ in priors]
    mixtures, shrunk = (
        [model.priors[key] for key, kind in zip(keys, kinds, strict=True) if kind == wanted]
        for wanted in ("mixed", "learnt")
    )
    relative = {prior.times_sigma and noise for prior in shrunk}
    if len(relative) > 1:
        refuse(f"{free[0]} scales some priors with sigma and some without")
    dimensions = noise + len(free) + len(mixtures)
    if dimensions >= len(MOST_UNKNOWNS):
        refuse("its scales and its coefficients whose priors aren't normal or flat number more than three")
    names = (*model.coefficients, *(name for smooth in model.smooths for name in smooth.effects))
    names += tuple(name for term in model.groups for name in term.effects)
    size = len(names) + row_effects * len(model.y)
    if size > MOST_UNKNOWNS[dimensions] or len(model.y) * size**2 > _MOST_WORK:
        refuse(f"{size:,} coefficients and effects over {len(model.y):,} rows are too many to be quick")

    count = len(priors)
    shift, basis = np.zeros(size), np.eye(size)
    shift[:count] = [loc for _, loc, _ in priors]
    basis[range(count), range(count)] = [scale for _, _, scale in priors]
    for smooth in model.smooths:
        basis[:, len(kinds) : len(kinds) + len(smooth.effects)] *= model.constants.get(smooth.sd, 1)
        kinds += ["learnt" if smooth.sd in free else "fixed"] * len(smooth.effects)
    for term in model.groups:
        span = slice(len(kinds), len(kinds) + len(term.effects))
        related = np.eye(len(term.levels)) if term.covariance is None else np.linalg.cholesky(term.covariance)
        basis[span, span] = np.kron(related, _effect_factor(model, term, free))
        kinds += ["learnt" if name in free else "fixed" for name in term.sds] * len(term.levels)
    kinds += ["learnt"] * (size - len(kinds))

    means = model.predictors["mu"].centres
    as_rows = np.eye(size + 1)[[at for at, kind in enumerate(kinds) if kind == "row"]]
    table = _reduce_rows(model, means, shift, basis, noise, as_rows)
    if model.centred:
        shift[0] -= means @ shift[:count]
        basis[0] -= means @ basis[:count]
    return Design(
        names,
        tuple("flat" if kind == "row" else kind for kind in kinds),
        shift[: len(names)],
        basis[: len(names)],
        table,
        len(as_rows) + (len(model.y) if model.weights is None else model.weights.sum()),
        _scale(model, "sigma") if noise else None,
        _scale(model, free[0]) if free else None,
        any(relative),
        tuple(mixtures),
    )


def _require_gaussian(model: Model) -> None:
    if model.family not in ("gaussian", "lognormal"):
        refuse(f"its family is {model.family}, not gaussian or lognormal")
    if model.link != "identity" or len(model.predictors) > 1:
        refuse("it has a link other than identity, or a formula for sigma")
    model.require_features(_COVERED, "The exact engine")
    if any(name in model.parameters for term in model.groups for name in term.cors):
        refuse("it learns a correlation")


def _scale(model: Model, name: str) -> Scale:
    scale = Scale(name, model.priors[name], model.prior_supports[name])
    if scale.prior.kind not in DENSITIES:
        refuse(f"{name} has the prior {scale.prior}")
    kink = scale.prior.loc
    if scale.prior.kind == "double_exponential" and (kink > 0 or not scale.prior.power):
        refuse(f"the prior of {name} has a kink at {kink:g}, which quadrature can't cross accurately")
    return scale


def _coefficient_prior(model: Model, key: str, noise: bool) -> tuple[Kind, float, float]:
    """The kind, location and scale."""
    prior = model.priors[key]
    if model.prior_supports[key] != Support():
        refuse(f"{key} has bounds, so it isn't normal given the scales")
    if prior.kind == "flat":
        return "flat", 0.0, 1.0
    if prior.kind != "normal" and prior.kind not in MIXTURES:
        refuse(f"a coefficient has the prior {prior}")
    learnt = prior.scale_name in model.parameters
    scale = model.constants.get(prior.scale_name, 1.0) if prior.scale_name else prior.scale
    scale *= model.constants.get("sigma", 1.0) if prior.times_sigma else 1.0
    with_sigma = prior.times_sigma and "sigma" in model.parameters
    if prior.kind in MIXTURES:
        if with_sigma and not noise:
            refuse(f"{key} has the prior {prior}, with sigma beside se()")
        return "mixed", prior.loc, scale
    if learnt or (with_sigma and not noise):
        return "learnt", prior.loc, scale
    return "row" if with_sigma else "fixed", prior.loc, scale


def _effect_factor(model: Model, term: GroupTerm, free: list[str]) -> Array:
    """What turns one level's standard effects into its own. A learnt SD is applied later."""
    sds = np.array([1.0 if name in free else model.priors[name].args[0] for name in term.sds])
    correlation = np.eye(len(sds))
    if term.cor_key:
        if set(free) & set(term.sds):
            refuse("it learns the SD of correlated effects")
        correlation[np.tril_indices(len(sds), -1)] = model.priors[term.cor_key].args
    return sds[:, None] * np.linalg.cholesky(correlation)


def _reduce_rows(model: Model, means: Array, shift: Array, basis: Array, noise: bool, factor: Array) -> Array:
    """The triangular factor of `factor` above [design, response], by Householder steps on the rows."""
    size, total = len(shift), len(model.y)
    errors = np.zeros(total) if model.se is None else model.se
    if noise:
        errors = np.ones(total)
    elif "sigma" in model.priors and "sigma" not in model.parameters:
        errors = np.hypot(errors, model.priors["sigma"].args[0])
    if not errors.all():
        refuse("a known standard error is zero")
    response = np.log(model.y) if model.family == "lognormal" else model.y
    response = response if model.offset is None else response - model.offset
    root_weights = np.sqrt(1.0 if model.weights is None else model.weights) / errors

    step = max(size + 1, _CHUNK // (size + 1))
    for first in range(0, total, step):
        rows = np.arange(first, min(first + step, total))
        design = np.zeros((len(rows), size))
        start = len(means)
        design[:, :start] = model.X[rows] - means
        for smooth in model.smooths:
            design[:, start : start + len(smooth.effects)] = smooth.Z[rows]
            start += len(smooth.effects)
        for term in model.groups:
            width = len(term.sds)
            columns = start + width * term.index[rows, None] + np.arange(width)
            np.put_along_axis(design, columns, term.Z[rows], axis=1)
            start += len(term.effects)
        if start < size:
            design[rows - first, start + rows] = 1
        chunk = np.column_stack([design @ basis, response[rows] - design @ shift]) * root_weights[rows, None]
        factor = np.linalg.qr(np.vstack([factor, chunk]), mode="r")
    return np.pad(factor, ((0, size + 1 - len(factor)), (0, 0)))
