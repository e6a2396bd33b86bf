"""ξ: its names, its hyperprior's medians, values that users fix, and coordinates for optimising it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trivet.distributions import correlation_matrix, prior_quantile
from trivet.engine import Array
from trivet.errors import InputError, suggestion
from trivet.model import GroupTerm, Model

type Xi = dict[str, Any]  # name -> float, the constant ones too

_LEAST_SIGMA = 1e-5  # of its unit; any nearer to 0 and the precision of θ is singular to rounding
_MOST_TAIL = 1e9  # nu or shape beyond this is the Gaussian or the Poisson


def free_names(model: Model) -> list[str]:
    """The elements of ξ that aren't constant."""
    above = {*model.scalars, *(name for term in model.groups for name in term.cors)}
    return [name for name in model.parameters if name in above]


def medians(model: Model, fixed: Mapping[str, float], otherwise: Xi) -> tuple[Xi, list[str]]:
    """ξ as fixed, or else at its median. Names that have no median take `otherwise`, and are listed."""
    xi: Xi = {name: 0.0 for term in model.groups for name in term.cors} | {**model.constants, **fixed}
    flat = [name for name in model.scalars if name not in xi and not model.priors[name].proper]
    xi |= {name: otherwise[name] for name in flat}
    for name, support in model.scalars.items():
        if name not in xi:
            xi[name] = float(prior_quantile(model.priors[name], 0.5, support))
    return xi, flat


def check_fixed(model: Model, fix: Mapping[str, Any]) -> dict[str, float]:
    """The user's values by full name. `sd` and `cor` stand for all of their class."""
    free, cors = free_names(model), [name for term in model.groups for name in term.cors]
    classes = {"sd": [name for term in model.groups for name in term.sds], "cor": cors}
    fixed: dict[str, float] = {}
    for key in sorted(fix, key=lambda key: key in free):
        names = [key] if key in free else [name for name in classes.get(key, []) if name in free]
        if key in model.constants:
            raise InputError(f"{key} can't be fixed, since its prior already makes it a constant.")
        if not names:
            raise InputError(f"{key!r} isn't a scale or correlation of this model.{suggestion(key, free)}")
        try:
            value = float(fix[key])
        except (TypeError, ValueError):
            raise InputError(f"{key} must be fixed at a number, not {fix[key]!r}.") from None
        if names[0] in cors:
            allowed, expected = -1 <= value <= 1, "between -1 and 1"
        elif key in ("sigma", "shape"):
            allowed, expected = 0 < value < np.inf, "finite and above 0"
        else:
            lower = model.scalars[names[0]].lower
            allowed, expected = lower <= value < np.inf, f"finite and at least {lower:g}"
        if not allowed:
            raise InputError(f"{key} must be {expected}, not {value:g}.")
        fixed |= dict.fromkeys(names, value)
    everything: Xi = dict.fromkeys(free, 0.0) | {**model.constants, **fixed}
    for term in model.groups:
        if np.linalg.eigvalsh(correlation_matrix(term, everything))[0] < -1e-12:
            raise InputError(f"No correlation matrix has the values fixed for {', '.join(term.cors)}.")
    return fixed


@dataclass(frozen=True)
class Coordinates:
    """Unbounded coordinates for some of ξ, in which each boundary is a smooth, stationary point.

    A scale is unit × |sinh x|, and 1/nu and 1/shape are squares. Correlations come from partial
    correlations sin x. The objective is still a density on the natural scale: no Jacobian enters it.
    """

    model: Model
    names: Sequence[str]
    units: Mapping[str, float]  # for each scale, a size that the data can just tell from 0

    def is_angle(self, name: str) -> bool:
        return name not in self.units and name != "shape"

    def start(self) -> Array:
        return np.array([{"nu": 0.4}.get(name, 0.0 if self.is_angle(name) else 1.0) for name in self.names])

    def scan(self, name: str) -> Array:
        """Values of one coordinate that span its whole range."""
        if name == "nu":
            return np.linspace(0.1, 1.5, 6)
        return np.linspace(-1.2, 1.2, 5) if self.is_angle(name) else np.r_[0.15, 0.5, 1:22]

    def nearest_edge(self, name: str, x: float) -> float:
        if name == "nu":
            return np.pi / 2 * round(x / (np.pi / 2))
        return np.pi * (np.floor(x / np.pi) + 0.5) if self.is_angle(name) else 0.0

    def natural(self, x: Array) -> Xi:
        at = dict(zip(self.names, x.clip(-200, 200), strict=True))
        xi: Xi = dict(self.model.constants)
        for name, value in at.items():
            if name in ("nu", "shape"):
                xi[name] = 1 / max((np.sin(value) if name == "nu" else np.sinh(value)) ** 2, 1 / _MOST_TAIL)
            elif name in self.units:
                least = _LEAST_SIGMA if name == "sigma" and self.model.se is None else 0.0
                xi[name] = self.units[name] * np.hypot(np.sinh(value), least)
        for term in self.model.groups:
            if term.cors and term.cors[0] in at:
                xi |= _correlations(term, at)
        return xi


def _correlations(term: GroupTerm, at: Mapping[str, float]) -> Xi:
    size = len(term.sds)
    below = np.tril_indices(size, -1)
    angles = np.diag(np.full(size, np.pi / 2))
    angles[below] = [at[name] for name in term.cors]
    unspent = np.cumprod(np.c_[np.ones(size), np.cos(angles[:, :-1])], axis=1)
    # An SD that passes through 0 changes sign, which keeps the covariance smooth.
    signs = np.array([-1.0 if at.get(name, 1.0) < 0 else 1.0 for name in term.sds])
    factor = signs[:, None] * np.sin(angles) * unspent
    return dict(zip(term.cors, (factor @ factor.T)[below].clip(-1, 1), strict=True))
