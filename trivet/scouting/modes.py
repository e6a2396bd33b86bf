"""A mode's shape and mass, and jumps that carry a point from one mode's shape to another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trivet.engine import Array
from trivet.scouting.space import Space
from trivet.scouting.tuning import Tuning

_APART = 1.5  # the distance between two clouds' means, over the sum of their SDs
_UNLIKE = 8.0  # the ratio of their SDs
_CELL = 1 / 12  # the variance that an integer's own width adds


@dataclass(frozen=True)
class Mode:
    """Some draws from one region, with a normal density that is roughly like them."""

    coordinates: Array
    levels: Array
    whole: np.ndarray
    covariance: Array  # of the continuous coordinates, or their variances
    tuning: Tuning
    gradients: float = 1.0  # for each draw

    @cached_property
    def mean(self) -> Array:
        return self.coordinates.mean(axis=0)

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self.covariance) if self.covariance.ndim == 2 else np.sqrt(self.covariance)

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self._factor) if self._factor.ndim == 2 else 1 / self._factor

    @cached_property
    def _integer_sds(self) -> Array:
        return np.sqrt(self.coordinates[:, self.whole].var(axis=0) + _CELL)

    @cached_property
    def log_volume(self) -> float:
        """Of the continuous coordinates."""
        return float(np.log(self._factor.diagonal() if self._factor.ndim == 2 else self._factor).sum())

    @cached_property
    def log_mass(self) -> float:
        """Roughly, and up to a constant: its typical density times its volume."""
        return float(self.levels.mean() + self.log_volume + np.log(self._integer_sds).sum())

    def standard(self, coordinates: Array) -> Array:
        return _times((coordinates - self.mean)[:, ~self.whole], self._inverse)

    def closeness(self, coordinates: Array) -> Array:
        integers = (coordinates - self.mean)[:, self.whole] / self._integer_sds
        distances = (self.standard(coordinates) ** 2).sum(axis=1) + (integers**2).sum(axis=1)
        return -distances / 2 - self.log_volume - np.log(self._integer_sds).sum()

    def carried(self, coordinates: Array, source: "Mode") -> Array:
        """The points that lie in this mode as these lie in `source`. The reverse map undoes it."""
        moved = coordinates + np.rint(self.mean) - np.rint(source.mean)
        moved[:, ~self.whole] = self.mean[~self.whole] + _times(source.standard(coordinates), self._factor)
        return moved

    def overlaps(self, other: "Mode") -> bool:
        """Whether no coordinate tells their draws apart, nor the direction that best parts half of them."""
        (early, late), (other_early, other_late) = (
            np.array_split(one.coordinates, 2) for one in (self, other)
        )
        gap = (early.mean(axis=0) - other_early.mean(axis=0))[None, ~self.whole]
        direction = _times(_times(gap, self._inverse), self._inverse.T)[0]
        along = late[:, ~self.whole] @ direction, other_late[:, ~self.whole] @ direction
        if abs(along[0].mean() - along[1].mean()) > _APART * (along[0].std() + along[1].std()):
            return False
        sds = np.sqrt([one.coordinates.var(axis=0) + _CELL * self.whole for one in (self, other)])
        alike = (sds.max(axis=0) <= _UNLIKE * sds.min(axis=0)) | self.whole
        return bool((alike & (abs(self.mean - other.mean) <= _APART * sds.sum(axis=0))).all())


def _times(rows: Array, factor: Array) -> Array:
    return rows @ factor.T if factor.ndim == 2 else rows * factor


def regions(modes: Sequence[Mode], coordinates: Array) -> np.ndarray:
    """The mode that each point belongs to. Any fixed rule would keep the jumps exact."""
    return np.argmax([mode.closeness(coordinates) for mode in modes], axis=0)


def jumps(
    space: Space, modes: Sequence[Mode], coordinates: Array, levels: Array, targets: np.ndarray
) -> tuple[Array, Array]:
    """Where each point would land in its target mode, and the log of its chance of being accepted there."""
    sources, landings = regions(modes, coordinates), coordinates.copy()
    for source, target in set(zip(sources.tolist(), targets.tolist(), strict=True)):
        rows = (sources == source) & (targets == target)
        landings[rows] = modes[target].carried(coordinates[rows], modes[source])
    integers = landings[:, space.whole]
    possible = (sources != targets) & (regions(modes, landings) == targets)
    possible &= (integers == integers.clip(*space.limits)).all(axis=1)
    chances, volumes = np.full(len(levels), -np.inf), np.array([mode.log_volume for mode in modes])
    if possible.any():
        gains = (
            space.evaluate(landings[possible])[0] + (volumes[targets] - volumes[sources] - levels)[possible]
        )
        chances[possible] = np.minimum(gains, 0)
    return landings, chances


def log_flow(space: Space, modes: Sequence[Mode], source: int, target: int) -> float:
    """The log of the chance that a jump is accepted. The two ways' chances are in the ratio of the masses."""
    some = slice(None, None, 1 + len(modes[source].levels) // 100)
    coordinates, levels = modes[source].coordinates[some], modes[source].levels[some]
    chances = jumps(space, modes, coordinates, levels, np.full(len(levels), target))[1]
    return float(np.logaddexp.reduce(chances) - np.log(len(chances)))
