"""A bridge between the two modes that a slope's SD can have when its predictor is far from 0.

Slopes that vary need a huge SD of the intercept at 0, which its prior resists. So they either hardly vary
or vary freely, and NUTS can't cross the valley between. The program adds known bumps to its log density
there. Keeping each draw with probability exp(-bumps) undoes them exactly, however poor they are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from trivet.engine import Array
from trivet.model import Model

_STEP, _MOST_STEPS = 0.4, 60  # of the survey, in the log of an SD
_HOLD = (10.0, 1500.0)  # the width and height of a bump that holds a chain within about 0.2 of its centre
_NEGLIGIBLE = 20.0  # how far a mode's log density is below the highest, where no run would visit it
_SHALLOW = 1.0  # a dip in the log density that NUTS crosses unaided
_WIDTH = 1.5 * _STEP


@dataclass(frozen=True)
class Bridge:
    model: Model
    bumps: tuple[tuple[str, float, float, float], ...] = ()  # an SD, and a centre, width and height

    def plus(self, *bumps: tuple[str, float, float, float]) -> "Bridge":
        return Bridge(self.model, self.bumps + bumps)

    def height(self, points: Array) -> Array:
        """What the program adds to the log density at each point."""
        total = np.zeros(len(points))
        for sd, centre, width, height in self.bumps:
            total += height * _bump(np.log(points[:, self.model.parameters.index(sd)]), centre, width)
        return total

    def kept(self, chain: Array, seed: int) -> Array:
        """The draws that are the posterior's."""
        return chain[np.random.default_rng(seed).exponential(size=len(chain)) >= self.height(chain)]

    def data(self) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for t, term in enumerate(self.model.terms, 1):
            bumps = [bump for bump in self.bumps if bump[0] in term.sds]
            data[f"B_{t}"], data[f"bumps_{t}"] = len(bumps), np.array([bump[1:] for bump in bumps])
            data[f"bridged_{t}"] = [term.sds.index(bump[0]) + 1 for bump in bumps]
        return data


def survey(
    bridge: Bridge, sd: str, span: tuple[float, float], start: Array, draw: Callable[[Bridge, Array], Array]
) -> tuple[Bridge, Array]:
    """Find the modes of one SD, and bridge them if there are several. Also gives starting points, from
    the first mode and the last in turn.

    A short chain is held at each step across `span`, and on until the density falls. On average the pull
    that holds it balances the slope of the log density there. `draw` runs that chain from given points.
    """
    at, chains = bridge.model.parameters.index(sd), [start]
    places: list[float] = []
    slopes: list[float] = []

    def hold(centre: float) -> None:
        chains.append(draw(bridge.plus((sd, centre, *_HOLD)), chains[-1]))
        x, (width, height) = np.log(chains[-1][:, at]), _HOLD
        places.append(x.mean())
        slopes.append(np.mean(2 * height * (x - centre) / width**2 * _bump(x, centre, width)))

    steps = np.log(span[0]) + _STEP * np.arange(_MOST_STEPS)
    for centre in steps:
        hold(centre)
        if centre > np.log(span[1]) and slopes[-1] < 0 and len(places) > 2:
            break
    count = len(places)
    for centre in steps[:count][::-1]:  # other parameters lag behind, and the way back evens that out
        hold(centre)
    grid = np.arange(min(places), max(places), _STEP / 4)
    ways = []
    for way in (slice(count), slice(count, None)):
        x, first = np.unique(places[way], return_index=True)
        integral = scipy.interpolate.PchipInterpolator(x, np.take(slopes[way], first)).antiderivative()(grid)
        ways.append(integral - integral.max())
    profile, matters = np.mean(ways, axis=0), np.max(ways, axis=0) > -_NEGLIGIBLE
    profile -= profile.max()
    matters[profile.argmax()] = True
    padded = np.pad(profile, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((profile >= padded[:-2]) & (profile >= padded[2:]) & matters)
    starts = np.stack([chains[1 + np.argmin(abs(places - grid[peak]))] for peak in peaks[[0, -1]]], axis=1)
    starts = starts.reshape(-1, start.shape[1])
    between = slice(peaks[0], peaks[-1] + 1)
    lift = np.maximum(-_SHALLOW - profile[between], 0)
    if not lift.any():
        return bridge, starts
    centres = grid[between][::4]
    heights = scipy.optimize.nnls(_bump(grid[between, None], centres, _WIDTH), lift)[0]
    return bridge.plus(*((sd, c, _WIDTH, h) for c, h in zip(centres, heights, strict=True) if h)), starts


def _bump(x: Array, centre: Any, width: float) -> Array:
    return np.exp(-(((x - centre) / width) ** 2))
