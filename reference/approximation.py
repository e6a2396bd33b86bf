"""A normal approximation from Henderson's mixed-model equations, from which PyMC's coordinates come."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.special import expit

from trivet.engine import Array
from trivet.model import Model

from .design import Design
from .structure import Structure, ordered_terms

type Key = tuple[int, int]  # a group term, and one of its columns


@dataclass
class Approximation:
    """Given coefficients b, the effects of column `key` are about `means[key] @ [-b, 1]`."""

    sigma: float
    shape: float
    sds: dict[Key, float]
    b: Array
    triangle: Array  # the R of [X, y] with the effects integrated out
    prior_precision: Array  # [coefficient]
    means: dict[Key, Array]
    information: dict[Key, Array]  # given the earlier columns, with the later ones integrated out
    links: dict[tuple[Key, Key], sparse.csr_array]  # off-diagonal blocks, of nested columns only


def approximate(model: Model, structure: Structure, design: Design) -> Approximation:
    blocks = design.blocks([len(term.levels) for term in ordered_terms(model)])
    n, k = model.X.shape
    linear = model.family in ("gaussian", "student")
    sigma = float(np.std(model.y) or 1) if linear else 1.0
    sds = {key: sigma / float(np.sqrt(block.power(2).sum() / n) or 1) for key, block in blocks.items()}
    centres = np.array([prior.loc for prior in model.coefficient_priors])
    fit = Approximation(sigma, 10.0, sds, centres, np.empty(0), np.zeros(k), {}, {}, {})
    eta = _saturated(model, design)
    for step in range(8):
        working, weight = _working_rows(model, design, eta, fit)
        fit.prior_precision = _prior_precision(model, fit.b - centres, first=step == 0)
        if step:
            _update_sds(fit)
        _integrate_effects(fit, structure, blocks, np.column_stack([design.X, working]), np.sqrt(weight))
        prior_rows = np.sqrt(fit.prior_precision)[:, None] * np.column_stack([np.eye(k), centres])
        R = np.linalg.qr(np.vstack([fit.triangle, prior_rows]), mode="r")
        fit.b = solve_triangular(R[:k, :k], R[:k, k])

        signed = np.r_[-fit.b, 1]
        fitted = design.X @ fit.b + sum(blocks[key] @ (mean @ signed) for key, mean in fit.means.items())
        if linear:
            left = n - k - sum(_freedom(fit, key) for key in blocks)
            fit.sigma *= float(np.sqrt((weight @ (working - fitted) ** 2 + 1) / (max(left, 0.1 * n) + 1)))
            eta = design.offset + fitted
        else:
            eta = np.clip(design.offset + fitted, np.maximum(eta - 3, -20), np.minimum(eta + 3, 30))
        if model.family == "negbinomial":
            fit.shape = float(np.clip(n / np.sum((design.y / np.exp(eta) - 1) ** 2), 0.2, 50))
    return fit


def _saturated(model: Model, design: Design) -> Array:
    """A linear predictor near each row's own best fit."""
    if model.family in ("gaussian", "student"):
        return design.y
    failures = {"bernoulli": 1.5 - design.y, "binomial": 0.5 - design.y}.get(model.family, 1.0)
    return np.log(design.y + 0.5) - np.log(failures + (0 if model.trials is None else model.trials))


def _working_rows(model: Model, design: Design, eta: Array, fit: Approximation) -> tuple[Array, Array]:
    """The normal observations of `eta - offset`, and their precisions, that mimic the likelihood at `eta`."""
    y = design.y
    match model.family:
        case "gaussian" | "student":
            variance = ("sigma" in model.priors) * fit.sigma**2 + (0 if model.se is None else model.se**2)
            outlying = (y - eta) ** 2 / variance if model.family == "student" else np.ones_like(y)
            return y - design.offset, 7 / (6 + outlying) / variance
        case "bernoulli" | "binomial":
            trials = 1 if model.trials is None else model.trials
            weight = trials * expit(eta) * expit(-eta) + 1e-12
            return eta - design.offset + (y - trials * expit(eta)) / weight, weight
        case _:
            dispersion = 1 / fit.shape if model.family == "negbinomial" else 0
            return eta - design.offset + y * np.exp(-eta) - 1, 1 / (np.exp(-eta) + dispersion)


def _prior_precision(model: Model, away: Array, first: bool) -> Array:
    """Each prior as a normal, for coefficients this far from its centre. Heavy tails start out weak."""
    precision = np.zeros(len(away))
    for at, prior in enumerate(model.coefficient_priors):
        if prior.scale_name:
            precision[at] = 1 / (away[at] ** 2 or 1e4)
        elif np.isfinite(prior.df):
            precision[at] = 1 / (prior.scale**2 + away[at] ** 2 / (prior.df + 1)) / (1e4 if first else 1)
        else:
            precision[at] = prior.scale**-2
    return precision


def _freedom(fit: Approximation, key: Key) -> float:
    """How many of a column's effects the data, and not the prior, decide."""
    return float(np.sum(fit.information[key] / (fit.information[key] + fit.sds[key] ** -2)))


def _update_sds(fit: Approximation) -> None:
    for key, mean in fit.means.items():
        if freedom := _freedom(fit, key):
            # One more effect, of a size that the data could just detect, keeps the SD off zero.
            squares = np.sum((mean @ np.r_[-fit.b, 1]) ** 2) + 0.5 / fit.information[key].sum()
            fit.sds[key] = float(np.sqrt(squares / freedom))


def _integrate_effects(
    fit: Approximation, structure: Structure, blocks: dict[Key, sparse.csr_array], both: Array, root: Array
) -> None:
    """Set the fit's means, triangle, information and links, for rows [X, y] with precisions `root^2`."""
    both = both * root[:, None]
    if blocks:
        from scipy.sparse.linalg import splu

        weighted = {key: sparse.diags_array(root) @ block for key, block in blocks.items()}
        sizes = [block.shape[1] for block in blocks.values()]
        penalty = np.repeat([1 / fit.sds[key] for key in blocks], sizes)
        Z = sparse.hstack(list(weighted.values()), format="csc")
        normal = (Z.T @ Z + sparse.diags_array(penalty**2)).tocsc()
        means = splu(normal, "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(Z.T @ both)
        fit.means = dict(zip(blocks, np.split(means, np.cumsum(sizes)[:-1]), strict=True))
        both = np.vstack([both - Z @ means, penalty[:, None] * means])
        _eliminate_nested(fit, structure, weighted)
    fit.triangle = np.linalg.qr(both, mode="r")


def _eliminate_nested(
    fit: Approximation, structure: Structure, weighted: dict[Key, sparse.csr_array]
) -> None:
    """Block elimination from the last column to the first, ignoring the blocks between crossed terms."""
    gram = {
        (a, b): (weighted[a].T @ weighted[b]).tocsr()
        for a in weighted
        for b in weighted
        if b <= a and b[0] in (a[0], *structure.holders[a[0]])
    }
    for key in reversed(weighted):
        fit.information[key] = np.maximum(gram.pop((key, key)).diagonal(), 0)
        links = {b: gram.pop((a, b)) for a, b in list(gram) if a == key}
        variance = sparse.diags_array(1 / (fit.information[key] + fit.sds[key] ** -2))
        for a, b in gram:
            if a in links and b in links:
                gram[a, b] = gram[a, b] - links[a].T @ variance @ links[b]
        fit.links |= {(key, earlier): link for earlier, link in links.items()}
