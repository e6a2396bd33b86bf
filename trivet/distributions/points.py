"""Points at which to compare densities."""

import numpy as np

from trivet.distributions.layout import from_prior_basis, to_prior_basis
from trivet.distributions.likelihood import in_range, row_parameters
from trivet.distributions.links import inverse_link
from trivet.engine import Array
from trivet.model import FAMILIES, Model, Support
from trivet.model.support import REAL

_PREDICTORS = np.outer([1, -1], np.geomspace(1e-12, 1e12, 2001)).ravel()  # among which a link is inverted


def spread_of_points(model: Model, rng: np.random.Generator, count: int) -> Array:
    """Points on the data's scale, where the likelihood is moderate enough for the priors to show.

    Where a link takes a parameter out of its range, a point is drawn in towards constant predictors.
    """
    located, family = model.located_response, FAMILIES[model.family]
    noise = np.log(model.y[model.y > 0]) if family.log_scale else model.y
    noise_sd = float(noise.std() or 1) if len(noise) else 1.0
    spread = noise_sd if located is not None else 1.0

    def normal(sd: float) -> Array:
        return rng.normal(0, sd, count)

    def size(column: Array) -> float:
        return float(np.sqrt(np.mean(column**2))) or 1.0

    def inside(support: Support) -> Array:
        if support.finite:
            return support.lower + (support.upper - support.lower) * rng.uniform(0.1, 0.9, count)
        return support.lower + np.exp(0.5 + normal(0.5)) if np.isfinite(support.lower) else normal(0.4)

    columns = {name: inside(support) for name, support in model.scalars.items()}
    columns |= {name: noise_sd * np.exp(normal(0.7)) for name in ("sigma", "beta")}
    columns |= {name: spread * np.exp(normal(0.7)) for name in model.hyperscales}
    columns["phi"] = 8 * np.exp(normal(0.4))
    columns["sderr"] = np.exp(normal(0.5)) / 3
    centres = dict.fromkeys(model.parameters, 0.0)
    scales = {}
    for parameter, predictor in model.predictors.items():
        typical = _typical_predictor(model, parameter, noise_sd)
        gentle = predictor.link in ("inverse", "1/mu^2", "sqrt") or (
            predictor.link == "identity" and parameter != "mu"
        )
        scale = scales[parameter] = (
            abs(typical) / 3 if gentle else spread if parameter in model.means else 0.4
        )
        for name, column in zip(predictor.coefficients, predictor.X.T, strict=True):
            columns[name] = normal(scale / size(column) / np.sqrt(len(predictor.coefficients)))
        if predictor.coefficients and not predictor.thresholds:
            level = np.full(len(model.y), typical) - (
                0 if predictor.offset is None else predictor.offset.mean()
            )
            some = slice(None, None, 1 + len(level) // 2000)
            used = slice(1 if predictor.centred else None)
            centres |= zip(
                predictor.coefficients, np.linalg.lstsq(predictor.X[some, used], level[some])[0], strict=False
            )
        for smooth in predictor.smooths:
            sd = scale / size(smooth.Z) / np.sqrt(len(smooth.effects)) / 2
            columns |= {smooth.sd: sd * np.exp(normal(0.5))} | {name: normal(sd) for name in smooth.effects}
    for term in model.terms:
        sds = [scales[fed] / size(column) / 2 for fed, column in zip(term.feeds, term.Z.T, strict=True)]
        columns |= {name: sd * np.exp(normal(0.5)) for name, sd in zip(term.sds, sds, strict=True)}
        columns |= {name: rng.uniform(-0.9, 0.9, count) / (len(sds) - 1) for name in term.cors}
        columns |= {name: normal(sds[at % len(sds)]) for at, name in enumerate(term.effects)}
    columns |= {name: normal(scales["mu"] / 3) for name in (model.ar.errors if model.ar else ())}
    gaps = np.exp(rng.normal(1, 0.3, (len(model.thresholds), count))) / max(len(model.thresholds), 1)
    columns |= zip(
        model.thresholds, np.cumsum(gaps, axis=0) - gaps.sum(axis=0) / 2 + normal(0.3), strict=True
    )
    for name, support in model.scalars.items():
        columns[name] = _held(columns[name], support, rng)

    steps = np.column_stack([columns[name] for name in model.parameters])
    centre = np.array(list(centres.values()))
    linear = np.array(
        [support == REAL or name.startswith(("b_", "bs_")) for name, support in model.supports.items()]
    )
    linear &= ~np.isin(model.parameters, model.thresholds)
    for _ in range(40):
        points = _within_bounds(model, centre + steps, rng)
        if (valid := _in_range(model, points)).all():
            break
        steps[np.ix_(~valid, linear)] /= 2
    return points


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
    reach = _PREDICTORS if link in ("inverse", "1/mu^2", "sqrt") or typical > 0 else np.array([-1.0])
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
