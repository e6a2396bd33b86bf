"""Finds separation: a direction in which coefficients can grow for ever without the likelihood falling."""

import numpy as np

from trivet.model.spans import triangular_factor
from trivet.model.variables import Floats, Mask

_SLACK = 1e-9


def separating_direction(columns: Floats, up: Mask, down: Mask) -> Floats | None:
    """Any d that makes `columns @ d` at least 0 in the rows `up`, at most 0 in `down`, and not all 0."""
    if not (up.any() or down.any()):
        return None
    # Orthonormal columns make the tolerances independent of the predictors' units and correlations.
    whitening = np.linalg.pinv(triangular_factor(columns), rtol=1e-13) * np.sqrt(len(columns))
    few = 2000 + 20 * columns.shape[1]
    sample = np.vstack([columns[_spread(up, few)], -columns[_spread(down, few)]]) @ whitening
    if _overlaps(sample):
        return None

    from scipy.optimize import linprog

    # Maximise the mean margin over all rows, subject to a sample's constraints and then to those it breaks.
    gain = (up.astype(float) - down) @ columns @ whitening / len(columns)
    for _ in range(100):
        solution = linprog(-gain, -sample, np.zeros(len(sample)), bounds=(-1, 1))
        if not solution.success or -solution.fun < 1e-3 / len(columns):
            return None
        predictor = columns @ (whitening @ solution.x)
        broken = np.maximum(-predictor * up, predictor * down)
        worst = np.argsort(broken)[-500:]
        worst = worst[broken[worst] > _SLACK * np.abs(predictor).max()]
        if not len(worst):
            return whitening @ solution.x
        sample = np.vstack([sample, -np.sign(predictor[worst, None]) * columns[worst] @ whitening * 1e3])
    return None


def _spread(rows: Mask, most: int) -> np.ndarray:
    found = np.flatnonzero(rows)
    return found[:: 1 + len(found) // most]


def _overlaps(signed: Floats) -> bool:
    """Whether positive weights are found that make these rows cancel, which rules out separation (Stiemke).

    Newton's method for the logistic loss gives such weights once its step moves no row's margin by 1 or more.
    This settles ordinary data in a few steps, without a linear programme.
    """
    margins = np.zeros(len(signed))
    for _ in range(12):
        weights = np.exp(-np.logaddexp(0, margins))
        curvature = (signed.T * (weights * (1 - weights))) @ signed
        values = np.linalg.eigvalsh(curvature)
        if values[0] <= 1e-9 * values[-1]:
            return False
        step = signed @ np.linalg.solve(curvature, weights @ signed)
        if step.max() < 0.5:
            return True
        margins += step
    return False
