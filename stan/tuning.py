"""The program's tuning and starting points. Poor ones slow the sampler, and change nothing else.

They come from least squares on the response, and then from a pilot's draws where there is a hierarchy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from trivet.engine import Array
from trivet.model import FAMILIES, GroupTerm, Model, Predictor
from trivet.model.exported import Variables, suffix

from . import families
from .coordinates import LINK_PARTS, Points, centres
from .emitter import coarse_first, has_noise, is_pivoted
from .families import LINKS

_STARTS = 32
_UNCENTRED = 0.3  # the most that is left of such a column's length, once the first column is taken out


@dataclass(frozen=True)
class Tuning:
    data: dict[str, Any]
    starts: Array  # [point, parameter]
    doubtful: dict[str, tuple[float, float]]  # each SD that may have two modes, and the span of the valley


@dataclass(frozen=True)
class _Term:
    number: int
    levels: int
    design: csr_array
    rotated: csr_array  # the design of the rotated effects
    sds: Array  # a typical SD for each of those


def tune(model: Model, weights: Array | None, pilot: Array | None = None) -> Tuning:
    """`weights` are those of folded rows, and `pilot` is [draw, parameter]."""
    tuner = _Tuner(model, weights, pilot)
    for name, predictor in model.predictors.items():
        tuner.predictor(name, predictor)
    starts = np.column_stack([tuner.starts[name] for name in model.parameters])
    return Tuning(tuner.data, starts if pilot is None else pilot, tuner.doubtful)


class _Tuner:
    def __init__(self, model: Model, weights: Array | None, pilot: Array | None) -> None:
        self.model, self.variables = model, Variables(model)
        self.weights = np.ones(len(model.y)) if weights is None else weights
        self.pilot = None if pilot is None else Points(model, pilot, weights)
        self.rng = np.random.default_rng(0)
        self.data: dict[str, Any] = {}
        self.doubtful: dict[str, tuple[float, float]] = {}
        self.taus: dict[str, float] = {}
        self.starts = {
            name: max(support.lower, 0) + min(1, support.upper / 4) * self.jitter()
            for name, support in model.supports.items()
            if name in model.auxiliary
        }
        self.starts |= {name: np.zeros(_STARTS) for term in model.terms for name in term.cors}

        self.trials = np.ones(len(model.y)) if model.trials is None else model.trials
        y = np.log(model.y) if FAMILIES[model.family].log_scale else model.y
        self.response = LINKS[model.link].rough(y, self.trials) - (
            0 if model.offset is None else model.offset
        )
        self.noise = self.residual_sd(model.X - centres(model.predictors["mu"], weights))
        self.starts |= {name: self.noise * self.jitter() for name in ("sigma", *model.hyperscales)}
        self.others = {
            name: float(np.median(self.pilot[(name,)] if self.pilot else self.starts[name]))
            for name in model.auxiliary
        } | dict(model.constants)

    def jitter(self) -> Array:
        return self.rng.lognormal(0, 0.3, _STARTS)

    def residual_sd(self, X: Array) -> float:
        root, rows = np.sqrt(self.weights), self.weights.sum()
        table = np.column_stack([X, self.response]) * root[:, None]
        left = abs(np.linalg.qr(table, mode="r")[-1, -1]) / np.sqrt(max(rows - X.shape[1], 1))
        if FAMILIES[self.model.family].response.whole:  # counts are noisy, however well they fit
            return max(left, (1 + self.model.y.mean()) ** -0.5)
        rounding = 1e-14 * abs(self.response).max()
        if rows > X.shape[1] and left > rounding:
            return left
        return self.response.std() if np.ptp(self.response) > rounding else 1.0

    def working_rows(self, name: str, predictor: Predictor) -> tuple[Array, Array]:
        """A response and its precisions, for a normal model that is close to the real one."""
        model, link = self.model, LINKS[predictor.link]
        variance = families.FAMILIES[model.family].variance
        if name == "mu" and not variance:
            noise = np.hypot(self.others.get("sigma", 0), 0 if model.se is None else model.se)
            return self.response, self.weights / np.where(noise, noise, self.noise) ** 2
        if self.pilot:
            X = predictor.X - centres(predictor, self.weights)
            fit = X @ self.pilot.coefficients(predictor).mean(axis=0)
            for term in predictor.groups:
                fit += np.sum(term.Z * self.pilot.effects(term).mean(axis=0)[term.index], axis=1)
        elif name == "mu":
            fit = np.full(len(model.y), self.response.mean())
        else:  # start from the parameter's being constant
            typical = np.full(len(model.y), self.noise if name == "sigma" else 0.5)
            fit = link.rough(typical, np.ones(len(typical)))
        if name != "mu" or not variance:
            return fit, self.weights
        if not (predictor.groups or model.hyperscales):
            return self.response, self.weights / self.noise**2
        eta = fit + (0 if model.offset is None else model.offset)
        mu, slope = link.mean(eta), np.maximum((link.mean(eta + 1e-3) - link.mean(eta - 1e-3)) / 2e-3, 1e-12)
        step = (model.y / np.maximum(self.trials, 1) - mu) / slope  # of Fisher scoring
        precision = self.trials * slope**2 / np.maximum(variance(mu, self.others), 1e-12)
        return fit + step if self.pilot else self.response, precision

    def predictor(self, name: str, predictor: Predictor) -> None:
        """Make the coefficients uncorrelated in a normal model, given the effects as they are sampled."""
        end, means = suffix(name), centres(predictor, self.weights)
        response, precision = self.working_rows(name, predictor)
        unit = self.others["sigma"] ** 2 if has_noise(self.model, name) else 1.0
        table = np.column_stack([predictor.X - means, response])
        guess = self.solve(predictor, [table * np.sqrt(precision)[:, None]])[0]
        terms = [
            self.term(term, self.noise if name == "mu" else 1.0, precision)
            for term in coarse_first(predictor)
        ]
        fit, spread = self.solve(predictor, self.centre(terms, table, precision, unit), guess)

        starts = guess + self.rng.normal(0, 2, (_STARTS, len(guess))) @ spread.T
        # Every coordinate gets an SD of about 1 / sqrt(rows), which is that of log(sigma).
        size, first = np.sqrt(self.weights.sum()), int(predictor.centred)
        if first:
            learnt = self.model.priors[predictor.prior_names[0]].scale_name
            self.data[f"Intercept{end}_unit"] = np.linalg.norm(spread[0]) * (1 if learnt else size)
            starts[:, 0] -= starts @ means
        self.starts |= dict(zip(predictor.coefficients, starts.T, strict=True))
        self.coefficients(f"b{end}", fit[first:], spread[first:], size, unit)

    def solve(
        self, predictor: Predictor, rows: list[Array], guess: Array | None = None
    ) -> tuple[Array, Array]:
        """The fit of whitened rows [X, response] and the priors, and a square root of its covariance."""
        priors = [self.model.priors[name] for name in predictor.prior_names]
        location = np.array([prior.loc for prior in priors])
        scale = np.nan_to_num([prior.scale for prior in priors], nan=np.inf, posinf=np.inf)
        for name in self.model.hyperscales:
            under = [prior.scale_name == name for prior in priors]
            scale[under] = self.taus[name] = self.learnt_scale(name, np.vstack(rows)[:, :-1][:, under])
        # A heavy tail lets a coefficient go far, and a first guess shows how far.
        heavy = [prior.kind != "normal" for prior in priors]
        scale[heavy] = (100 * scale if guess is None else np.hypot(scale, guess - location))[heavy]
        stacked = np.vstack([*rows, np.column_stack([np.diag(1 / scale), location / scale])])
        R = np.linalg.qr(stacked, mode="r")[: len(priors)]
        spread = np.linalg.inv(R[:, :-1])
        return spread @ R[:, -1], spread

    def learnt_scale(self, name: str, X: Array) -> float:
        """Before the pilot, it is the size at which the whitened predictors X would match the noise."""
        if self.pilot:
            return float(np.median(self.pilot[(name,)]))
        return self.model.constants.get(name, np.sqrt(self.weights.sum() / (np.sum(X**2) or 1)))

    def coefficients(self, b: str, fit: Array, spread: Array, size: float, unit: float) -> None:
        """Those under a learnt scale are only turned, which their prior allows. The rest follow them."""
        shrunk, turn = [], np.eye(len(fit))
        for name in self.model.hyperscales:
            own, tau = self.variables.scales[name], self.taus[name]
            if at := self.variables.shrunk(b).get(own):
                shrunk += at
                directions, sds, _ = np.linalg.svd(spread[at], full_matrices=False)
                turn[np.ix_(at, at)] = directions
                departure = fit[at] - [self.variables.priors[b][place].loc for place in at]
                self.starts[name] = tau * self.jitter()
                self.data[f"{b}_{own}_information"] = unit * np.maximum(sds**-2 - tau**-2, 0)
                self.data[f"{b}_{own}_pull"] = unit * departure @ directions / sds**2
        # A triangular root of the covariance, with the shrunk first, gives the rest their regression on them.
        order = shrunk + [at for at in range(len(fit)) if at not in shrunk]
        factor = np.linalg.qr(spread[order].T, mode="r").T if order else np.eye(0)
        count = len(shrunk)
        factor[:, :count] = factor[:, :count] @ np.linalg.inv(factor[:count, :count])
        factor[:, count:] *= size
        factor[:count] = np.eye(count, len(fit))
        self.data[f"rotation_{b}"] = factor[np.ix_(np.argsort(order), np.argsort(order))] @ turn

    def term(self, term: GroupTerm, noise: float, precision: Array) -> _Term:
        """Make a term's columns orthogonal, and find those that are far from centred."""
        t, levels = self.model.terms.index(term) + 1, len(term.levels)
        gram = term.Z.T @ (self.weights[:, None] * term.Z) / self.weights.sum()
        gram += np.diag(np.where(np.diag(gram), 1e-12 * np.diag(gram), 1))
        root, lengths = np.linalg.cholesky(gram).T, np.sqrt(np.diag(gram))
        rotation = root / np.diag(root)[:, None]
        sds = noise / 2 / np.diag(root)
        if self.pilot:
            sds = np.median(np.linalg.diagonal(self.pilot.rotated(term, rotation)[1]), axis=0)
        rotated = _design(term, np.linalg.solve(rotation.T, term.Z.T).T)

        # Below level / mean, a slope's SD adds little to that of the groups' levels where the rows are.
        errors = np.median((precision @ rotated**2).reshape(-1, levels) + 1e-12, axis=1) ** -0.5
        level = np.hypot(sds[0], errors[0])
        pivot, constants = np.zeros(len(sds)), self.model.constants
        for m, name in enumerate(term.sds):
            if not m or np.linalg.norm(root[1:, m]) > _UNCENTRED * lengths[m]:
                continue
            pivot[m], mean = rotation[0, m], abs(rotation[0, m])
            if errors[m] < level / mean or name in constants:
                continue
            # Without a free correlation, slopes can vary only once the intercept's SD has grown.
            if is_pivoted(self.variables, t) or term.sds[0] in constants:
                self.doubtful[name] = (level / mean / 3, 1.5 * errors[m])
            else:
                self.doubtful[term.sds[0]] = (level / 3, 1.5 * errors[m] * mean)
        self.data |= {f"rotation_{t}": rotation, f"pivot_{t}": pivot}

        for name, length in zip(term.sds, lengths, strict=True):
            self.starts[name] = noise / 2 / length * self.jitter()
        self.starts |= dict.fromkeys(term.effects, np.zeros(_STARTS))
        return _Term(t, levels, _design(term, term.Z), rotated, np.repeat(sds, levels))

    def centre(self, terms: list[_Term], table: Array, precision: Array, unit: float) -> list[Array]:
        """Find what the rows say of each effect, given the coefficients and the coarser terms' effects.

        Gives whitened rows for the coefficients: what the effects leave of `table`, and the effects' priors.
        """
        left, priors = table.copy(), []
        for at, term in enumerate(terms):
            t, weighted = term.number, csr_array(term.rotated.T * precision)
            own = precision @ term.rotated**2 + 1e-12 / term.sds**2
            variance = 1 / own
            for finer in terms[at + 1 :]:  # whose effects are noise, as far as they lie within one level
                shared = abs(weighted @ finer.rotated)
                within = finer.sds**2 / np.maximum(shared.sum(axis=0), 1e-300)
                variance = variance + shared**3 @ within / own**2
            estimator = csr_array(weighted * (1 / own)[:, None])
            sums = csr_array(estimator * (unit / variance)[:, None])
            self.data[f"information_{t}"] = (unit / variance).reshape(-1, term.levels).T
            self.data |= {f"pull_{t}": sums @ table[:, -1], f"overlap_{t}": sums @ table[:, :-1]}
            for coarser in terms[:at]:
                name, links = f"links_{t}_{coarser.number}", csr_array(sums @ coarser.design)
                parts = (links.data, links.indices + 1, links.indptr + 1)
                self.data |= {name + part: value for part, value in zip(LINK_PARTS, parts, strict=True)}
                self.data[f"{name}_size"] = links.nnz
            share = estimator @ left / (1 + variance / term.sds**2)[:, None]
            left -= term.rotated @ share
            priors.append(share / term.sds[:, None])
        return [left * np.sqrt(precision)[:, None], *priors]


def _design(term: GroupTerm, Z: Array) -> csr_array:
    """As [row, effect], with the effects in Stan's order: a column at a time."""
    rows, columns = np.indices(Z.shape)
    effects = columns * len(term.levels) + term.index[:, None]
    return csr_array((Z.ravel(), (rows.ravel(), effects.ravel())), shape=(len(Z), len(term.effects)))
