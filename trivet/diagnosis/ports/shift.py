"""How far the second posterior is from the first, by reweighting the first's draws."""

import numpy as np

from trivet.diagnosis.ports.pair import Pair
from trivet.diagnosis.ports.supports import Cut, direction
from trivet.engine import Array

_LEAST_ESS = 0.1  # as a share of the draws
_NOTHING = 0.01  # posterior SDs, where the draws don't reach the difference


def shift_text(pair: Pair, cut: Cut | None) -> str:
    """Where the weights are too uneven they are tempered, which goes only part of the way."""
    points, logs = pair.draws, pair.draw_levels[1] - pair.draw_levels[0]
    if mirrored := bool(cut and cut.side == 0 and pair.free[cut.column]):
        assert cut
        # Mirror images reach where the first side has no draws, and are as dense as their originals.
        images = points + 2 * np.outer(cut.bound - points[:, cut.column], direction(pair, cut.column))
        points, logs = np.vstack([points, images]), np.r_[logs, pair.level(1, images) - pair.draw_levels[0]]
    points, logs = points[np.isfinite(logs)], logs[np.isfinite(logs)]
    for power in 0.8 ** np.arange(120):
        weights = np.exp(power * (logs - logs.max()))
        weights /= weights.sum()
        if 1 / (weights @ weights) >= _LEAST_ESS * min(len(logs), len(pair.draws)):
            break
    size, statistic, column, amount = _largest(pair.draws, points, weights)
    if cut and size < _NOTHING:
        return f"That moves the posterior by less than {_NOTHING} SD."
    extent = "at least" if power < 1 or (mirrored and "[" in pair.columns[column].name) else "about"
    name, (first, second) = pair.columns[column].name, pair.names
    return f"That puts the {statistic} of {name} {extent} {amount} in {second} than in {first}."


def _largest(draws: Array, points: Array, weights: Array) -> tuple[float, str, int, str]:
    """The largest change in a mean or an SD: its size, which it is, its column and its size in words."""
    varying = np.flatnonzero(draws.std(axis=0) > 1e-12 * abs(draws[0]))
    standard = (points[:, varying] - draws[:, varying].mean(axis=0)) / draws[:, varying].std(axis=0)
    means = weights @ standard
    ratios = np.log(np.maximum(weights @ (standard - means) ** 2, 1e-12)) / 2
    if abs(means).max() >= abs(ratios).max():
        at = abs(means).argmax()
        way = "higher" if means[at] > 0 else "lower"
        return abs(means[at]), "mean", varying[at], f"{abs(means[at]):.2g} SD {way}"
    at = abs(ratios).argmax()
    way, percent = "higher" if ratios[at] > 0 else "lower", float(f"{100 * abs(np.expm1(ratios[at])):.2g}")
    return abs(ratios[at]), "SD", varying[at], f"{percent:g}% {way}"
