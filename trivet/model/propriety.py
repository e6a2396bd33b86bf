"""Refuses a model whose posterior can be seen to be improper, since no sampler can be right about one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trivet.errors import InputError, listing
from trivet.model.families import FAMILIES, LINKS
from trivet.model.predictor import Predictor
from trivet.model.separation import separating_direction
from trivet.model.spans import null_space, perfect_fit
from trivet.model.support import PROBABILITY
from trivet.model.variables import Floats, Integers, Mask

if TYPE_CHECKING:
    from trivet.model.model import Model

_REMEDY = 'a proper prior, such as b{} = "normal(0, 3)" on a scale that suits the data'


def require_proper(model: "Model") -> None:
    family = FAMILIES[model.family]
    if model.prior_only:
        if model.improper:
            raise InputError(
                f"Sampling the prior alone needs proper priors, but {listing(model.improper)} would be flat."
            )
        return
    for name in model.auxiliary:
        if family.parameter(name).levels_off and name in model.improper and _endless_above(model, name):
            raise InputError(
                f"A flat prior on {name} gives an improper posterior, as the likelihood levels off when "
                f"{name} grows. Give it a proper prior, or leave it at the default."
            )
    parts = {name: _Part.of(model, name) for name in model.predictors}
    for part in parts.values():
        part.require_identified()
    _require_bounded_scales(model, parts)
    if "sigma" in model.parameters and (y := model.located_response) is not None:
        _require_noise(model, y)
    for part in parts.values():
        part.require_overlap(part.up, part.down)
    if len(model.means) > 1 and all(parts[name].is_like(parts[model.means[0]]) for name in model.means):
        first = parts[model.means[0]]  # all of the predictors may move together, against the first category
        first.require_overlap(first.counted & (model.y > 1), first.counted & (model.y == 1))


@dataclass(frozen=True)
class _Part:
    """One predictor, and what the data say of it."""

    model: "Model"
    name: str
    predictor: Predictor
    flat: Mask  # [coefficient]
    counted: Mask  # the rows whose likelihood can bound it
    up: Mask  # those whose likelihood vanishes as it falls
    down: Mask  # and as it rises

    @classmethod
    def of(cls, model: "Model", name: str) -> "_Part":
        predictor, y, family = model.predictors[name], model.y, FAMILIES[model.family]
        flat = np.array([key in model.improper for key in predictor.prior_names], bool)
        counted, up, down = np.ones((3, len(y)), bool)
        for positive in (model.trials, model.weights):
            counted &= True if positive is None else positive > 0
        extreme = (y == 0) | ((y == 1) & ("coi" in (one.name for one in family.parameters)))
        if name in ("zi", "hu", "zoi"):
            up, down = extreme, ~extreme
        elif name == "coi":
            counted, up, down = counted & extreme, y == 1, y == 0
        elif family.base:
            counted &= ~extreme
        if family.name == "categorical":
            up = y == model.means.index(name) + 2
            down = ~up
        elif name == "mu":
            least = family.response.lower + (family.name.startswith("hurdle") and family.response.whole)
            up, down = y > least, y < model.greatest_response
            if model.censoring is not None:
                up, down = (
                    (up | (model.censoring > 0)) & (model.censoring != -1),
                    down & (model.censoring != 1),
                )
        return cls(model, name, predictor, flat, counted, up & counted, down & counted)

    @property
    def remedy(self) -> str:
        return _REMEDY.format("" if self.name.startswith("mu") else f"_{self.name}")

    def is_like(self, other: "_Part") -> bool:
        return np.array_equal(self.flat, other.flat) and np.array_equal(self.predictor.X, other.predictor.X)

    def columns(self, chosen: Mask) -> Floats:
        """These columns of X, as the priors see them, each divided by its size before centring."""
        columns = self.predictor.X[:, chosen]
        sizes = np.sqrt(np.einsum("ij,ij->j", columns, columns))
        if not (self.predictor.centred and chosen[0]):
            columns -= self.predictor.centres[chosen]
        columns /= np.where(sizes > 0, sizes, 1)
        return columns if self.counted.all() else columns * self.counted[:, None]

    def involved(self, chosen: Mask, directions: Floats) -> list[str]:
        weights = np.abs(np.atleast_2d(directions)).max(axis=0)
        used = (weights > 1e-6 * weights.max())[: chosen.sum()]
        return [self.predictor.coefficients[at] for at in np.flatnonzero(chosen)[used]]

    def require_identified(self) -> None:
        if not (count := int(self.flat.sum())):
            return
        rows, needed = len(self.model.y), count + ("sigma" in self.model.parameters)
        if rows < needed:
            raise InputError(
                f"Too few rows: {count} coefficient{'s' * (count > 1)} with flat priors need at least "
                f"{needed}, and there {'are' if rows > 1 else 'is'} {rows}. "
                f"Use fewer terms, or give them {self.remedy}."
            )
        if len(directions := null_space(self.columns(self.flat))):
            names = self.involved(self.flat, directions)
            problem = (
                f"The columns of {listing(names)} are collinear"
                if len(names) > 1
                else f"The column of {names[0]} is constant, so it is collinear with an intercept"
            )
            where = "" if self.counted.all() else f" in the rows that inform {self.name}"
            raise InputError(
                f"{problem}{where}, and under flat priors the posterior is improper. "
                f"Remove a term, or use {self.remedy}."
            )

    def require_overlap(self, up: Mask, down: Mask) -> None:
        """Refuse separation. A heavy-tailed prior on a centred intercept is too weak to count against it."""
        model, predictor = self.model, self.predictor
        link, support = LINKS[predictor.link], FAMILIES[model.family].parameter(self.name).support
        if (
            not self.flat.any()
            or np.array_equal(up, down)
            or not (link.rising and support.covers(link.support))
        ):
            return

        free = self.flat.copy()
        free[0] |= predictor.centred and self._weak(predictor.prior_names[0])
        if (direction := separating_direction(*self._constraints(free, up, down))) is None:
            return
        names = [name for name in self.involved(free, direction) if not name.endswith("_Intercept")]
        if not names:
            same = "Every response is the same" if model.censoring is None else "Every response is censored"
            raise InputError(
                f"{same if self.name == 'mu' else f'Every row is alike for {self.name}'}, which is complete "
                "separation: under flat priors the posterior is improper. "
                "Give the intercept and the coefficients proper priors."
            )
        outcome = "the least count" if model.family.startswith("hurdle") else "a count of 0"
        outcome = "the outcome" if support == PROBABILITY else outcome
        raise InputError(
            f"The data show separation: {listing(names)} can predict "
            f"{outcome if model.censoring is None else 'censoring'} perfectly for some or all rows. "
            f"Under flat priors the posterior is then improper, or all but. Use {self.remedy}."
        )

    def _weak(self, key: str) -> bool:
        heavy_tailed = self.model.priors[key].df < np.inf and not self.model.prior_supports[key].finite
        return heavy_tailed or key in self.model.improper

    def _constraints(self, free: Mask, up: Mask, down: Mask) -> tuple[Floats, Mask, Mask]:
        """The rows in which a direction of the free coefficients mustn't lower the predictor, or raise it."""
        model, predictor, columns = self.model, self.predictor, self.columns(free)
        if predictor.thresholds:  # each row has a threshold below it and one above
            cuts = np.flatnonzero([self._weak(key) for key in predictor.threshold_priors]) + 1
            columns = np.vstack(
                [np.column_stack([columns, -1.0 * (y[:, None] == cuts)]) for y in (model.y - 1, model.y)]
            )
            up, down = np.r_[up, np.zeros_like(up)], np.r_[np.zeros_like(down), down]
        # A bound on a coefficient acts as one more row, which forbids that direction.
        supports = [model.prior_supports[predictor.prior_names[at]] for at in np.flatnonzero(free)]
        ends = np.isfinite([(support.lower, support.upper) for support in supports])
        if ends.any():
            columns = np.vstack([columns, np.eye(len(ends), columns.shape[1])])
            up, down = np.r_[up, ends[:, 0]], np.r_[down, ends[:, 1]]
        return columns, up, down

    def spare_levels(self, index: Integers, z: Floats) -> int:
        """The levels whose effect the data bounds on both sides, less those that flat coefficients absorb."""
        raised, lowered = (
            (self.up & (z > 0)) | (self.down & (z < 0)),
            (self.down & (z > 0)) | (self.up & (z < 0)),
        )
        levels = np.intersect1d(index[raised], index[lowered])
        if len(levels) >= self.flat.sum() + 3 or not len(levels):
            return len(levels)
        effects = z[:, None] * (index[:, None] == levels)
        together = np.hstack([self.columns(self.flat), effects / np.linalg.norm(effects, axis=0)])
        return len(levels) - len(null_space(together))


