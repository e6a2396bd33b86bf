"""A rough least-squares fit, which sets the speed devices and starts the chains.

A poor fit slows the sampler, and leaves the posterior as it is.
"""

from dataclasses import replace

import numpy as np

from trivet.engine import Array
from trivet.errors import entry
from trivet.model import FAMILIES as RECORDS
from trivet.model import GroupTerm, Model, Predictor, Prior

from .bridges import Span
from .families import FAMILIES, LINKS


class Tuning:
    """Each value is under its parameter's name, or for a coefficient under its prior's."""

    def __init__(self, model: Model) -> None:
        model.require_features((), "PyMC")
        self.start: dict[str, float] = {}
        self.jitter: dict[str, float] = {}  # how far from there a chain may start
        self.damping: dict[str, float] = {}  # a coefficient's prior, as a row of X
        self.thresholds: dict[str, float] = {}  # the size of a scale above which its effects are centred
        self.fits: dict[str, list[float]] = {}  # each level's own slope, where their SD may have two modes
        # These are under a term's SDs, and only for terms that need the device.
        self.shears: dict[tuple[str, ...], Array] = {}  # Z is orthogonal columns times this upper triangle
        self.leaning: dict[tuple[str, ...], int] = {}  # the slope's column, for `triangle_sides`
        self.spans: dict[tuple[str, ...], Span] = {}
        self._model = model
        mu = entry(FAMILIES, model.family, "family", "PyMC").rough_mu(model)
        for parameter, predictor in reversed(dict(model.predictors).items()):
            link = entry(LINKS, predictor.link, "link", "PyMC").function
            target = link(mu) if parameter == "mu" else np.zeros_like(mu)
            self._noise = float(np.std(target) or 1)  # the SD of what is still unexplained
            if predictor.offset is not None:
                target = target - predictor.offset
            self._fit_groups(predictor.groups, self._fit_coefficients(predictor, target))
        for name in model.auxiliary:
            support = RECORDS[model.family].parameter(name).support
            inside = min(self._noise if name == "sigma" else 5, (support.upper - support.lower) / 2)
            self._start_scale(name, inside, support.lower if np.isfinite(support.lower) else -inside)

    @property
    def paired(self) -> set[str]:
        """The SDs that come from `triangle_sides`."""
        return {sds[c] for sds, column in self.leaning.items() for c in (0, column)}

    def starting_point(self, seed: int) -> dict[str, float]:
        steps = np.random.default_rng(seed).uniform(-1, 1, len(self.start))
        return {
            name: x + self.jitter[name] * u for (name, x), u in zip(self.start.items(), steps, strict=True)
        }

    def _start_at(self, names: tuple[str, ...], values: Array, jitter: Array) -> None:
        self.start |= zip(names, values.ravel().tolist(), strict=True)
        self.jitter |= zip(names, jitter.ravel().tolist(), strict=True)

    def _start_scale(self, name: str, size: float, lower: float = 0) -> None:
        self.start[name], self.jitter[name] = lower + size, size / 2

    def _fit_coefficients(self, predictor: Predictor, target: Array) -> Array:
        """Least squares, first without the priors and then with them. Returns the residuals."""
        X, names = predictor.X, predictor.prior_names
        if predictor.centred:
            X = X - np.r_[0, X[:, 1:].mean(axis=0)]
        priors = [self._model.priors[name] for name in names]
        location, scale, df = np.reshape([(p.loc, p.scale, p.df) for p in priors], (-1, 3)).T
        scale[np.isnan(scale)] = np.inf
        triangle = np.linalg.qr(np.column_stack([X, target - X @ location]), mode="r")
        sizes = np.linalg.norm(triangle[:, :-1], axis=0)

        def solve(damping: Array) -> tuple[Array, Array]:
            R = np.linalg.qr(np.vstack([triangle, np.diag(np.r_[damping, 0])]), mode="r")
            basis = np.linalg.inv(R[:-1, :-1])
            return basis @ R[:-1, -1], np.sum(basis**2, axis=1)

        away, variance = solve(1e-12 * np.where(sizes, sizes, 1))
        self._update_noise(triangle @ np.r_[-away, 1], len(target) - len(names))
        for name in self._model.hyperscales:
            if own := [at for at, prior in enumerate(priors) if prior.scale_name == name]:
                self.thresholds[name] = _threshold(
                    away[own, None], self._noise**2 * variance[own, None, None], self._model.priors[name]
                )
                scale[own] = min(
                    np.sqrt(np.mean(away[own] ** 2)) or self._noise, _largest(self._model.priors[name])
                )
                self._start_scale(name, scale[own[0]])
        damping = self._noise / np.sqrt(scale**2 + away**2 / (df + 1))  # heavy tails give way to the data
        self.damping |= {name: _rounded(x) for name, x in zip(names, damping, strict=True)}
        b = location + solve(damping)[0]
        self._start_at(names, b, self._noise / np.hypot(sizes, damping))
        return target - X @ b

    def _update_noise(self, residual: Array, freedom: int) -> None:
        if freedom > 2:
            self._noise = max(float(np.linalg.norm(residual) / np.sqrt(freedom)), 1e-9 * self._noise)

    def _fit_groups(self, terms: tuple[GroupTerm, ...], residual: Array) -> None:
        """An analysis of variance, from the coarsest term to the finest."""
        fits, freedom, unexplained = [], len(residual), self._noise
        for term in sorted(terms, key=lambda term: len(term.levels)):
            term = self._sheared(term)
            effects, covariance, rank = _by_level(term, residual)
            fits.append((term, effects, covariance))
            residual, freedom = residual - np.sum(term.Z * effects[term.index], axis=1), freedom - rank
            self._update_noise(residual, freedom)
        if self._model.se is not None and "sigma" not in self._model.auxiliary:
            self._noise = float(np.sqrt(np.mean(self._model.se**2)))
        for place, (term, effects, covariance) in enumerate(fits):
            covariance *= self._noise**2
            for finer, theirs, _ in fits[place + 1 :]:
                if len(theirs) > len(effects) and _nested(finer, term):  # its effects are noise to this term
                    covariance[:, 0, 0] += np.mean(theirs[:, 0] ** 2) * len(effects) / len(theirs)
            self._fit_scales(term, effects, covariance, unexplained)

    def _sheared(self, term: GroupTerm) -> GroupTerm:
        """The term with orthogonal columns, if its own are as alike as those of (1 + year | g)."""
        lengths = np.linalg.norm(term.Z, axis=0)
        if (
            len(term.Z) < len(lengths)
            or not lengths.all()
            or not 10 < np.linalg.cond(term.Z / lengths) < 1e10
        ):
            return term
        R = np.linalg.qr(term.Z, mode="r")
        shear = self.shears[term.sds] = R / np.diag(R)[:, None]
        lean = np.abs(R[0, 1:]) / np.linalg.norm(R[1:, 1:], axis=0)
        column = 1 + int(lean.argmax())
        free = term.cors and not self._model.constants.keys() & {term.sds[0], term.sds[column], *term.cors}
        if free and lean.max() > 3:
            self.leaning[term.sds] = column
        return replace(term, Z=term.Z @ np.linalg.inv(shear))

    def _fit_scales(self, term: GroupTerm, effects: Array, covariance: Array, unexplained: float) -> None:
        """`effects` and their `covariance` are those of the sheared columns, if there are any."""
        size, sheared = len(term.sds), term.sds in self.shears
        back = np.linalg.inv(self.shears.get(term.sds, np.eye(size)))
        seen = effects.T @ effects / len(effects) + covariance.mean(axis=0)
        between = back @ seen @ back.T
        sds = np.sqrt(np.where(np.diag(between), np.diag(between), 1))
        cors = (between / np.outer(sds, sds))[np.tril_indices(size, -1)][: len(term.cors)]
        self._start_at(term.cors, cors * (1 - 1e-6), 0 * cors)
        priors = [self._model.priors[name] for name in term.sds]
        allowed = np.minimum(sds, [_largest(prior) for prior in priors])
        shrinkage = min(allowed / sds) if sheared else allowed / sds
        self._start_at(term.effects, effects @ back.T * shrinkage, 0 * effects)
        self._find_span(term, sds, np.sqrt(np.diag(seen)), unexplained)
        for c, name in enumerate(term.sds):
            own = slice(0 if term.cors or sheared else c, c + 1)
            may_vanish = term.sds in self.spans and bool(np.ptp(term.Z[:, c]))
            self.thresholds[name] = _threshold(
                effects[:, own], covariance[:, own, own], priors[c], may_vanish
            )
            self._start_scale(name, allowed[c])
            if may_vanish:
                trust = self.thresholds[name] ** 2 / np.maximum(
                    covariance[:, c, c], self.thresholds[name] ** 2
                )
                self.fits[name] = [_rounded(x) for x in trust * effects[:, c]]

    def _find_span(self, term: GroupTerm, sds: Array, sheared_sds: Array, unexplained: float) -> None:
        """Slopes can have a second mode if they are uncentred, or if their fit is far out in a prior."""
        priors = [self._model.priors[name] for name in term.sds]
        weights = 1 / np.where([np.isfinite(p.scale) for p in priors], [p.scale for p in priors], sds)
        near = min(1, np.linalg.norm(sheared_sds * weights) or 1)
        if term.sds in self.shears:  # a slope also counts for what it adds to the intercept
            weights = np.maximum(weights, weights[0] * np.abs(self.shears[term.sds][0]))
        free = [c for c, prior in enumerate(priors) if prior.kind != "constant"]
        far = np.linalg.norm((sds * weights)[free])
        if free and (term.sds in self.shears or (far > 5 and np.ptp(term.Z))):
            columns = [self._model.parameters.index(term.sds[c]) for c in free]
            sigma = [at for at, name in enumerate(self._model.parameters) if name == "sigma"]
            # sigma is largest where the slopes are taken for noise.
            sigmas = [max(unexplained, self._noise), self._noise] if sigma else [1, 1]
            low, high = np.log([min(near, far) / 2, far * 1.5]) - np.log(sigmas)
            self.spans[term.sds] = Span(columns, weights[free], sigma, low, high, len(term.levels))


