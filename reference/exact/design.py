"""A Gaussian model as one least-squares problem whose unknowns have standard priors.

Coefficients and group effects are written `shift + basis @ w`, where each element of w is flat,
N(0, 1), N(0, scale²) with the one learnt scale, or a standard Student-t.
"""

from dataclasses import dataclass
from typing import Literal, NoReturn

import numpy as np

from trivet.engine import Array
from trivet.errors import UnsupportedModelError
from trivet.model import GroupTerm, Model, Prior

type Kind = Literal["flat", "fixed", "learnt", "student"]

# The most unknowns that are quick, by the number of scales integrated over.
MOST_UNKNOWNS = (600, 600, 300, 120)
_MOST_WORK = 5e9  # rows × unknowns², the cost of the one pass over the rows
_CHUNK = 1 << 20  # design entries held at once


def refuse(reason: str) -> NoReturn:
    raise UnsupportedModelError(f"The exact engine doesn't cover this model: {reason}.")


@dataclass(frozen=True)
class Design:
    names: tuple[str, ...]  # the coefficients, then the group effects
    kinds: tuple[Kind, ...]  # of each element of w
    shift: Array  # [name]
    basis: Array  # [name, w]
    table: Array  # [w + 1, w + 1]: has the sums of squares and products of [design, response]
    rows: int
    noise: bool  # sigma multiplies every error; otherwise the rows are already standardised
    learnt: str | None  # the name of the further scale
    student_dfs: tuple[float, ...]


def standardise(model: Model) -> Design:
    """Refuses a model that isn't Gaussian given at most three scales, before reading its rows."""
    if model.family != "gaussian":
        refuse(f"its family is {model.family}, not gaussian")
    model.require_features((), "The exact engine")
    free = [name for name in (*model.hyperscales, *_sds(model)) if name in model.parameters]
    noise = "sigma" in model.parameters and model.se is None
    # Beside known errors, sigma is the scale of one unreported effect a row.
    row_effects = "sigma" in model.parameters and not noise
    free += ["sigma"] * row_effects
    if len(free) > 1:
        refuse(f"it has more than one further scale ({', '.join(free[:4])})")
    if any(name in model.parameters for term in model.groups for name in term.cors):
        refuse("it learns a correlation")

    priors = [_coefficient_prior(model, prior) for prior in model.coefficient_priors]
    kinds = [kind for kind, _, _ in priors]
    dfs = tuple(p.df for p, kind in zip(model.coefficient_priors, kinds, strict=True) if kind == "student")
    dimensions = noise + len(free) + len(dfs)
    if dimensions >= len(MOST_UNKNOWNS):
        refuse("its scales and its coefficients with Student-t or Cauchy priors number more than three")
    names = (*model.coefficients, *(name for term in model.groups for name in term.effects))
    size = len(names) + row_effects * len(model.y)
    if size > MOST_UNKNOWNS[dimensions] or len(model.y) * size**2 > _MOST_WORK:
        refuse(f"{size:,} coefficients and effects over {len(model.y):,} rows are too many to be quick")

    count = len(priors)
    shift, basis = np.zeros(size), np.eye(size)
    shift[:count] = [loc for _, loc, _ in priors]
    basis[range(count), range(count)] = [scale for _, _, scale in priors]
    for term in model.groups:
        span = slice(len(kinds), len(kinds) + len(term.effects))
        basis[span, span] = np.kron(np.eye(len(term.levels)), _effect_factor(model, term, free))
        kinds += ["learnt" if name in free else "fixed" for name in term.sds] * len(term.levels)
    kinds += ["learnt"] * (size - len(kinds))

    means = np.zeros(count)
    if model.centred:
        means[1:] = model.X[:, 1:].mean(axis=0)
    table = _reduce_rows(model, means, shift, basis, noise)
    if model.centred:
        shift[0] -= means @ shift[:count]
        basis[0] -= means @ basis[:count]
    reported = slice(len(names))
    learnt = free[0] if free else None
    return Design(
        names, tuple(kinds), shift[reported], basis[reported], table, len(model.y), noise, learnt, dfs
    )


def _sds(model: Model) -> list[str]:
    return [name for term in model.groups for name in term.sds]


def _coefficient_prior(model: Model, prior: Prior) -> tuple[Kind, float, float]:
    """The kind, location and scale."""
    if prior.kind == "flat":
        return "flat", 0.0, 1.0
    if prior.kind == "normal" and prior.scale_name:
        if prior.scale_name in model.parameters:
            return "learnt", prior.loc, 1.0
        return "fixed", prior.loc, model.priors[prior.scale_name].args[0]
    if prior.kind == "normal":
        return "fixed", prior.loc, prior.scale
    if prior.kind in ("student_t", "cauchy"):
        return "student", prior.loc, prior.scale
    refuse(f"a coefficient has the prior {prior}")


def _effect_factor(model: Model, term: GroupTerm, free: list[str]) -> Array:
    """What turns one level's standard effects into its own. A learnt SD is applied later."""
    sds = np.array([1.0 if name in free else model.priors[name].args[0] for name in term.sds])
    correlation = np.eye(len(sds))
    if term.cor_key:
        if set(free) & set(term.sds):
            refuse("it learns the SD of correlated effects")
        correlation[np.tril_indices(len(sds), -1)] = model.priors[term.cor_key].args
    return sds[:, None] * np.linalg.cholesky(correlation)


def _reduce_rows(model: Model, means: Array, shift: Array, basis: Array, noise: bool) -> Array:
    """The triangular factor of [design, response], by Householder steps: X is never squared."""
    size, total = len(shift), len(model.y)
    errors = np.zeros(total) if model.se is None else model.se
    if noise:
        errors = np.ones(total)
    elif "sigma" in model.priors and "sigma" not in model.parameters:
        errors = np.hypot(errors, model.priors["sigma"].args[0])
    if not errors.all():
        refuse("a known standard error is zero")
    response = model.y if model.offset is None else model.y - model.offset

    factor = np.zeros((0, size + 1))
    step = max(size + 1, _CHUNK // (size + 1))
    for first in range(0, total, step):
        rows = np.arange(first, min(first + step, total))
        design = np.zeros((len(rows), size))
        start = len(means)
        design[:, :start] = model.X[rows] - means
        for term in model.groups:
            width = len(term.sds)
            columns = start + width * term.index[rows, None] + np.arange(width)
            np.put_along_axis(design, columns, term.Z[rows], axis=1)
            start += len(term.effects)
        if start < size:
            design[rows - first, start + rows] = 1
        chunk = np.column_stack([design @ basis, response[rows] - design @ shift]) / errors[rows, None]
        factor = np.linalg.qr(np.vstack([factor, chunk]), mode="r")
    return np.pad(factor, ((0, size + 1 - len(factor)), (0, 0)))
