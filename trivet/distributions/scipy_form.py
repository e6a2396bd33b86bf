"""A distribution by its name in `scipy.stats`, which takes half a second to import."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trivet.engine import Array


@dataclass(frozen=True)
class SciPy:
    name: str
    arguments: Callable[..., tuple[Any, ...]]  # SciPy's, in its order, from the record's by name
    log_tails: bool = False  # whether SciPy has its own logcdf and logsf, as its general ones are slow

    def call(self, method: str, *first: Any, named: dict[str, Any]) -> Array:
        from scipy import stats

        distribution = getattr(stats, self.name)
        if method in ("logcdf", "logsf") and not self.log_tails:
            return np.log(self.call(method.removeprefix("log"), *first, named=named))
        if method == "logpdf" and isinstance(distribution, stats.rv_discrete):
            method = "logpmf"
        return getattr(distribution, method)(*first, *self.arguments(**named))

    def draw(self, named: dict[str, Any], shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """NaN where an argument has overflowed, or has rounded to the end of its range."""
        from scipy import stats

        distribution, y = getattr(stats, self.name), np.full(shape, np.nan)
        arguments = [np.broadcast_to(argument, shape) for argument in self.arguments(**named)]
        if (
            valid := ~np.isnan(distribution.support(*arguments)[0]) & np.isfinite(arguments).all(axis=0)
        ).any():
            y[valid] = distribution.rvs(
                *(one[valid] for one in arguments), size=valid.sum(), random_state=rng
            )
        return y
