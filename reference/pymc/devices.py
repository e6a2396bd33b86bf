"""Speed devices. Nothing imports this file: the emitter copies into a program those that it uses."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def fold_rows(data: dict, columns: list[str], groups: list[str]) -> dict:
    """Fewer rows with the same sum of squared errors, which is all that a normal likelihood sees.

    Rows that share their group effects become their sum, and a QR factorisation keeps what that leaves.
    Take this out before you change the likelihood, or if you need it row by row.
    """
    rows = len(data["Y"])
    cell = np.zeros(rows, int)
    for name in groups:
        cell = np.unique(cell * rows + np.unique(data[name], return_inverse=True)[1], return_inverse=True)[1]
    table = np.column_stack([data[name] for name in columns])
    if rows < max(200, 2 * (cell.max() + table.shape[1])):  # too little to gain
        return {"N_folded": 0}
    root = np.sqrt(np.bincount(cell))
    means = np.column_stack([np.bincount(cell, column) for column in table.T]) / root[:, None] ** 2
    rest = np.linalg.qr(table - means[cell], mode="r")
    table = np.vstack([means * root[:, None], rest])
    parts = np.split(table, np.cumsum([data[name][0].size for name in columns])[:-1], axis=1)
    folded = {name: p.reshape(-1, *data[name].shape[1:]) for name, p in zip(columns, parts, strict=True)}
    first = np.unique(cell, return_index=True)[1]
    for name in groups:
        values = data[name][first] * (root if name.startswith("Z") else 1)
        folded[name] = np.append(values, np.zeros(len(rest), values.dtype))
    return folded | {"N_folded": rows - len(table)}


def qr_basis(X: np.ndarray, damping: list[float]) -> np.ndarray:
    """The inverse of R in X = QR. The damping rows stand for the priors, and keep R invertible."""
    return np.linalg.inv(np.linalg.qr(np.vstack([X, np.diag(damping)]), mode="r"))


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


def level_weights(J: np.ndarray, Z: list[np.ndarray], thresholds: list[float]) -> list[np.ndarray]:
    """For each fully centred column of Z, the rows' weights in its least-squares fit within each level."""
    weights: list[np.ndarray] = []
    done: list[np.ndarray] = []
    for column, threshold in zip(Z[::-1], thresholds[::-1], strict=True):
        column = column * (threshold == 0)
        for later, weight in zip(done, weights, strict=True):
            column = column - later * np.bincount(J, weight * column)[J]
        size = np.bincount(J, column**2)[J]
        weights.append(column / np.where(size > 1e-3 * size.mean(), size, np.inf))
        done.append(column)
    return weights[::-1]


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

    With no bumps, as exported, it adds nothing. With any, each draw needs a weight of exp(-bridge).
    """
    place = pt.log(((sds * weights) ** 2).sum()) / 2
    return (bumps[:, 0] * pt.exp(-(((place - bumps[:, 1]) / bumps[:, 2]) ** 2) / 2)).sum()
