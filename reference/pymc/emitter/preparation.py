"""Steps that need only NumPy. The emitter copies into a program's `prepare` those that it uses."""

import numpy as np


def fold_rows(data: dict, columns: list[str], groups: list[str]) -> dict:
    """Fewer rows with the same sum of squared errors, which is all that a normal likelihood sees.

    Rows that share their group effects become their sum, and a QR factorisation keeps what that leaves.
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


def principal_axes(Z: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthogonal directions of a smooth's coefficients, and how far each moves the fit beyond what X can."""
    X = np.column_stack([np.ones(len(X)), X])
    Z = Z - X @ np.linalg.lstsq(X, Z)[0]
    squares, axes = np.linalg.eigh(Z.T @ Z)
    return axes, np.sqrt(squares.clip(min=1e-12 * squares.max() + 1e-30))


def covariance_root(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A root of A with orthogonal columns, and their lengths."""
    axes, lengths, _ = np.linalg.svd(np.linalg.cholesky(A))
    return axes * lengths, lengths


def intervals(name: str, low: np.ndarray, high: np.ndarray, kinds: list[str]) -> dict:
    """Sorts the rows that say low < Y <= high by which of those ends are finite."""
    has_low, has_high = low > -np.inf, high < np.inf
    rows = {"above": has_low & ~has_high, "below": has_high & ~has_low, "between": has_low & has_high}
    if missing := [kind for kind in rows if rows[kind].any() and kind not in kinds]:
        raise ValueError(f"The model has no term for rows that are {name} {missing[0]}. Export it again.")
    return {f"{name}_low": low, f"{name}_high": high} | {
        f"{name}_{k}": np.flatnonzero(rows[k]) for k in kinds
    }
