"""The engine: marginals and draws from the grid over the scales."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from trivet.engine import Array, Marginals, Run
from trivet.errors import EngineError
from trivet.model import Model
from trivet.system.runtime import version

from .conditional import Conditional
from .design import standardise
from .grid import integrate
from .quantiles import mixture_quantiles, scale_quantiles

_BATCH = 1 << 16


class Exact:
    """Marginals by quadrature over the scales, and independent draws by rejection sampling."""

    def __init__(self, model: Model) -> None:
        design = standardise(model)
        self.parameters = model.parameters
        self.versions = self.installed_versions()
        self._conditional = Conditional(design)
        self._grid, self._mean, self._sd = integrate(self._conditional)
        self._normals = len(design.names)
        scales = [scale.name for scale in self._conditional.scales]
        position = {name: j for j, name in enumerate([*design.names, *scales])}
        self._order = [position[name] for name in model.parameters]

    @staticmethod
    def installed_versions() -> dict[str, str]:
        return {name: version(name) for name in ("trivet", "numpy", "scipy")}

    def marginals(self, levels: Array) -> Marginals:
        levels = np.asarray(levels, dtype=float)
        quantiles = [mixture_quantiles(self._grid, self._normals, levels)]
        for axis in range(len(self._conditional.scales)):
            quantiles.append(scale_quantiles(self._grid, self._conditional, axis, levels))
        return Marginals(self._mean[self._order], self._sd[self._order], np.vstack(quantiles)[self._order])

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        draws = np.empty((len(seeds), samples, len(self.parameters)))
        for chain, seed in zip(draws, seeds, strict=True):
            rng = np.random.default_rng(seed)
            done = 0
            for points in self._conditional.blocks(self._draw_scales(samples, rng)):
                values = np.vstack([self._conditional.draw(points, rng), self._conditional.values(points)])
                chain[done : done + points.shape[1]] = values[self._order].T
                done += points.shape[1]
        return Run(draws)

    def _draw_scales(self, count: int, rng: np.random.Generator) -> Array:
        """The grid only proposes. Each point is accepted on its own density, so no grid shows."""
        axes = self._grid.axes
        if not axes:
            return np.zeros((0, count))
        ceiling, cumulative = self._envelope
        origin, steps = np.array([[axis[0], axis[1] - axis[0]] for axis in axes]).T[:, :, None]
        kept: list[Array] = []
        while (missing := count - sum(points.shape[1] for points in kept)) > 0:
            size = min(_BATCH, 2 * missing + 16)
            cells = np.searchsorted(cumulative, rng.random(size) * cumulative[-1])
            points = origin + steps * (np.unravel_index(cells, ceiling.shape) + rng.random((len(axes), size)))
            margin = ceiling.ravel()[cells] - self._conditional.log_density(points)
            if margin.min() < 0:
                raise EngineError(
                    "The exact engine found a peak between its nodes. Leave it out with --engines."
                )
            kept.append(points[:, rng.standard_exponential(size) > margin])
        return np.hstack(kept)[:, :count]

    @cached_property
    def _envelope(self) -> tuple[Array, Array]:
        """A bound on the log density in each cell between nodes, and the cells' cumulative mass under it.

        A parabola rises above its chord by an eighth of its second difference. The bound allows twice that.
        """
        density = self._grid.log_density.clip(min=self._grid.log_density.max() - 1e4)
        ceiling = density + 0.01
        for axis in range(density.ndim):
            ends = [(int(other == axis),) * 2 for other in range(density.ndim)]
            ceiling += np.pad(-np.diff(density, 2, axis) / 4, ends, mode="edge").clip(0, 1)
        for axis in range(density.ndim):
            ceiling = np.maximum(np.delete(ceiling, 0, axis), np.delete(ceiling, -1, axis))
        return ceiling, np.cumsum(np.exp(ceiling - ceiling.max()))
