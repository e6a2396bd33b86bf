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

from .coordinates import Points, centres
from .families import LINKS

_STARTS = 32


@dataclass(frozen=True)
class Tuning:
    data: dict[str, Any]
    starts: Array  # [point, parameter]


def tune(model: Model, weights: Array | None, pilot: Array | None = None) -> Tuning:
    """`weights` are those of folded rows, and `pilot` is [draw, parameter]."""
    tuner = _Tuner(model, weights, pilot)
    for name, predictor in model.predictors.items():
        tuner.predictor(name, predictor)
    starts = np.column_stack([tuner.starts[name] for name in model.parameters])
    return Tuning(tuner.data, starts if pilot is None else pilot)


class _Tuner:
    def __init__(self, model: Model, weights: Array | None, pilot: Array | None) -> None:
        self.model, self.variables = model, Variables(model)
        self.weights = np.ones(len(model.y)) if weights is None else weights
        self.pilot = None if pilot is None else Points(model, pilot, weights)
        self.rng = np.random.default_rng(0)
        self.data: dict[str, Any] = {}
        self.starts = {
            name: max(support.lower, 0) + min(1, support.upper / 4) * self.jitter()
            for name, support in model.supports.items()
            if name in model.auxiliary
        }
        self.starts |= {name: np.zeros(_STARTS) for term in model.terms for name in term.cors}

        trials = np.ones(len(model.y)) if model.trials is None else model.trials
        y = np.log(model.y) if FAMILIES[model.family].log_scale else model.y
        self.response = LINKS[model.link].rough(y, trials) - (0 if model.offset is None else model.offset)
        self.noise = self.residual_sd(model.X - centres(model.predictors["mu"], weights))
        self.starts |= {name: self.noise * self.jitter() for name in ("sigma", *model.hyperscales)}
        if self.pilot and "sigma" in model.auxiliary and model.se is None:
            self.noise = float(np.median(self.pilot[("sigma",)]))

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

    def predictor(self, name: str, predictor: Predictor) -> None:
        """Make the coefficients uncorrelated in a normal model, given the effects as they are sampled."""
        end, means = suffix(name), centres(predictor, self.weights)
        if name == "mu":
            response, noise = self.response, self.noise
        else:  # start from the parameter's being constant
            typical = np.full(len(self.response), self.noise if name == "sigma" else 0.5)
            response, noise = LINKS[predictor.link].rough(typical, np.ones(len(typical))), 1.0
        X, precision = predictor.X - means, self.weights / noise**2
        table = np.column_stack([X, response])
        guess = self.solve(predictor, [table * np.sqrt(precision)[:, None]])[0]
        earlier: list[tuple[csr_array, Array]] = []
        rows = [
            self.group_term(predictor, term, table, precision, noise, earlier)
            for term in sorted(predictor.groups, key=lambda term: len(term.levels))
        ]
        _, spread = self.solve(predictor, [table * np.sqrt(precision)[:, None], *rows], guess)

        starts = guess + self.rng.normal(0, 2, (_STARTS, len(guess))) @ spread.T
        # Every coordinate gets an SD of about 1 / sqrt(rows), which is that of log(sigma).
        size, first = np.sqrt(self.weights.sum()), int(predictor.centred)
        if first:
            learnt = self.model.priors[predictor.prior_names[0]].scale_name
            self.data[f"Intercept{end}_unit"] = np.linalg.norm(spread[0]) * (1 if learnt else size)
            starts[:, 0] -= starts @ means
        self.starts |= dict(zip(predictor.coefficients, starts.T, strict=True))
        self.coefficients(f"b{end}", predictor.coefficients[first:], spread[first:], size)

    def solve(
        self, predictor: Predictor, rows: list[Array], guess: Array | None = None
    ) -> tuple[Array, Array]:
        """The fit of whitened rows [X, response] and the priors, and a square root of its covariance."""
        priors = [self.model.priors[name] for name in predictor.prior_names]
        location = np.array([prior.loc for prior in priors])
        scale = np.nan_to_num([prior.scale for prior in priors], nan=np.inf, posinf=np.inf)
        for name in self.model.hyperscales:
            under = [prior.scale_name == name for prior in priors]
            scale[under] = self.learnt_scale(name, np.vstack(rows)[:, :-1][:, under])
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
            return _low(self.pilot[(name,)])[0]
        return self.model.constants.get(name, np.sqrt(self.weights.sum() / (np.sum(X**2) or 1)))

    def coefficients(self, b: str, names: tuple[str, ...], spread: Array, size: float) -> None:
        """Those under a learnt scale aren't rotated, but centred in part. The rest follow them."""
        shrunk = []
        for name in self.model.hyperscales:
            tau = self.variables.scales[name]
            if at := self.variables.shrunk(b).get(tau):
                shrunk += at
                unit, variance = np.linalg.norm(spread[at]), np.full(len(at), np.inf)
                if self.pilot:
                    unit, variance = _low(self.pilot[(name,)])[0], self.pilot[names][:, at].var(axis=0)
                self.starts[name] = unit * self.jitter()
                self.data[f"{b}_{tau}_unit"] = unit
                self.data[f"{b}_{tau}_centring"] = _centring(variance, unit)
        # A triangular root of the covariance, with the shrunk first, gives the rest their regression on them.
        order = shrunk + [at for at in range(len(names)) if at not in shrunk]
        factor = np.linalg.qr(spread[order].T, mode="r").T if names else np.eye(0)
        count = len(shrunk)
        factor[:, :count] = factor[:, :count] @ np.linalg.inv(factor[:count, :count])
        factor[:, count:] *= size
        factor[:count] = np.eye(count, len(names))
        self.data[f"rotation_{b}"] = factor[np.ix_(np.argsort(order), np.argsort(order))]

    def group_term(
        self,
        predictor: Predictor,
        term: GroupTerm,
        table: Array,
        precision: Array,
        noise: float,
        earlier: list[tuple[csr_array, Array]],
    ) -> Array:
        """Centre each effect as far as its own rows decide it.

        What is centred takes its share of `table` with it, and is returned as rows of its prior.
        `earlier` gathers each column's design [row, level], and the pilot's draws of it.
        """
        levels, count = len(term.levels), len(term.sds)
        gram = term.Z.T @ (self.weights[:, None] * term.Z) / self.weights.sum()
        gram += np.diag(np.where(np.diag(gram), 1e-12 * np.diag(gram), 1))
        # The rotated effects are in units of their SD, first guessed to be half the noise.
        rotation = np.linalg.cholesky(gram).T * 2 / noise
        if self.pilot:
            rotation /= _low(np.linalg.diagonal(self.pilot.rotated(term, rotation)[1]))[:, None]
            effects, coefficients = self.pilot.rotated(term, rotation)[0], self.pilot.coefficients(predictor)
        centring, overlap = np.zeros((levels, count)), np.zeros((count, levels, table.shape[1]))
        for m, z in enumerate(np.linalg.solve(rotation.T, term.Z.T)):
            information = np.bincount(term.index, precision * z * z, levels) + 1e-12
            sums = np.column_stack([np.bincount(term.index, precision * z * x, levels) for x in table.T])
            overlap[m] = sums / information[:, None]
            if self.pilot:
                # An effect may be unsure only because the coefficients or a coarser term's effects are.
                column = csr_array((z, (np.arange(len(z)), term.index)), shape=(len(z), levels))
                fit = effects[..., m] + coefficients @ overlap[m, :, :-1].T
                for other, drawn in earlier:
                    fit += drawn @ (other.T * precision @ column) / information
                centring[:, m] = _centring(fit.var(axis=0), 1.0)
                overlap[m] *= centring[:, [m]]
                earlier.append((column, effects[..., m] + coefficients @ overlap[m, :, :-1].T))
            else:
                centring[:, m] = information / (1 + information)
                overlap[m] *= centring[:, [m]]
            table -= z[:, None] * overlap[m, term.index]

        t = self.model.terms.index(term) + 1
        self.data |= {f"rotation_{t}": rotation, f"centring_{t}": centring, f"overlap_{t}": overlap[..., :-1]}
        sds = 1 / np.linalg.norm(rotation, axis=0)
        sds = np.array([self.model.constants.get(name, sd) for name, sd in zip(term.sds, sds, strict=True)])
        self.starts |= {name: sd * self.jitter() for name, sd in zip(term.sds, sds, strict=True)}
        effects = self.rng.normal(0, sds / 2, (_STARTS, levels, count)).reshape(_STARTS, -1)
        self.starts |= dict(zip(term.effects, effects.T, strict=True))
        return np.vstack(list(overlap))


def _low(draws: Array) -> Any:
    """A low value of a scale, since too much centring diverges where it is small, and too little is slow."""
    return np.quantile(draws, 0.16, axis=0)


def _centring(variance: Any, prior_sd: float) -> Array:
    """The share of its prior variance that the data take from a variate."""
    return np.clip(1 - variance / prior_sd**2, 0, 1)