def _endless_above(model: "Model", name: str) -> bool:
    return model.priors[name].power >= 0 and model.prior_supports[name].upper == np.inf


def _require_bounded_scales(model: "Model", parts: dict[str, _Part]) -> None:
    """As a scale grows, the likelihood falls by one power for each direction that it alone accounts for.

    A flat prior on the scale needs two of them, and one on its square three. As it shrinks, the likelihood
    levels off, unless it is the only noise.
    """
    scales = [name for name in model.scalars if name == "sigma" or name not in model.auxiliary]
    improper = [name for name in scales if name in model.improper and not name.startswith("ar[")]
    for name in improper:
        only_noise = (
            name == "sigma" and (model.se is None or not model.se.all()) and model.family != "exgaussian"
        )
        if model.priors[name].power_at_zero <= 0 and not only_noise:
            raise InputError(
                f"A flat prior on {model.priors[name].key(name)} gives an improper posterior, as the "
                f"likelihood levels off when {name} shrinks to 0. "
                f'Give it a proper prior, such as "{name}^2" = "inv_gamma(1, 1)".'
            )
    unbounded = [name for name in improper if _endless_above(model, name)]
    if not unbounded:
        return
    mu = parts[model.means[0]]
    room = {"sigma": int(mu.counted.sum()) - int(mu.flat.sum()) - len(unbounded) + 1}
    for name in model.hyperscales:
        room[name] = sum(prior.scale_name == name for prior in model.priors.values())
    room |= {smooth.sd: len(smooth.effects) for smooth in model.smooths}
    for term in model.terms:
        for sd, parameter, z in zip(term.sds, term.feeds, term.Z.T, strict=True):
            room |= {sd: parts[parameter].spare_levels(term.index, z)} if sd in unbounded else {}
    for name in unbounded:
        if name in room and room[name] <= model.priors[name].power:
            few = (
                "rows"
                if name == "sigma"
                else "informative groups"
                if name.startswith("sd_")
                else "coefficients"
            )
            raise InputError(
                f"With too few {few}, a flat prior on {model.priors[name].key(name)} gives an improper "
                'posterior. Give it a proper prior, such as "student_t(3, 0, 2.5)".'
            )


