"""A rough least-squares fit, which sets the speed devices and starts the chains.

A poor fit slows the sampler, and leaves the posterior as it is.
"""

from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from trivet.reference.exports.variables import can_leave_range

from trivet.engine import Array
from trivet.errors import entry
from trivet.model import PRIORS, GroupTerm, Model, Predictor, Prior, Smooth, Support

from . import rough
from .bridges import Span
from .families import FAMILIES


@dataclass(frozen=True)
class _Part:
    """The columns of a group term that add to one predictor."""

    term: GroupTerm
    columns: list[int]
    Z: Array

    @property
    def sds(self) -> tuple[str, ...]:
        return tuple(self.term.sds[c] for c in self.columns)

    @property
    def plain(self) -> bool:
        """Whether it is a whole term with independent levels, which the devices for slopes need."""
        return self.sds == self.term.sds and self.term.covariance is None


class Tuning:
    """Each value is under its parameter's name, or for a coefficient or a threshold under its prior's."""

    def __init__(self, model: Model) -> None:
        self.start: dict[str, float] = {}
        self.jitter: dict[str, float] = {}  # how far from there a chain may start
        self.errors: dict[str, float] = {}  # of one row about each predictor, in its units
        self.damping: dict[str, float] = {}  # a coefficient's prior, as a row of X
        self.thresholds: dict[str, float] = {}  # the size of a scale above which its effects are centred
        self.fits: dict[str, list[float]] = {}  # each level's own slope, where their SD may have two modes
        # These are under a term's SDs, and only for terms that need the device.
        self.shears: dict[tuple[str, ...], Array] = {}  # Z is orthogonal columns times this upper triangle
        self.leaning: dict[tuple[str, ...], int] = {}  # the slope's column, for `triangle_sides`
        self.spans: dict[tuple[str, ...], Span] = {}
        self._model, self._level = model, dict[str, float]()
        self._root_weight = 1.0 if model.weights is None else float(np.sqrt(model.weights.mean()) or 1)
        entry(FAMILIES, model.family, "family", "PyMC")
        for parameter in model.means:
            residual = self._fit(parameter, rough.mean_target(model, parameter), None)
        spread = self._noise
        for parameter in (parameter for parameter in model.predictors if parameter not in model.means):
            self._fit(parameter, *rough.other_target(model, parameter, residual, spread))
        self._start_the_rest(spread)
        self._keep_inside()
        self._stir_zeros()
        # Where no predictor varies, no link takes its parameter out of range.
        self.cautious = self.start | {
            key: _inside(x, self.jitter[key], self._support(key)) for key, x in self._level.items()
        }

    @property
    def paired(self) -> set[str]:
        """The SDs that come from `triangle_sides`."""
        return {sds[c] for sds, column in self.leaning.items() for c in (0, column)}

    def starting_point(self, seed: int, boldness: float = 1) -> dict[str, float]:
        """A random point near the fit or, as `boldness` falls to 0, nearer to the cautious one."""
        steps = np.random.default_rng(seed).uniform(-1, 1, len(self.start))
        return {
            name: boldness * (x + self.jitter[name] * u) + (1 - boldness) * self.cautious[name]
            for (name, x), u in zip(self.start.items(), steps, strict=True)
        }

    @property
    def _error(self) -> float:
        return self._noise / self._root_weight

    def _fit(self, parameter: str, target: Array, noise: float | None) -> Array:
        """Returns what the coefficients leave. Without `noise`, that is learnt from the residuals."""
        model, predictor = self._model, self._model.predictors[parameter]
        if model.prior_only:  # as if the rows said next to nothing
            scales = [prior.scale for prior in model.priors.values() if np.isfinite(prior.scale)]
            noise = 1e4 * max([1, *scales]) * abs(predictor.X).max(initial=1) * len(target) ** 0.5
        self._learns = noise is None
        self._noise = noise or float(np.std(target) or 1)  # the SD of what is still unexplained
        offset = 0 if predictor.offset is None else predictor.offset
        X, level = predictor.X - predictor.centres, np.full(len(target), target.mean()) - offset
        if can_leave_range(model, parameter):
            self._level |= zip(predictor.prior_names, np.linalg.lstsq(X, level)[0].tolist(), strict=True)
        residual = self._fit_coefficients(parameter, X, target - offset)
        self.errors[parameter] = _rounded(self._error)
        for smooth in predictor.smooths:
            residual = self._fit_smooth(smooth, predictor, residual)
            self.errors[parameter] = _rounded(self._error)
        parts = [_Part(term, list(c), term.Z[:, list(c)]) for term, c in model.terms_of(parameter)]
        self._fit_groups(parameter, parts, residual)
        return residual

    def _start_at(self, names: tuple[str, ...], values: Array, jitter: Array) -> None:
        self.start |= zip(names, values.ravel().tolist(), strict=True)
        self.jitter |= zip(names, jitter.ravel().tolist(), strict=True)

    def _start_scale(self, name: str, size: float) -> None:
        self.start[name], self.jitter[name] = float(size), float(size) / 2

    def _start_the_rest(self, spread: float) -> None:
        model = self._model
        for name in model.auxiliary:
            self._start_scale(name, rough.typical(model, name, spread))
        if model.thresholds:
            cuts = rough.cuts(model)[0]
            room = np.diff(cuts).min(initial=1) / 3
            self._start_at(model.predictors["mu"].threshold_priors, cuts, np.full(len(cuts), room))
        if model.ar:
            order, errors = model.ar.order, np.zeros(len(model.ar.errors))
            self._start_at(model.ar.coefficients, np.zeros(order), np.full(order, 0.3 / order))
            self._start_at(model.ar.errors, errors, errors)
            if model.ar.latent:  # only a Poisson row says how precise it is
                self._start_scale("sderr", spread / 2)
                sharp = model.family == "poisson" and model.link == "log" and not model.prior_only
                self.thresholds["sderr"] = _rounded((model.y.mean() + 0.5) ** -0.5 if sharp else spread)
        if model.prior_only:
            for name in model.scalars:
                prior = model.priors[name]
                self._start_scale(name, prior.scale if prior.power == 1 and np.isfinite(prior.scale) else 1)

    def _support(self, key: str) -> Support:
        return self._model.prior_supports.get(key, Support())

    def _keep_inside(self) -> None:
        for key, jitter in self.jitter.items():
            if (support := self._support(key)) != Support():
                x = self.start[key] = _inside(self.start[key], jitter, support)
                self.jitter[key] = min(jitter, (x - support.lower) / 2, (support.upper - x) / 2)

    def _stir_zeros(self) -> None:
        """nutpie rejects a start where a gradient is 0, as it is for an effect at 0 that no row informs."""
        model, value = self._model, self.start | dict(self._model.constants)
        pairs = [pair for term in model.terms for pair in zip(term.effects, cycle(term.sds))]
        pairs += [(name, smooth.sd) for smooth in model.smooths for name in smooth.effects]
        pairs += [(name, "sderr") for name in (model.ar.errors if model.ar else ())]
        self.jitter |= {name: value[sd] / 4 for name, sd in pairs if self.start[name] == 0}

    def _fit_coefficients(self, parameter: str, X: Array, target: Array) -> Array:
        """Least squares, first without the priors and then with them. Returns the residuals."""
        model, names = self._model, self._model.predictors[parameter].prior_names
        priors = [model.priors[name] for name in names]
        location, scale, df = np.reshape([_extent(prior) for prior in priors], (-1, 3)).T
        triangle = np.linalg.qr(
            np.column_stack([X, (target - X @ location) * (not model.prior_only)]), mode="r"
        )
        sizes = np.linalg.norm(triangle[:, :-1], axis=0)

        def solve(damping: Array) -> tuple[Array, Array]:
            damping = np.maximum(damping, 1e-12 * np.where(sizes, sizes, 1))
            R = np.linalg.qr(np.vstack([triangle, np.diag(np.r_[damping, 0])]), mode="r")
            basis = np.linalg.inv(R[:-1, :-1])
            return basis @ R[:-1, -1], np.sum(basis**2, axis=1)

        away, variance = solve(0 * sizes)
        self._update_noise(triangle @ np.r_[-away, 1], len(target) - len(names))
        for name in model.hyperscales:
            if own := [at for at, prior in enumerate(priors) if prior.scale_name == name]:
                errors, largest = self._error**2 * variance[own, None, None], self._largest(name)
                self.thresholds[name] = _threshold(away[own, None], errors, largest)
                scale[own] = min(np.sqrt(np.mean(away[own] ** 2)) or self._noise, largest)
                self._start_scale(name, scale[own[0]])
        sigma = model.constants.get("sigma", 1 if model.prior_only else self._noise)
        scale *= [sigma if prior.times_sigma and not prior.scale_name else 1 for prior in priors]
        if horseshoe := model.horseshoes.get(parameter):
            own = [names.index(name) for name in horseshoe.coefficients]
            errors = self._error / np.where(sizes[own], sizes[own], 1)
            self.thresholds |= zip(horseshoe.local, map(_rounded, errors), strict=True)
            scale[own] = min(np.median(errors), horseshoe.slab_scale)
            for name in (horseshoe.slab, *horseshoe.local):
                self._start_scale(name, 1)
            self._start_scale(horseshoe.overall, scale[own[0]])
            away[own] = 0
        damping = self._error / np.sqrt(scale**2 + away**2 / (df + 1))  # heavy tails give way to the data
        self.damping |= {name: _rounded(x) for name, x in zip(names, damping, strict=True)}
        b = location + solve(damping)[0]
        self._start_at(names, b, self._error / np.hypot(sizes, damping).clip(min=1e-100))
        if model.prior_only:  # which leaves no rough size for a prior that has no scale
            self.jitter |= {
                name: 1.0 for name, prior in zip(names, priors, strict=True) if np.isinf(_extent(prior)[1])
            }
        return target - X @ b

    def _update_noise(self, residual: Array, freedom: int) -> None:
        if freedom > 2 and self._learns:
            self._noise = max(float(np.linalg.norm(residual) / np.sqrt(freedom)), 1e-9 * self._noise)

    def _fit_smooth(self, smooth: Smooth, predictor: Predictor, residual: Array) -> Array:
        design = np.column_stack([predictor.X, smooth.Z])
        left = residual - design @ np.linalg.lstsq(design, residual)[0]
        self._update_noise(left, len(left) - design.shape[1])
        size = np.sqrt(np.sum((residual - left) ** 2) + self._error**2) / (np.linalg.norm(smooth.Z) or 1)
        self._start_scale(smooth.sd, min(size, self._largest(smooth.sd)))
        self._start_at(smooth.effects, *np.zeros((2, len(smooth.effects))))
        return left

    def _fit_groups(self, parameter: str, parts: list[_Part], residual: Array) -> None:
        """An analysis of variance, from the coarsest term to the finest."""
        model, fits, freedom, unexplained = self._model, [], len(residual), self._noise
        for part in sorted(parts, key=lambda part: len(part.term.levels)):
            part = self._sheared(part)
            effects, covariance, rank = _by_level(part, residual * (not model.prior_only))
            fits.append((part, effects, covariance))
            residual, freedom = residual - np.sum(part.Z * effects[part.term.index], axis=1), freedom - rank
            self._update_noise(residual, freedom)
        if model.se is not None and parameter == "mu" and "sigma" not in model.auxiliary and self._learns:
            self._noise = float(np.sqrt(np.mean(model.se**2)))
        for place, (part, effects, covariance) in enumerate(fits):
            covariance *= self._error**2
            for finer, theirs, _ in fits[place + 1 :]:
                if len(theirs) > len(effects) and _nested(
                    finer.term, part.term
                ):  # its effects are noise here
                    covariance[:, 0, 0] += np.mean(theirs[:, 0] ** 2) * len(effects) / len(theirs)
            self._fit_scales(parameter, part, effects, covariance, unexplained)

    def _takes_devices(self, part: _Part) -> bool:
        """Whether the SDs may be anywhere above 0, with the kind of prior that can give them two modes."""
        free = all(
            self._support(name) == Support(0.0) for name in part.sds if name not in self._model.constants
        )
        return part.plain and free and not self._model.prior_only

    def _sheared(self, part: _Part) -> _Part:
        """The part with orthogonal columns, if its own are as alike as those of (1 + year | g)."""
        model, term, lengths = self._model, part.term, np.linalg.norm(part.Z, axis=0)
        if not part.plain or model.prior_only or len(part.Z) < len(lengths) or not lengths.all():
            return part
        if not 10 < np.linalg.cond(part.Z / lengths) < 1e10:
            return part
        R = np.linalg.qr(part.Z, mode="r")
        shear = self.shears[term.sds] = R / np.diag(R)[:, None]
        lean = np.abs(R[0, 1:]) / np.linalg.norm(R[1:, 1:], axis=0)
        column = 1 + int(lean.argmax())
        free = term.cors and not model.constants.keys() & {term.sds[0], term.sds[column], *term.cors}
        direct = model.priors[term.sds[0]].power == model.priors[term.sds[column]].power == 1
        if free and direct and self._takes_devices(part) and lean.max() > 3:
            self.leaning[term.sds] = column
        return replace(part, Z=part.Z @ np.linalg.inv(shear))

    def _fit_scales(
        self, parameter: str, part: _Part, effects: Array, covariance: Array, unexplained: float
    ) -> None:
        """`effects` and their `covariance` are those of the sheared columns, if there are any."""
        term, size, sheared = part.term, len(part.sds), part.sds in self.shears
        back = np.linalg.inv(self.shears.get(part.sds, np.eye(size)))
        seen = effects.T @ effects / len(effects) + covariance.mean(axis=0)
        between = back @ seen @ back.T
        sds = np.sqrt(np.where(np.diag(between), np.diag(between), 1))
        cors = np.zeros(len(term.cors))
        if part.plain:
            cors = (between / np.outer(sds, sds))[np.tril_indices(size, -1)][: len(cors)]
        self._start_at(term.cors, cors * (1 - 1e-6), 0 * cors)
        largest = [self._largest(name) for name in part.sds]
        allowed = np.minimum(sds, largest)
        shrinkage = min(allowed / sds) if sheared else allowed / sds
        names = tuple(np.reshape(np.array(term.effects, object), (len(effects), -1))[:, part.columns].flat)
        self._start_at(names, effects @ back.T * shrinkage * (term.covariance is None), 0 * effects)
        self._level |= dict.fromkeys(names, 0.0)
        if self._takes_devices(part):
            self._find_span(term, sds, np.sqrt(np.diag(seen)), unexplained, parameter == "mu")
        # Another predictor's columns, or the other levels, may all but fix these effects.
        tied = term.covariance is not None or (bool(term.cors) and part.columns != list(range(size)))
        for c, name in enumerate(part.sds):
            own = slice(0 if term.cors or sheared else c, c + 1)
            may_vanish = part.sds in self.spans and bool(np.ptp(part.Z[:, c]))
            self.thresholds[name] = _threshold(
                effects[:, own], covariance[:, own, own], largest[c], may_vanish or tied
            )
            self._start_scale(name, allowed[c])
            if may_vanish:
                square = self.thresholds[name] ** 2
                trust = square / np.maximum(covariance[:, c, c], square)
                self.fits[name] = [_rounded(x) for x in trust * effects[:, c]]

    def _find_span(
        self, term: GroupTerm, sds: Array, sheared_sds: Array, unexplained: float, of_mu: bool
    ) -> None:
        """Slopes can have a second mode if they are uncentred, or if their fit is far out in a prior."""
        priors = [self._model.priors[name] for name in term.sds]
        scales = np.array([prior.scale if prior.power == 1 else np.inf for prior in priors])
        weights = 1 / np.where(np.isfinite(scales), scales, sds)
        near = min(1, np.linalg.norm(sheared_sds * weights) or 1)
        if term.sds in self.shears:  # a slope also counts for what it adds to the intercept
            weights = np.maximum(weights, weights[0] * np.abs(self.shears[term.sds][0]))
        free = [c for c, prior in enumerate(priors) if prior.kind != "constant"]
        far = np.linalg.norm((sds * weights)[free])
        if free and (term.sds in self.shears or (far > 5 and np.ptp(term.Z))):
            columns = [self._model.parameters.index(term.sds[c]) for c in free]
            in_its_units = of_mu and self._model.link == "identity"
            sigma = [at for at, name in enumerate(self._model.parameters) if name == "sigma" and in_its_units]
            # sigma is largest where the slopes are taken for noise.
            sigmas = [max(unexplained, self._noise), self._noise] if sigma else [1, 1]
            low, high = np.log([min(near, far) / 2, far * 1.5]) - np.log(sigmas)
            self.spans[term.sds] = Span(columns, weights[free], sigma, low, high, len(term.levels))

    def _largest(self, name: str) -> float:
        """About the largest value that a scale's prior allows, which is infinite if its tail is heavy."""
        prior = self._model.priors[name]
        if prior.kind == "constant":
            return prior.args[0]
        light = prior.kind in ("normal", "exponential") and prior.power == 1
        return min(max(prior.loc, 0) + 3 * prior.scale if light else np.inf, self._support(name).upper)


