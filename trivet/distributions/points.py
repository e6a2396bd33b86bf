"""Points at which to compare densities."""

import numpy as np

from trivet.distributions.layout import from_prior_basis, to_prior_basis
from trivet.distributions.likelihood import in_range, row_parameters
from trivet.distributions.links import inverse_link
from trivet.engine import Array
from trivet.model import FAMILIES, LINKS, Model, Support
from trivet.model.support import REAL

_PREDICTORS = np.outer([1, -1], np.geomspace(1e-12, 1e12, 2001)).ravel()  # among which a link is inverted


def spread_of_points(model: Model, rng: np.random.Generator, count: int) -> Array:
    """Points on the data's scale, where the likelihood is moderate enough for the priors to show.

    Where a link takes a parameter out of its range, a point is drawn in towards constant predictors.
    """
    scatter = _Scatter(model, rng, count)
    scatter.scalars()
    for parameter in model.predictors:
        scatter.predictor(parameter)
    scatter.effects()
    steps = np.column_stack([scatter.steps[name] for name in model.parameters])
    centre = np.array([scatter.centres.get(name, 0.0) for name in model.parameters])
    above = {*model.thresholds, *(name for term in model.terms for name in term.cors)}
    above |= {name for name, support in model.scalars.items() if support != REAL}
    linear = np.array([name not in above for name in model.parameters])
    for _ in range(40):
        points = _within_bounds(model, centre + steps, rng)
        if (valid := _in_range(model, points)).all():
            break
        steps[np.ix_(~valid, linear)] /= 2
    return points