def _require_noise(model: "Model", response: Floats) -> None:
    """Each row that is fitted exactly, beyond those the coefficients can always fit, adds a 1/sigma at 0."""
    tolerated = model.priors["sigma"].power_at_zero
    other_noise = (model.se is not None and model.se.all()) or model.censoring is not None
    if tolerated == np.inf or other_noise:
        return
    X, y = model.X, response if model.offset is None else response - model.offset
    if any(scaled := [prior.times_sigma for prior in model.coefficient_priors]):  # these shrink with sigma
        X = X - model.predictors["mu"].centres
        X, y = (
            X[:, np.logical_not(scaled)],
            y - X @ np.multiply(scaled, [prior.loc for prior in model.coefficient_priors]),
        )
    terms = model.terms_of("mu")
    for factor in (None, *dict.fromkeys(term.factor for term, _ in terms)):
        own = [(term, columns) for term, columns in terms if term.factor == factor]
        groups = (own[0][0].index, np.hstack([term.Z[:, columns] for term, columns in own])) if own else None
        if (exact := perfect_fit(X, y, groups)) is not None and exact >= tolerated:
            cause = (
                f"the predictors and the effects of {factor} give the response exactly"
                if factor
                else "the predictors give the response exactly"
            )
            raise InputError(
                f"The model is a perfect fit: {cause if np.ptp(y) else 'the response is constant'}, "
                "so sigma collapses to 0 and the posterior is improper."
            )
    if model.family == "student" and "b_Intercept" in model.coefficients and "nu" in model.auxiliary:
        nu = model.constants.get("nu", model.prior_supports["nu"].lower)
        tied = int(np.unique(y, return_counts=True)[1].max())
        if tied - len(model.coefficients) - nu * (len(y) - tied) > tolerated:
            raise InputError(
                f"{tied:,} of {len(y):,} responses are equal. A student model fits those perfectly and "
                "takes the rest for outliers, so sigma collapses to 0 and the posterior is improper."
            )
