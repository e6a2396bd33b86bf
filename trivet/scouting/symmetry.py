"""The copies of a mode that switched labels or flipped signs make.

Climbs find copies by chance. With five of one mode's and two of another's, their weights would be wrong.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.scouting.climbing import Climb
from trivet.scouting.space import Space

_SAME_HEIGHT = 1e-3
_MOST_COLUMNS = 2000
_FORMS = np.array([(1, 0), (-1, 0), (-1, 1)])  # a column may become x, -x or 1 - x


@dataclass(frozen=True)
class _Mirror:
    sources: np.ndarray  # of each column
    signs: Array
    shifts: Array

    def __call__(self, points: Array) -> Array:
        return self.shifts + self.signs * points[..., self.sources]


def images(space: Space, peaks: Sequence[Climb], most: int) -> list[Array] | None:
    """The peaks' copies that aren't among them, or None if that would make more than `most` in all."""
    if len(peaks) < 2:
        return []
    points = list(space.constrain(np.array([one.end for one in peaks])))
    mirrors = []
    for number, peak in enumerate(peaks):
        first = next(at for at, other in enumerate(peaks) if abs(other.height - peak.height) < _SAME_HEIGHT)
        if first < number and (found := _mirror(space, peaks[first].end, points[first], points[number])):
            mirrors.append(found)
    tolerance = 0.01 * np.ptp(points, axis=0).max()
    for point in points:  # which grows as it goes
        for image in (mirror(point) for mirror in mirrors):
            if abs(np.array(points) - image).max(axis=1).min() > tolerance:
                points.append(image)
        if len(points) > most:
            return None
    added = space.unconstrain(np.array(points))[len(peaks) :]
    return list(added[~np.isnan(added).any(axis=1)])


def _mirror(space: Space, peak: Array, point: Array, other: Array) -> _Mirror | None:
    """A rearrangement that takes `point` to `other`, and leaves the density as it is all around them."""
    from scipy.optimize import linear_sum_assignment

    if len(point) > _MOST_COLUMNS:
        return None
    misses = np.array([abs(other[:, None] - (shift + sign * point)) for sign, shift in _FORMS])
    near = space.constrain(peak + 0.05 * np.random.default_rng(0).standard_normal((4, len(peak))))
    for forms in ([0], [0, 2], [0, 1, 2]):  # the plainest first, as weights of 0.3 and 0.7 fit two forms
        columns, sources = linear_sum_assignment(misses[forms].min(axis=0))
        mirror = _Mirror(sources, *_FORMS[forms][misses[forms][:, columns, sources].argmin(axis=0)].T)
        before, after = space.log_density(near), space.log_density(mirror(near))
        lands = abs(mirror(point) - other).max() < 0.01 * abs(point - other).max()
        if lands and np.isfinite(before).any() and np.allclose(before, after, rtol=1e-9, atol=1e-6):
            return mirror
    return None