class _Scatter:
    """Random steps for each parameter, from centres that are 0 for all but coefficients."""

    def __init__(self, model: Model, rng: np.random.Generator, count: int) -> None:
        self._model, self._rng, self._count = model, rng, count
        response = np.log(model.y[model.y > 0]) if FAMILIES[model.family].log_scale else model.y
        self._noise = float(response.std() or 1) if len(response) else 1.0
        self._spread = 1.0 if model.located_response is None else self._noise
        self._scales: dict[str, float] = {}  # of each linear predictor
        self.steps: dict[str, Array] = {}
        self.centres: dict[str, float] = {}

    def scalars(self) -> None:
        self.steps |= {name: self._inside(support) for name, support in self._model.scalars.items()}
        self.steps |= {name: self._around(self._noise, 0.7) for name in ("sigma", "beta")}
        self.steps |= {name: self._around(self._spread, 0.7) for name in self._model.hyperscales}
        self.steps |= {"phi": self._around(8, 0.4), "sderr": self._around(1 / 3, 0.5)}

    def predictor(self, parameter: str) -> None:
        model, predictor = self._model, self._model.predictors[parameter]
        typical = _typical_predictor(model, parameter, self._noise)
        scale = self._spread if parameter in model.means else 0.4
        if not LINKS[predictor.link].rising or (predictor.link == "identity" and parameter != "mu"):
            scale = abs(typical) / 3
        self._scales[parameter] = scale
        for name, column in zip(predictor.coefficients, predictor.X.T, strict=True):
            self.steps[name] = self._normal(scale / _size(column) / np.sqrt(len(predictor.coefficients)))
        if predictor.coefficients and not predictor.thresholds:
            level = typical - (0 if predictor.offset is None else predictor.offset.mean())
            X = predictor.X[:: 1 + len(model.y) // 2000, : 1 if predictor.centred else None]
            self.centres |= zip(
                predictor.coefficients, np.linalg.lstsq(X, np.full(len(X), level))[0], strict=False
            )
        for smooth in predictor.smooths:
            sd = scale / _size(smooth.Z) / np.sqrt(len(smooth.effects)) / 2
            self.steps[smooth.sd] = self._around(sd, 0.5)
            self.steps |= {name: self._normal(sd) for name in smooth.effects}

    def effects(self) -> None:
        """Those of groups and of ar(), and the thresholds. Then the scalars are held to their bounds."""
        model, rng, count = self._model, self._rng, self._count
        for term in model.terms:
            sds = [self._scales[fed] / _size(z) / 2 for fed, z in zip(term.feeds, term.Z.T, strict=True)]
            self.steps |= {name: self._around(sd, 0.5) for name, sd in zip(term.sds, sds, strict=True)}
            self.steps |= {name: rng.uniform(-0.9, 0.9, count) / (len(sds) - 1) for name in term.cors}
            self.steps |= {name: self._normal(sds[at % len(sds)]) for at, name in enumerate(term.effects)}
        self.steps |= {
            name: self._normal(self._scales["mu"] / 3) for name in (model.ar.errors if model.ar else ())
        }
        gaps = np.exp(rng.normal(1, 0.3, (len(model.thresholds), count))) / max(len(model.thresholds), 1)
        cuts = np.cumsum(gaps, axis=0) - gaps.sum(axis=0) / 2 + self._normal(0.3)
        self.steps |= zip(model.thresholds, cuts, strict=True)
        self.steps |= {name: _held(self.steps[name], support, rng) for name, support in model.scalars.items()}

    def _normal(self, sd: float) -> Array:
        return self._rng.normal(0, sd, self._count)

    def _around(self, size: float, log_sd: float) -> Array:
        return size * np.exp(self._normal(log_sd))

    def _inside(self, support: Support) -> Array:
        if support.finite:
            return support.lower + (support.upper - support.lower) * self._rng.uniform(0.1, 0.9, self._count)
        return (
            support.lower + self._around(np.exp(0.5), 0.5)
            if np.isfinite(support.lower)
            else self._normal(0.4)
        )


def _size(column: Array) -> float:
    return float(np.sqrt(np.mean(column**2))) or 1.0


def _typical_predictor(model: Model, parameter: str, noise_sd: float) -> float:
    """The linear predictor that gives a parameter a value that suits the response."""
    family, link = FAMILIES[model.family], model.predictors[parameter].link
    if family.joint_link and parameter in model.means:
        return 0.0
    if parameter != "mu":
        typical = {"sigma": noise_sd, "beta": noise_sd, "nu": 6.0, "phi": 8.0, "disc": 1.2}.get(
            parameter, 2.0
        )
        typical = 0.35 if family.parameter(parameter).support.finite else typical
    elif family.log_scale:
        typical = float(np.log(model.y[model.y > 0]).mean()) if model.y.any() else 1.0
    else:
        typical = float(model.y.mean())
        if family.parameter("mu").support.finite:
            typical = float(np.clip(typical / max(np.mean(model.greatest_response), 1e-9), 0.2, 0.8))
        elif family.response.whole:
            typical = max(typical, 0.5)
    if link == "identity":
        return typical
    reach = _PREDICTORS if typical > 0 or not LINKS[link].rising else np.array([-1.0])
    return float(reach[np.nanargmin(np.abs(inverse_link(link, reach) - typical))])


def _held(values: Array, support: Support, rng: np.random.Generator) -> Array:
    """Values outside the support are reflected into it."""
    if support.finite:
        others = support.lower + (support.upper - support.lower) * rng.uniform(0.1, 0.9, len(values))
    else:
        end, sign = (support.lower, 1) if np.isfinite(support.lower) else (support.upper, -1)
        others = end + sign * np.minimum(np.abs(values - end), np.abs(values))
    return np.where((values > support.lower) & (values < support.upper), values, others)


def _within_bounds(model: Model, points: Array, rng: np.random.Generator) -> Array:
    start = 0
    for predictor in model.predictors.values():
        own = points[:, start : (start := start + len(predictor.coefficients))]
        supports = [model.prior_supports[name] for name in predictor.prior_names]
        if any(support != REAL for support in supports):
            held = [
                _held(column, support, rng)
                for column, support in zip(to_prior_basis(predictor, own).T, supports, strict=True)
            ]
            own[:] = from_prior_basis(predictor, np.column_stack(held))
    return points


@np.errstate(all="ignore")
def _in_range(model: Model, points: Array) -> np.ndarray:
    if in_range(model, *row_parameters(model, points[:0])) is None:
        return np.ones(len(points), bool)
    return np.array([np.all(in_range(model, *row_parameters(model, point[None]))) for point in points])
