"""Each row's log likelihood in NumPy, close enough to tune by. The posterior never depends on it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy
from scipy.special import gammaln, log_softmax, xlog1py, xlogy

from trivet.engine import Array
from trivet.model import FAMILIES

from ..layout import Layout

_LEAST = 1e-300


def rough_log_likelihood(layout: Layout, values: Mapping[str, Any], cuts: Array) -> Array:
    """`values` are the family's parameters, and `cuts` an ordinal model's thresholds."""
    model = layout.model
    if model.categories:
        rows, truncation = _category(layout, values, cuts), 0
    else:
        response = _Response(layout, dict(values))
        rows, truncation = response.observed(), response.truncation()
    return (rows if model.weights is None else np.where(model.weights, model.weights * rows, 0)) - truncation


def _category(layout: Layout, values: Mapping[str, Any], cuts: Array) -> Array:
    model, at = layout.model, layout.model.y.astype(int) - 1
    if model.thresholds:
        edges = np.r_[-np.inf, cuts, np.inf]
        low, high = (values["disc"] * (edges[at + step] - values["mu"]) for step in (0, 1))
        return np.log(np.maximum(layout.link("mu").mean(high) - layout.link("mu").mean(low), _LEAST))
    predictors = np.column_stack([0 * model.y, *(values[name] for name in model.means)])
    return log_softmax(predictors, axis=1)[np.arange(len(at)), at]


def _bernoulli(y: Array, p: Array) -> Array:
    return np.where((p >= 0) & (p <= 1), np.where(y, np.log(p), np.log1p(-p)), np.nan)


def _poisson(y: Array, mean: Array) -> Array:
    return np.where(mean >= 0, xlogy(y, mean) - gammaln(y + 1) - mean, np.nan)


def _negative_binomial(y: Array, n: Array, p: Array) -> Array:
    ways = gammaln(n + y) - gammaln(y + 1) - gammaln(n)
    return np.where((n > 0) & (p > 0) & (p <= 1), ways + n * np.log(p) + xlog1py(y, -p), np.nan)


# The commonest, under SciPy's names. Importing scipy.stats would take a tenth of such a model's check.
QUICK: dict[str, Callable[..., Array]] = {
    "bernoulli": _bernoulli,
    "poisson": _poisson,
    "nbinom": _negative_binomial,
}


class _Response:
    """A SciPy distribution, with any point masses beside it."""

    def __init__(self, layout: Layout, values: dict[str, Any]) -> None:
        model = self.model = layout.model
        record = FAMILIES[model.family]
        self.whole, self.mixed, self.inflated = (
            record.response.whole,
            bool(record.base),
            layout.family.inflated,
        )
        shares = [values.pop(one.name) for one in record.parameters if one.name in ("zi", "hu", "zoi", "coi")]
        self.share, self.ones = [*shares, 0, 0][:2]  # the masses' chance, and the part of it that is at 1
        if model.trials is not None:
            values["trials"] = model.trials
        if model.se is not None:
            values["sigma"] = np.hypot(values.get("sigma", 0), model.se)
        assert layout.family.rough
        self.name, *self.arguments = layout.family.rough(**values)
        self.rest = 1 - self.share
        self.hurdle = self.mixed and self.whole and not self.inflated
        if self.hurdle:
            self.rest = self.rest / self.base.sf(0, *self.arguments)

    @property
    def base(self) -> Any:
        return getattr(scipy.stats, self.name)

    def observed(self) -> Array:
        model, y = self.model, self.model.y
        log_density = QUICK.get(self.name) or (self.base.logpmf if self.whole else self.base.logpdf)
        rows = log_density(y, *self.arguments) + np.log(self.rest)
        if self.mixed:
            at_zero = self.share * (1 - self.ones) + (np.exp(rows) if self.inflated else 0)
            rows = np.where(y == 0, np.log(at_zero), rows)
            if np.any(self.ones):
                rows = np.where(y == 1, np.log(self.share * self.ones), rows)
        if (code := model.censoring) is None:
            return rows
        high = np.where(code == 1, np.inf, y if model.y2 is None else model.y2)
        return np.where(code == 0, rows, self._between(np.where(code == -1, -np.inf, y), high))

    def truncation(self) -> Any:
        lb, ub = self.model.lb, self.model.ub
        if lb is None and ub is None:
            return 0
        return self._between(-np.inf if lb is None else lb - self.whole, np.inf if ub is None else ub)

    def _between(self, low: Any, high: Any) -> Array:
        start = np.maximum(low, 0) if self.hurdle else low
        below = self.base.cdf(high, *self.arguments) - self.base.cdf(start, *self.arguments)
        above = self.base.sf(start, *self.arguments) - self.base.sf(high, *self.arguments)
        return np.log(np.maximum(self.rest * np.maximum(below, above) + self.share * (low < 0), _LEAST))
