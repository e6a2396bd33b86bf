"""Faulty samplers, each with a family of models on which its effect can be made as small as is wanted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from trivet.engine import Array, load
from trivet.model import Model, Prior
from trivet.study.gibbs import HALF_NORMAL, LOG_WALK, Gibbs, Switches
from trivet.study.models import WEAK, orthogonal, random_regression, regression

type Sampler = Callable[[Model, int, np.random.Generator], Array]


@dataclass(frozen=True)
class Fault:
    cause: str | None
    sampler: Sampler  # at its natural size
    # (size, seed) -> a model, and the sampler if it differs, on which the effect is of about that size.
    scaled: Callable[[float, int], Model | tuple[Model, Sampler]] | None = None
    shape: tuple[int, int] | None = None  # chains and draws, if the effect depends on their number
    natural: Callable[[int], Model] = random_regression

    def at(self, size: float, seed: int) -> tuple[Model, Sampler]:
        assert self.scaled
        made = self.scaled(size, seed)
        return made if isinstance(made, tuple) else (made, self.sampler)


def _plain(rows: float, seed: int, slope: float = 0.5, scale: float = 1, **priors: str) -> Model:
    predictors, residual = orthogonal(round(rows), 1, seed)
    return regression(predictors, slope * predictors[:, 0] + scale * residual, WEAK | priors)


def _with_priors(model: Model, change: Callable[[Prior], Prior]) -> Model:
    priors = {
        name: change(prior) if prior.kind == "normal" else prior for name, prior in model.priors.items()
    }
    return model.replace(priors=priors)


def _sd_as_variance(model: Model) -> Model:
    return _with_priors(model, lambda prior: Prior("normal", (prior.loc, prior.scale**0.5)))


def _without_prior(model: Model) -> Model:
    return _with_priors(model, lambda _: Prior("flat"))


def _uncentred(model: Model) -> Model:
    return model.replace(centred=not model.centred)


def _other_baseline(model: Model) -> Model:
    return model.replace(X=np.column_stack([model.X[:, 0], 1 - model.X[:, 1], model.X[:, 2:]]))


def _rows_twice(model: Model) -> Model:
    return model.replace(X=np.tile(model.X, (2, 1)), y=np.tile(model.y, 2))


def _as_variance(draws: Array) -> Array:
    return np.column_stack([draws[:, :-1], draws[:, -1] ** 2])


def _narrowed(draws: Array, by: float) -> Array:
    return draws + by * (draws.mean(axis=0) - draws)


def _independent_effects(model: Model, samples: int, rng: np.random.Generator) -> Array:
    """The correlation never reaches the group effects, so it is drawn from its uniform prior."""
    (cor,) = model.groups[0].cors
    engine = load("handrolled")(model.with_priors({cor: "constant(0)"}))
    draws = engine.sample([int(rng.integers(2**31))], samples).draws[0]
    return np.insert(draws, model.parameters.index(cor), rng.uniform(-1, 1, samples), axis=1)


def _near_unit_sd(size: float, seed: int) -> Model:
    """Each conditional SD is just under 1, and so nearly equal to its square."""
    return _plain(4000, seed, scale=np.sqrt(4000) * (1 - size))


def _off_centre(size: float, seed: int) -> Model:
    predictors, residual = orthogonal(100, 1, seed)
    priors = WEAK | {"Intercept": "normal(0, 3)"}
    return regression(predictors + 3 * size, 30 * predictors[:, 0] + residual, priors, lead="1")


def _two_like_groups(size: float, seed: int) -> Model:
    group, half = np.repeat([0.0, 1.0], 50), orthogonal(50, 1, seed)[1]
    return regression(group[:, None], size * group / 10 + np.tile(half, 2))


def _firm_priors(size: float, seed: int) -> Model:
    shape = 30 / size**2
    return _plain(6, seed, slope=1, scale=0.5, b=f"normal(0, {size / 6})", sigma=f"gamma({shape}, {shape})")


def _slightly_correlated(size: float, seed: int) -> Model:
    predictors, residual = orthogonal(100, 1, seed)
    return regression(predictors + size, residual)


def _weak_last_column(size: float, seed: int) -> Model:
    predictors, residual = orthogonal(rows := round(8 / size**2), 1, seed)
    column = 2 * predictors / np.sqrt(rows)
    return regression(column, 1.5 * column[:, 0] + residual)


def _rate_near_one(size: float, seed: int) -> Model:
    return _plain(400, seed, slope=0, scale=np.sqrt(2 * (1 + size / np.sqrt(800)) / 402))


def _correlated_groups(size: float, seed: int) -> Model:
    group, x = np.repeat(np.arange(4), 2), np.tile([-1.0, 1.0], 4)
    y = np.sqrt(size) * np.array([-1.5, -0.5, 0.5, 1.5])[group] * (1 + x) * 7
    y = y + 0.01 * np.random.default_rng(seed).standard_normal(8)
    priors = {"Intercept": "normal(0, 1)", "sd": "gamma(50, 50)", "sigma": "constant(5)"}
    return Model("y ~ 1 + (1 + x | g)", {"y": y, "x": x, "g": group}, priors=priors)


_LEAVING_OUT = Switches(drop_rejections=True, mismatch=0.7)

FAULTS: Mapping[str, Fault] = {
    "Jacobian left out": Fault(
        "jacobian",
        Gibbs(Switches(LOG_WALK, 3, no_correction=True)),
        lambda size, seed: _plain(0.5 / size**2, seed),
    ),
    "correction at another scale": Fault(
        "jacobian",
        Gibbs(Switches(HALF_NORMAL, 10, correction_scale=(2 / np.pi) ** 0.5)),
        lambda size, seed: _plain(0.27 / size**2, seed),
    ),
    "variance for a conditional's SD": Fault(
        "conditional-scale", Gibbs(Switches(variance_as_sd=True)), _near_unit_sd
    ),
    "prior's SD as its variance": Fault(
        "prior-scale",
        Gibbs(misread=_sd_as_variance),
        lambda size, seed: _plain(100, seed, 45 * size, b="normal(0, 3)"),
    ),
    "prior missing": Fault(
        "prior-missing",
        Gibbs(misread=_without_prior),
        lambda size, seed: _plain(100, seed, 90 * size, b="normal(0, 3)"),
    ),
    "intercept's prior not centred": Fault(
        "intercept-centring",
        Gibbs(misread=_uncentred),
        _off_centre,
        natural=partial(random_regression, centred=True),
    ),
    "variance reported as sigma": Fault("scale-reported", Gibbs(report=_as_variance)),  # it is never small
    "other baseline": Fault("reference-level", Gibbs(misread=_other_baseline), _two_like_groups),
    "likelihood counted twice": Fault(
        "likelihood-weight", Gibbs(Switches(LOG_WALK, 3), misread=_rows_twice), _firm_priors
    ),
    "stale values": Fault("dependence", Gibbs(Switches(stale=True)), _slightly_correlated),
    "warm-up kept": Fault(
        "warmup-kept",
        Gibbs(burn=0, start=100),
        lambda size, seed: (_plain(100, seed), Gibbs(burn=0, start=np.sqrt(2e4 * size))),
        shape=(4, 10_000),
    ),
    "dropped square": Fault(None, Gibbs(Switches(LOG_WALK, 3, dropped_square=True)), _weak_last_column),
    "all SDs too small": Fault(
        None,
        Gibbs(report=partial(_narrowed, by=0.05)),
        lambda size, seed: (_plain(100, seed), Gibbs(report=partial(_narrowed, by=size))),
    ),
    "gamma's rate as its scale": Fault("rate-as-scale", Gibbs(Switches(rate_as_scale=True)), _rate_near_one),
    "rejections left out": Fault(
        None,
        Gibbs(_LEAVING_OUT),
        lambda size, seed: (
            _plain(400, seed, sigma="gamma(2, 1)"),
            Gibbs(_LEAVING_OUT._replace(mismatch=2 * size)),
        ),
    ),
    "group effects independent": Fault(
        None, _independent_effects, _correlated_groups, natural=partial(_correlated_groups, 1.0)
    ),
}
# The published sampler for the ERN study, on its third model.
ERN_DROPPED_SQUARE = Gibbs(Switches(HALF_NORMAL, dropped_square=True))
