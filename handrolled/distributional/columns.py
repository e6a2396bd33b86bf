"""Every predictor's dense columns, and how each one's coefficient is mapped to the real line."""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import Model, Prior
from trivet.model.support import REAL, Support

from ..design import triangular_factor
from ..families.links import inverse_softplus
from ..priors import KIND, LOCATION, LOGISTIC, SCALE, STUDENT, tabulate
from ..scales import AUXILIARY, ONE, scale_names
from .coefficients import BOUNDED, COEFFICIENT, ORDERED, PLAIN, STRETCHED, Coefficients
from .guesses import Guess, guess_parameters

_ILL_CONDITIONED = 1e3
_GAP_WIDTH = 0.25  # gaps between thresholds that are far under this are sampled as logs


class Column(NamedTuple):
    name: str
    predictor: str
    values: Array  # in the model's rows, and centred
    prior: Prior
    support: Support = REAL
    centre: float = 0.0
    sign: float = 0.0  # -1 for a centred intercept, and 1 for a threshold

    @property
    def is_learnt(self) -> bool:
        """Whether its prior is one of those in spreads.py."""
        scaled = self.prior.kind == "normal" and bool(self.prior.scale_name or self.prior.times_sigma)
        return self.prior.kind == "horseshoe" or (scaled and self.support == REAL)


def list_columns(model: Model) -> list[Column]:
    """Mu's come last, and within a predictor the intercept does. Its noise then moves all the others."""
    columns = []
    for name, predictor in reversed(list(model.predictors.items())):
        for smooth in predictor.smooths:
            prior = Prior("normal", (0, math.nan), smooth.sd)
            columns += [
                Column(effect, name, values, prior)
                for effect, values in zip(smooth.effects, smooth.Z.T, strict=True)
            ]
        for j, key in reversed(list(enumerate(predictor.prior_names))):
            centre, sign = predictor.centres[j], -float(predictor.centred and j == 0)
            own = model.priors[key], model.prior_supports[key], centre, sign
            columns.append(Column(predictor.coefficients[j], name, predictor.X[:, j] - centre, *own))
        for at, key in enumerate(predictor.threshold_priors):
            values = -1.0 * (np.minimum(model.y, len(predictor.thresholds)) == at + 1)
            columns.append(Column(predictor.thresholds[at], name, values, model.priors[key], sign=1.0))
    return columns


def gap_columns(model: Model) -> Array:
    """[threshold, row]: what gives the distance between each row's two thresholds, if it has two."""
    places, y = np.arange(1, len(model.categories))[:, None], model.y
    return ((places == y) * 1.0 - (places == y - 1)) * ((y > 1) & (y < len(model.categories)))


def _map(column: Column, scale: float, error: float, is_student: bool) -> tuple[int, float, float, float]:
    """The kind, anchor, width and span, for a prior's `scale` and a rough standard `error`."""
    lower, upper = column.support.lower, column.support.upper
    if column.support != REAL:
        width = min(error, upper - lower, 1e4 * (scale if math.isfinite(scale) else 1.0))
        return (
            (BOUNDED, lower, width, (upper - lower) / width)
            if lower > -math.inf
            else (BOUNDED, upper, -width, math.inf)
        )
    if is_student and scale < error / 2:
        return STRETCHED, column.prior.loc, scale, math.inf
    return PLAIN, column.prior.loc * column.is_learnt, 1.0, math.inf


def describe_coefficients(model: Model, columns: list[Column], guesses: dict[str, Guess]) -> Coefficients:
    names, places = scale_names(model), {name: at for at, name in enumerate(model.parameters)}
    priors = tabulate([Prior("flat") if column.is_learnt else column.prior for column in columns])
    locations = priors[:, LOCATION] * (priors[:, KIND] <= LOGISTIC)
    priors[:, LOCATION] -= locations
    priors[np.isnan(priors[:, SCALE]), SCALE] = 1
    sigma, table, scales = guess_parameters(model).get("sigma", 1.0), np.zeros(len(columns), COEFFICIENT), []
    for j, column in enumerate(columns):
        length, prior = 0 if model.prior_only else np.linalg.norm(column.values), column.prior
        scales.append(
            priors[j, SCALE] * (sigma if prior.times_sigma else 1)
            if priors[j, KIND] <= LOGISTIC
            else math.inf
        )
        error = 2 * guesses[column.predictor].unit / length if length else math.inf
        mapping = _map(column, scales[j], error, priors[j, KIND] == STUDENT)
        if column.name in model.thresholds[1:]:
            mapping = ORDERED, 0.0, 100 * _GAP_WIDTH if model.prior_only else _GAP_WIDTH, math.inf
        multipliers = (
            names.index(prior.scale_name or "1"),
            len(names) + (AUXILIARY if prior.times_sigma else ONE),
        )
        table[j] = (*mapping, locations[j], *multipliers, places[column.name], column.sign)
    owners = [column.predictor for column in columns]
    stops = np.cumsum([owners.count(name) for name in dict.fromkeys(owners)], dtype=np.int64)
    basis = np.zeros((0, 0)) if model.prior_only else _basis(columns, table, np.array(scales), guesses)
    centres = np.array([column.centre for column in columns], float)
    return Coefficients(table, priors, basis, centres, stops, np.zeros((4, len(columns))))


def _basis(columns: list[Column], table: np.ndarray, scales: Array, guesses: dict[str, Guess]) -> Array:
    """Make plain columns orthogonal if they are so nearly parallel that their squares would lose digits."""
    basis, needed = np.eye(len(columns)), False
    for name, guess in guesses.items():
        own = [
            j
            for j, column in enumerate(columns)
            if column.predictor == name
            and table[j]["kind"] == PLAIN
            and not column.is_learnt
            and column.sign <= 0
        ]
        if len(own) < 2:
            continue
        X = np.column_stack([columns[j].values for j in own]) / guess.unit
        factor = triangular_factor(X, np.zeros(1), np.zeros(len(X)))[:-1, :-1]
        factor = np.linalg.qr(np.vstack([factor, np.diag(1 / scales[own])]), mode="r")
        left = abs(factor.diagonal())
        if left.all() and (np.linalg.norm(factor, axis=0) > _ILL_CONDITIONED * left).any():
            basis[np.ix_(own, own)], needed = np.triu(np.linalg.inv(factor)), True
    return basis if needed else np.zeros((0, 0))


def unbend(coefficients: Coefficients, beta: Array) -> tuple[Array, float]:
    """The γ that gives β, and the log Jacobian from one to the other. Raises ValueError if there is none."""
    free, log_jacobian = beta - coefficients.table["anchor"], 0.0
    for j in np.flatnonzero(coefficients.table["kind"] != PLAIN):
        own = coefficients.table[j]
        value = (beta[j] - beta[j - 1] if own["kind"] == ORDERED else free[j]) / own["width"]
        if own["kind"] == STRETCHED:
            free[j], log_jacobian = math.asinh(value), log_jacobian + math.log1p(value**2) / 2
            continue
        if not 0 < value < own["span"]:
            raise ValueError
        log_room = math.log(-math.expm1(value - own["span"]))
        free[j] = inverse_softplus(value) - log_room
        log_jacobian += math.log(-math.expm1(-value)) + log_room
    return np.linalg.solve(coefficients.basis, free) if len(coefficients.basis) else free, log_jacobian