def _extent(prior: Prior) -> tuple[float, float, float]:
    """The location, scale and degrees of freedom of a coefficient's prior, or else those of a flat one."""
    if PRIORS[prior.kind].support != Support() or not np.isfinite(prior.scale):
        return prior.loc if prior.scale_name else 0, np.inf, np.inf
    return prior.loc, prior.scale, prior.df if prior.kind not in ("double_exponential", "logistic") else 4


def _inside(x: float, margin: float, support: Support) -> float:
    margin = min(margin, (support.upper - support.lower) / 4)
    return min(max(x, support.lower + margin), support.upper - margin)


def _rounded(x: float) -> float:
    return float(f"{x:.3g}")


def _by_level(part: _Part, residual: Array) -> tuple[Array, Array, int]:
    """Least squares within each level: the effects, their covariance at unit noise, and their rank."""
    term = part.term

    def totals(columns: Array) -> Array:
        return np.column_stack([np.bincount(term.index, column, len(term.levels)) for column in columns.T])

    gram = np.stack([totals(part.Z * z[:, None]) for z in part.Z.T], axis=1)
    covariance = np.linalg.pinv(gram, rtol=1e-15, hermitian=True)
    effects = np.einsum("lab,lb->la", covariance, totals(part.Z * residual[:, None]))
    return effects, covariance, round(float(np.sum(covariance * gram)))


def _nested(inner: GroupTerm, outer: GroupTerm) -> bool:
    return len(np.unique(inner.index * len(outer.levels) + outer.index)) <= len(inner.levels)


def _threshold(effects: Array, covariance: Array, largest: float, may_vanish: bool = False) -> float:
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
    safe = ratio > 2.5 and log_likelihood_ratio > 10 and largest > 3 * error
    return 0.0 if safe and not may_vanish else _rounded(error)
