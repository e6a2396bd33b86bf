"""The arrays behind the PyMC model's `pm.Data`, and where its chains start."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from trivet.engine import Array
from trivet.model import Model

from .approximation import Approximation
from .design import Design
from .structure import SCALE_PRIORS, Structure, general_form, ordered_terms, scale_aliases

type Arrays = dict[str, Any]  # until they are stacked, a linear function is its intercepts and slopes


def lower_factor(correlations: Array, size: int) -> Array:
    """The Cholesky factor of correlations in brms's order."""
    lower = np.eye(size)
    lower[np.tril_indices(size, -1)] = correlations
    return np.linalg.cholesky(lower)


def owned_by(model: Model, hyperscale: str | None) -> Any:
    """Which coefficients have this hyperscale."""
    return np.flatnonzero([prior.scale_name == hyperscale for prior in model.coefficient_priors])


def model_arrays(model: Model, structure: Structure, design: Design, fit: Approximation | None) -> Arrays:
    """Without a fit, the coordinates are the plain ones: nothing is rotated and nothing is centred."""
    origin, basis, arrays = _rotation(model, fit)
    arrays |= {
        "origin": design.uncentre @ origin,
        "basis": (design.uncentre @ basis).T,
        "plain": np.int32(len(owned_by(model, None))),
        "mu": (design.offset + design.X @ origin, design.X @ basis),
        "y": design.y,
        "replaced": float(len(model.y) - len(design.y)),
        "pilot_sigma": fit.sigma if fit else 1.0,
    }
    if model.se is not None:
        arrays["se"] = model.se
    if model.trials is not None:
        arrays["trials"] = model.trials
    arrays |= _priors(model, origin, basis) | _terms(model, structure, design)
    arrays |= _centring(model, structure, fit, origin, basis)
    intercepts, slopes = zip(*map(arrays.pop, structure.linear_functions), strict=True)
    ends = np.cumsum([0, *map(len, intercepts)], dtype=np.int32)
    return arrays | {"intercepts": np.concatenate(intercepts), "slopes": np.vstack(slopes).T, "ends": ends}


def _priors(model: Model, origin: Array, basis: Array) -> Arrays:
    arrays: Arrays = {}
    for alias, name in scale_aliases(model).items():
        prior = general_form(model.priors[name])
        if prior.kind == "constant":
            arrays[alias] = prior.args[0]
        else:
            code = SCALE_PRIORS.index(prior.kind) if prior.proper else -1
            arrays[f"{alias}_prior"] = np.array([code, *prior.args, 1.0, 1.0, 1.0][:4])
    priors = [general_form(prior) for prior in model.coefficient_priors]
    for kind, count in (("normal", 2), ("student_t", 3)):
        places = [at for at in owned_by(model, None) if priors[at].kind == kind]
        arrays[f"{kind}_args"] = np.reshape([priors[at].args for at in places], (-1, count)).T
        arrays[kind] = origin[places], basis[places]
    return arrays


def _rotation(model: Model, fit: Approximation | None) -> tuple[Array, Array, Arrays]:
    """The origin and basis of theta, and what the data say of each hyperscale's coefficients."""
    plain, *shrunk = (owned_by(model, owner) for owner in (None, *model.hyperscales))
    order = np.concatenate([plain, *shrunk])
    p, k = len(plain), len(order)
    origin = np.array([prior.loc for prior in model.coefficient_priors])
    R = np.eye(k + 1)  # of the rows [X in that order, y - X @ origin]
    R[p:] = 0
    if fit:
        rows = np.column_stack([fit.triangle[:, order], fit.triangle @ np.r_[-origin, 1]])
        priors = np.eye(k + 1) * np.sqrt(np.r_[fit.prior_precision[plain], np.zeros(k + 1 - p)])
        R = np.linalg.qr(np.vstack([rows, priors]), mode="r")

    turn, evidence, end = np.eye(k), {}, p
    left_over = R[p:] @ np.r_[-(fit.b - origin)[order], 1] if fit else R[p:, k]
    for h, block in enumerate(shrunk):
        span = slice(end, end := end + len(block))
        if fit:
            turn[span, span] = np.linalg.svd(R[p:, span])[2].T
        turned = R[p:, span] @ turn[span, span]
        own = R[p:, span] @ (fit.b - origin)[block] if fit else 0
        evidence[f"information_tau{h}"] = np.sum(turned**2, axis=0)
        evidence[f"pull_tau{h}"] = turned.T @ (left_over + own)
    turn[:p] = solve_triangular(R[:p, :p], np.column_stack([np.eye(p), -R[:p, p:k] @ turn[p:, p:]]))
    origin[plain] += solve_triangular(R[:p, :p], R[:p, k])
    return origin, turn[np.argsort(order)], evidence


def _terms(model: Model, structure: Structure, design: Design) -> Arrays:
    arrays: Arrays = {}
    terms = ordered_terms(model)
    for t, term in enumerate(terms):
        arrays[f"index{t}"] = design.indices[t]
        arrays |= {f"Z{t}_{c}": z for c, z in enumerate(design.Zs[t].T)}
        for s in structure.holders[t]:
            arrays[f"holder{t}_{s}"] = np.zeros(len(term.levels), np.int32)
            arrays[f"holder{t}_{s}"][term.index] = terms[s].index
        if structure.correlations[t] == "lkj":
            arrays[f"eta{t}"] = model.priors[str(term.cor_key)].args[0]
        elif structure.correlations[t] == "constant":
            arrays[f"factor{t}"] = lower_factor(np.array(model.priors[str(term.cor_key)].args), len(term.sds))
    return arrays


def _centring(
    model: Model, structure: Structure, fit: Approximation | None, origin: Array, basis: Array
) -> Arrays:
    """Pulls for which z = 0 gives the approximation's mean of the effects, at any theta."""
    arrays: Arrays = {}
    keys = [(t, c) for t, size in enumerate(structure.columns) for c in range(size)]
    terms = ordered_terms(model)
    for place, key in enumerate(keys):
        t, c = key
        zeros = np.zeros(len(terms[t].levels))
        pull = np.zeros((len(zeros), len(origin) + 1))
        if fit:
            pull += (fit.information[key] + fit.sds[key] ** -2)[:, None] * fit.means[key]
        for s, d in keys[:place]:
            if s in (t, *structure.holders[t]):
                arrays[f"link{t}_{c}_{s}_{d}"] = fit.links[key, (s, d)].sum(axis=1) if fit else zeros
                pull += fit.links[key, (s, d)] @ fit.means[s, d] if fit else 0
        arrays[f"information{t}_{c}"] = fit.information[key] if fit else zeros
        arrays[f"pull{t}_{c}"] = pull @ np.r_[-origin, 1], -pull[:, :-1] @ basis
    return arrays


def starting_point(model: Model, fit: Approximation) -> Array:
    """The free scales come first in the graph, and start at the fit's. All else is standardised."""
    guesses = {"sigma": fit.sigma, "nu": 10.0, "shape": fit.shape}
    guesses |= {f"sd{t}_{c}": sd for (t, c), sd in fit.sds.items()}
    for h, name in enumerate(model.hyperscales):
        guesses[f"tau{h}"] = float(np.sqrt(np.mean(1 / fit.prior_precision[owned_by(model, name)])))
    free = [guesses[alias] for alias, name in scale_aliases(model).items() if name in model.parameters]
    return np.r_[np.log(free), np.zeros(len(model.parameters) - len(free))]
