"""Refuses a model whose posterior can be seen to be improper, since no sampler can be right about one."""

from typing import TYPE_CHECKING

import numpy as np

from trivet.errors import InputError, listing
from trivet.model.families import FAMILIES
from trivet.model.groups import GroupTerm
from trivet.model.separation import separating_direction
from trivet.model.spans import null_space, perfect_fit
from trivet.model.support import PROBABILITY
from trivet.model.variables import Floats, Mask

if TYPE_CHECKING:
    from trivet.model.model import Model

_REMEDY = 'a proper prior, such as b = "normal(0, 3)" on a scale that suits the data'


def require_proper(model: "Model") -> None:
    family = FAMILIES[model.family]
    for name in model.auxiliary:
        if family.parameter(name).levels_off and not model.priors[name].proper:
            raise InputError(
                f"A flat prior on {name} gives an improper posterior, as the likelihood levels off when "
                f"{name} grows. Give it a proper prior, or leave it at the default."
            )
    flat = np.array([not prior.proper for prior in model.coefficient_priors], bool)
    if flat.any():
        _require_identified(model, flat)
    _require_bounded_scales(model, flat)
    if "sigma" in model.parameters and (y := model.located_response) is not None:
        _require_noise(model, y)
    elif flat.any() and family.response.whole:
        _require_overlap(model, flat)


def _columns(model: "Model", chosen: Mask) -> Floats:
    """These columns of X, as the priors see them, each divided by its size before centring."""
    columns = model.X[:, chosen]
    sizes = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    if model.centred and not chosen[0]:
        columns -= columns.mean(axis=0)
    columns /= np.where(sizes > 0, sizes, 1)
    return columns if model.trials is None else columns * (model.trials > 0)[:, None]


def _involved(model: "Model", chosen: Mask, directions: Floats) -> list[str]:
    weights = np.abs(np.atleast_2d(directions)).max(axis=0)
    return [model.coefficients[at] for at in np.flatnonzero(chosen)[weights > 1e-6 * weights.max()]]


def _require_identified(model: "Model", flat: Mask) -> None:
    rows, count = len(model.y), int(flat.sum())
    needed = count + ("sigma" in model.parameters)
    if rows < needed:
        raise InputError(
            f"Too few rows: {count} coefficient{'s' * (count > 1)} with flat priors need at least "
            f"{needed}, and there {'are' if rows > 1 else 'is'} {rows}. "
            f"Use fewer terms, or give them {_REMEDY}."
        )
    if len(directions := null_space(_columns(model, flat))):
        names = _involved(model, flat, directions)
        problem = (
            f"The columns of {listing(names)} are collinear"
            if len(names) > 1
            else f"The column of {names[0]} is constant, so it is collinear with an intercept"
        )
        raise InputError(
            f"{problem}, and under flat priors the posterior is improper. Remove a term, or use {_REMEDY}."
        )


def _require_bounded_scales(model: "Model", flat: Mask) -> None:
    """As a scale grows, the likelihood falls by one power for each direction that it alone accounts for.

    A flat prior on the scale needs two of them.
    """
    scales = [name for name in model.scalars if name == "sigma" or name not in model.auxiliary]
    unbounded = [name for name in scales if not model.priors[name].proper]
    if not unbounded:
        return
    room = {"sigma": len(model.y) - int(flat.sum()) - len(unbounded) + 1}
    for name in model.hyperscales:
        room[name] = sum(prior.scale_name == name for prior in model.coefficient_priors)
    for term in model.groups:
        room |= {
            sd: _spare_levels(model, flat, term, at) for at, sd in enumerate(term.sds) if sd in unbounded
        }
    for name in unbounded:
        if name in room and room[name] < 2:
            few = (
                "rows"
                if name == "sigma"
                else "coefficients"
                if name in model.hyperscales
                else "informative groups"
            )
            raise InputError(
                f"With too few {few}, a flat prior on {name} gives an improper posterior. "
                'Give it a proper prior, such as "student_t(3, 0, 2.5)".'
            )


def _spare_levels(model: "Model", flat: Mask, term: GroupTerm, column: int) -> int:
    """The levels whose effect the data bounds on both sides, less those that flat coefficients absorb."""
    z = term.Z[:, column]
    up, down = _pulls(model)
    raised, lowered = (up & (z > 0)) | (down & (z < 0)), (down & (z > 0)) | (up & (z < 0))
    levels = np.intersect1d(term.index[raised], term.index[lowered])
    if len(levels) >= flat.sum() + 2 or not len(levels):
        return len(levels)
    effects = z[:, None] * (term.index[:, None] == levels)
    together = np.hstack([_columns(model, flat), effects / np.linalg.norm(effects, axis=0)])
    return len(levels) - len(null_space(together))


def _pulls(model: "Model") -> tuple[Mask, Mask]:
    """The rows whose likelihood vanishes as the linear predictor falls, and as it rises."""
    return model.y > FAMILIES[model.family].response.lower, model.y < model.greatest_response


def _require_noise(model: "Model", response: Floats) -> None:
    """Each row that is fitted exactly, beyond those the coefficients can always fit, adds a 1/sigma at 0."""
    tolerated = model.priors["sigma"].power_at_zero
    if tolerated == np.inf or (model.se is not None and model.se.all()):
        return
    y = response if model.offset is None else response - model.offset
    for factor in (None, *dict.fromkeys(term.factor for term in model.groups)):
        terms = [term for term in model.groups if term.factor == factor]
        groups = (terms[0].index, np.hstack([term.Z for term in terms])) if terms else None
        if (perfect_fit(model.X, y, groups) or 0) >= tolerated:
            cause = (
                f"the predictors and the effects of {factor} give the response exactly"
                if factor
                else "the predictors give the response exactly"
            )
            raise InputError(
                f"The model is a perfect fit: {cause if np.ptp(y) else 'the response is constant'}, "
                "so sigma collapses to 0 and the posterior is improper."
            )
    if model.family == "student" and "b_Intercept" in model.coefficients:
        nu = model.constants.get("nu", 1)
        tied = int(np.unique(y, return_counts=True)[1].max())
        if tied - len(model.coefficients) - nu * (len(y) - tied) > tolerated:
            raise InputError(
                f"{tied:,} of {len(y):,} responses are equal. A student model fits those perfectly and "
                "takes the rest for outliers, so sigma collapses to 0 and the posterior is improper."
            )


def _require_overlap(model: "Model", flat: Mask) -> None:
    """Refuse separation. A heavy-tailed prior on the centred intercept is too weak to count against it."""
    free = flat.copy()
    if model.centred and model.coefficient_priors[0].df < np.inf:
        free[0] = True
    columns = _columns(model, free)
    up, down = _pulls(model)
    if (direction := separating_direction(columns, up, down)) is None:
        return
    names = [name for name in _involved(model, free, direction) if name != "b_Intercept"]
    if not names:
        raise InputError(
            "Every response is the same, which is complete separation: under flat priors the posterior is "
            "improper. Give the intercept and the coefficients proper priors."
        )
    outcome = (
        "the outcome" if FAMILIES[model.family].parameter("mu").support == PROBABILITY else "a count of 0"
    )
    raise InputError(
        f"The data show separation: {listing(names)} can predict {outcome} perfectly for some or all rows. "
        f"Under flat priors the posterior is then improper, or all but. Use {_REMEDY}."
    )
