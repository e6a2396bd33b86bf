"""Rank and span, judged to the precision with which tables are written."""

import numpy as np

from trivet.model.variables import Floats, Integers

_SINGULAR = 1e-12  # a singular value, where columns have unit length
_EXACT = 1e-14  # a residual, relative to the terms that cancel in it


def triangular_factor(*parts: Floats) -> Floats:
    """R in the QR decomposition of these columns side by side, a block of rows at a time."""
    width = sum(part.shape[1] for part in parts)
    block = _block(width)
    factor = np.zeros((0, width))
    for start in range(0, len(parts[0]), block):
        rows = np.hstack([part[start : start + block] for part in parts])
        factor = np.linalg.qr(np.vstack([factor, rows]), mode="r")
    return factor


def null_space(columns: Floats) -> Floats:
    """The combinations, one a row, in which these unit-length columns cancel."""
    step = len(columns) // _block(columns.shape[1])
    if step > 1 and not len(none := null_space(columns[::step])):
        return none  # what doesn't cancel in some rows doesn't cancel in all
    _, values, directions = np.linalg.svd(triangular_factor(columns))
    return directions[np.sum(values >= _SINGULAR) :]


def perfect_fit(X: Floats, y: Floats, groups: tuple[Integers, Floats] | None = None) -> int | None:
    """The rows less the rank, if X and each level's own Z give y exactly."""
    if len(y) > 2 * _block(X.shape[1]):  # some rows, of whole levels, usually settle it
        share = len(y) // _block(X.shape[1])
        some = (np.arange(len(y)) if groups is None else groups[0]) % share == 0
        fewer = groups and (groups[0][some], groups[1][some])
        if not some.all() and perfect_fit(X[some], y[some], fewer) is None:
            return None
    sizes = np.sqrt(np.append(np.einsum("ij,ij->j", X, X), y @ y))
    sizes[sizes == 0] = 1
    parts, absorbed = (
        ([X, y[:, None]], 0) if groups is None else _within_levels(np.column_stack([X, y]), *groups)
    )
    factor = triangular_factor(*parts) / sizes
    left, values, _ = np.linalg.svd(factor[:, :-1], full_matrices=False)
    left, values = left[:, values >= _SINGULAR], values[values >= _SINGULAR]
    projection = left.T @ factor[:, -1]
    residual = np.linalg.norm(factor[:, -1] - left @ projection)
    exact = residual <= _EXACT * (1 + np.linalg.norm(projection / values))
    return len(y) - len(values) - absorbed if exact else None


def _block(width: int) -> int:
    return max(4096, 4 * width)


def _within_levels(columns: Floats, index: Integers, Z: Floats) -> tuple[list[Floats], int]:
    """Take each level's own regression on Z out of the columns, and count the coefficients that this uses."""
    basis: list[Floats] = []
    absorbed = 0

    def remove_basis(column: Floats) -> Floats:
        for unit in basis * 2:  # the second pass removes what rounding left
            column = column - unit * np.bincount(index, unit * column)[index]
        return column

    for z in Z.T:
        rest = remove_basis(z)
        lengths = np.sqrt(np.bincount(index, rest**2))
        new = lengths > _SINGULAR * np.sqrt(np.bincount(index, z**2))
        basis.append(rest / np.where(new, lengths, np.inf)[index])
        absorbed += int(new.sum())
    for at in range(columns.shape[1]):
        columns[:, at] = remove_basis(columns[:, at])
    return [columns], absorbed