def _rounded(x: float) -> float:
    return float(f"{x:.3g}")


def _by_level(term: GroupTerm, residual: Array) -> tuple[Array, Array, int]:
    """Least squares within each level: the effects, their covariance at unit noise, and their rank."""

    def totals(columns: Array) -> Array:
        return np.column_stack([np.bincount(term.index, column, len(term.levels)) for column in columns.T])

    gram = np.stack([totals(term.Z * z[:, None]) for z in term.Z.T], axis=1)
    covariance = np.linalg.pinv(gram, rtol=1e-15, hermitian=True)
    effects = np.einsum("lab,lb->la", covariance, totals(term.Z * residual[:, None]))
    return effects, covariance, round(float(np.sum(covariance * gram)))


def _nested(inner: GroupTerm, outer: GroupTerm) -> bool:
    return len(np.unique(inner.index * len(outer.levels) + outer.index)) <= len(inner.levels)


def _largest(prior: Prior) -> float:
    """About the largest value that a scale's prior allows, which is infinite if its tail is heavy."""
    if prior.kind == "constant":
        return prior.args[0]
    light = prior.kind in ("normal", "exponential")
    return max(prior.loc, 0) + 3 * prior.scale if light else np.inf


def _threshold(effects: Array, covariance: Array, prior: Prior, may_vanish: bool = False) -> float:
    """For the last of these columns: its typical standard error, or 0 if it is safe to centre it fully.

    It is safe if the column stands so far out from the noise, and from the other columns, that its scale
    can't be near 0, where centred effects are in the neck of a funnel.
    """
    known = covariance[:, -1, -1] > 0
    if not known.any():
        return 1.0
    weight = 1 / covariance[known, -1, -1]
    seen = np.einsum("l,la,lb->ab", weight, effects[known], effects[known])
    expected = np.einsum("l,lab->ab", weight, covariance[known])
    ratio = max(np.linalg.eigvals(np.linalg.pinv(expected, rtol=1e-15) @ seen).real.min(), 1)
    log_likelihood_ratio = (known.sum() - effects.shape[1]) / 2 * (ratio - 1 - np.log(ratio))
    error = weight.mean() ** -0.5
    safe = ratio > 2.5 and log_likelihood_ratio > 10 and _largest(prior) > 3 * error
    return 0.0 if safe and not may_vanish else _rounded(error)
