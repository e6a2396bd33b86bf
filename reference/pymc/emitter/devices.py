"""Speed devices. The emitter copies into a program those that it uses."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


class QR(pm.distributions.transforms.Transform):
    """NUTS moves in R @ b, where the predictors' scales and correlations don't slow it."""

    name, ndim_supp = "qr", 1

    def __init__(self, basis: Any) -> None:
        self.basis = basis

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.linalg.solve(self.basis, value)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.basis @ value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        # It is a constant, and so can be left out.
        return pt.zeros(())


def standard_normals(name: str, threshold: Any, mean: Any, sd: Any, shape: Any) -> Any:
    """Returns z. NUTS moves in z while `sd` is well below the threshold, and in `mean + sd * z` above it.

    That passes smoothly from the non-centred form to the centred one. Any threshold gives one posterior.
    """
    stretch = pt.sqrt(sd**2 + threshold**2)
    shift = mean * sd / stretch
    return (pm.Normal(name, shift, stretch, shape=shape) - shift) / stretch


class PartialCorrelations(pm.distributions.transforms.Transform):
    """NUTS moves in the atanh of a Cholesky factor's partial correlations, and so can get close to ±1."""

    name, ndim_supp = "partial", 2

    def __init__(self, size: int) -> None:
        self.size, self.pairs = size, list(zip(*np.tril_indices(size, -1), strict=True))

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.stack([pt.arctanh(value[i, j] / pt.linalg.norm(value[i, j:])) for i, j in self.pairs])

    def backward(self, value: Any, *inputs: Any) -> Any:
        L = np.eye(self.size).tolist()
        for at, (i, j) in enumerate(self.pairs):
            L[i][j], L[i][i] = L[i][i] * pt.tanh(value[at]), L[i][i] / pt.cosh(value[at])
        return pt.stack([pt.stack(row) for row in L])

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -sum((i - j + 1) * pt.log(pt.cosh(value[at])) for at, (i, j) in enumerate(self.pairs))


def triangle_sides(sides: Any, lean: Any) -> tuple[Any, Any, Any, Any]:
    """The SDs of an intercept and an uncentred slope, the atanh of their correlation, and the log Jacobian.

    The data fix the SD of `intercept + lean * slope`, the effect at the predictor's mean, and so tie those
    three to a thin ridge. That SD, the intercept's and that of `lean * slope` are a triangle's sides:
    x + z, x + y and y + z. NUTS moves in log(x + z), log(x / z) and log(y), where the ridge is wide.
    """
    at_mean, y = pt.exp(sides[0]), pt.exp(sides[2])
    x, z = at_mean * pt.sigmoid(sides[1]), at_mean * pt.sigmoid(-sides[1])
    atanh = pt.sign(lean) * pt.log(x * z / (y * (at_mean + y))) / 2
    return x + y, (y + z) / abs(lean), atanh, pt.log(at_mean * (x + y) * (y + z) / (at_mean + y))


def lower_factor(rows: list[Any]) -> Any:
    """The Cholesky factor of A @ A.T, from the rows of A. Forming that product would lose half the digits."""
    L = np.zeros((len(rows), len(rows))).tolist()
    for j in range(len(rows)):
        L[j][j] = pt.sqrt((rows[j] ** 2).sum())
        for i in range(j + 1, len(rows)):
            L[i][j] = (rows[i] * rows[j]).sum() / L[j][j]
            rows[i] = rows[i] - rows[j] * (L[i][j] / L[j][j])
    return pt.stack([pt.stack(row) for row in L])


def bridge(sds: Any, weights: Any, bumps: Any) -> Any:
    """Raises the density between two modes of a term's SDs. A bump is a height, a place and a width.

    With no bumps it adds nothing. With any, each draw needs a weight of exp(-bridge).
    """
    place = pt.log(((sds * weights) ** 2).sum()) / 2
    return (bumps[:, 0] * pt.exp(-(((place - bumps[:, 1]) / bumps[:, 2]) ** 2) / 2)).sum()


def bounded(name: str, ends: dict, **options: Any) -> Any:
    """A flat prior within a `lower` bound, an `upper` one or both, where the bounds are data."""

    def bounds(*inputs: Any) -> tuple[Any, Any]:
        given = dict(zip(ends, inputs[-len(ends) :], strict=True))
        return given.get("lower"), given.get("upper")

    options["default_transform"] = pm.distributions.transforms.Interval(bounds_fn=bounds)
    return pm.CustomDist(name, *ends.values(), logp=lambda x, *_: pt.zeros_like(x), **options)
