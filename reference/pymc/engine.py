"""The `pymc` engine: the program that `export` prints, sampled by nutpie."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from trivet.reference.exports.table import Table

from trivet import trajectories
from trivet.engine import Array, Run
from trivet.model import Feature, Model
from trivet.system.runtime import serial_blas, version

from .bridges import height, resample, survey
from .coordinates import Coordinates, in_prior_basis
from .emitter import emit
from .internals import kernel_target
from .nuts import Chain, run_chains, until_smooth
from .tuning import Tuning

_WARMUP, _EASY_WARMUP, _PILOT_DRAWS = 400, 200, 100  # the second, where a pilot mixed well after so few
# Over a bridge, warm-up must see both modes, and each draw that is kept is chosen from several.
_BRIDGED_WARMUP, _BRIDGED_DRAWS = 2000, 4
# These tie parameters together in ways that no device undoes.
_RIDGED = {
    Feature.SMOOTH,
    Feature.KNOWN_COVARIANCE,
    Feature.BOUNDS,
    Feature.CENSORING,
    Feature.TRUNCATION,
    Feature.AR,
    Feature.LATENT_AR,
}


class PyMC:
    @staticmethod
    def installed_versions() -> dict[str, str]:
        return {package: version(package) for package in ("pymc", "pytensor", "nutpie")}

    def __init__(self, model: Model) -> None:
        from .kernel import Kernel

        self.parameters = model.parameters
        self.versions = self.installed_versions()
        with serial_blas():
            self._model, self._tuning = model, Tuning(model)
            program = emit(model, self._tuning)
            self._data = program.arrays(Table(model).arrays)
        held = [name for names in program.held.values() for name in names.flat]
        places = {name: at for at, name in enumerate(held)}
        self._places, self._width = [places[name] for name in model.parameters], len(held)
        parts = Coordinates(model, self._tuning, self._data, self._tuning.start).parts
        self._bind = partial(Kernel, program, parts=parts)
        self._kernel = self._bind(self._data)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        kernel, bumps, modes = self._bridged
        targets = [self._target(kernel, point) for point in modes] or [self._target(kernel, None)]
        depth = None if bumps else self._depth
        usual, each = (_BRIDGED_WARMUP, _BRIDGED_DRAWS) if bumps else (_EASY_WARMUP if depth else _WARMUP, 1)
        warm = usual if warmup is None else warmup
        settings: dict[str, Any] = self._metric() | {"num_tune": warm, "num_draws": samples * each}

        def unbridged(values: Array, diverged: Any) -> Chain:
            values = values[:, self._places]
            if not bumps:
                return values, diverged
            kept = warm + resample(self._height(values[warm:]), samples)
            diverged = np.r_[diverged[:warm], diverged[warm:].reshape(samples, each).any(axis=1)]
            return np.vstack([values[:warm], values[kept]]), diverged

        def chains(acceptance: float) -> list[Chain]:
            limit: dict[str, Any] = {"maxdepth": depth} if depth and acceptance == self._acceptance else {}
            drawn = run_chains(targets, ["reported"], seeds, target_accept=acceptance, **settings, **limit)
            return [unbridged(*chain) for chain in drawn]

        return until_smooth(chains, samples, self._acceptance)

    @cached_property
    def _acceptance(self) -> float:
        """A scale that rests on few values has a long tail, which needs smaller steps. So does a bridge."""
        model = self._model
        few = model.hyperscales or model.smooths or any(len(term.levels) < 8 for term in model.terms)
        return 0.95 if model.horseshoes else 0.9 if few or self._bridged[1] else 0.8

    @cached_property
    def _depth(self) -> int | None:
        if len(self.parameters) < trajectories.LEAST_PARAMETERS:
            return None
        settings: dict[str, Any] = self._metric() | {"num_tune": _EASY_WARMUP, "num_draws": _PILOT_DRAWS}
        targets = [self._target(self._kernel, None)]
        chains = run_chains(
            targets, ["reported"], [1, 2], "depth", target_accept=self._acceptance, **settings
        )
        values, depths = (np.stack(part)[:, _EASY_WARMUP:] for part in zip(*chains, strict=True))
        return trajectories.shorter_depth(values[..., self._places], depths)

    def _target(self, kernel: Any, point: Array | None) -> Any:
        """What a chain samples, from this point or else from near the least-squares fit."""

        def start(seed: int) -> Array:
            if point is not None:
                return self._coordinates(point).vector
            for boldness in 0.5 ** np.arange(30):
                value = self._tuning.starting_point(seed, boldness)
                if kernel.can_start(
                    vector := Coordinates(self._model, self._tuning, self._data, value).vector
                ):
                    break
            return vector

        return kernel_target(kernel, self._width, start)

    @cached_property
    def _bridged(self) -> tuple[Any, dict[tuple[str, ...], Array], list[Array]]:
        """The kernel with its bridges, their bumps under each term's SDs, and a point in each mode."""
        bumps: dict[tuple[str, ...], Array] = {}
        modes: list[Array] = []

        def kernel(bumps: dict[tuple[str, ...], Array]) -> Any:
            terms = enumerate(self._model.terms, 1)
            return self._bind(self._data | {f"bumps_{t}": bumps[x.sds] for t, x in terms if x.sds in bumps})

        def draw(sds: tuple[str, ...], spring: Array, start: Array | None) -> Array:
            target = self._target(kernel(bumps | {sds: spring}), start)
            ((values, _),) = run_chains(
                [target], ["reported"], [1], num_tune=150, num_draws=400, **self._metric()
            )
            return values[150:, self._places]

        for sds, span in self._tuning.spans.items():
            own, found = survey(span, partial(draw, sds), modes[0] if modes else None)
            modes = [found[0], *modes[1:], *found[1:]]
            if len(own):
                bumps[sds] = own
        return kernel(bumps) if bumps else self._kernel, bumps, modes

    def _height(self, points: Array) -> Array:
        """What the bridges add to the log density."""
        spans, bumps = self._tuning.spans, self._bridged[1]
        return sum((height(spans[sds].place(points), bumps[sds]) for sds in bumps), np.zeros(len(points)))

    def _metric(self) -> dict[str, Any]:
        """nutpie's low-rank metric where the devices leave correlations, and otherwise its diagonal one."""
        model, size = self._model, len(self.parameters)
        ridges = bool(model.hyperscales) or any(len(term.sds) > 1 for term in model.terms)
        ridges |= len(model.predictors) > 1 or len(model.auxiliary) > 1 or bool(model.features & _RIDGED)
        if size > 100:  # more dimensions than draws to learn from, so only strong correlations are trusted
            strong_only = {"low_rank": True, "mass_matrix_gamma": 1.0, "mass_matrix_eigval_cutoff": 20.0}
            return strong_only if ridges and size <= 2000 else {"low_rank": False}
        unequal_rows = not model.terms and model.link != "identity"  # which QR weighs alike
        return {"low_rank": ridges or unequal_rows or any(self._tuning.thresholds.values())}

    @np.errstate(all="ignore")
    def log_density(self, points: Array) -> Array:
        """The compiled density that NUTS sees, at each point's coordinates, less Jacobian and bridges."""
        kernel, seen = self._bridged[0], np.full(len(points), -np.inf)
        with serial_blas():
            for at, point in enumerate(points):
                with suppress(ValueError):  # a point outside the support has no coordinates
                    placed = self._coordinates(point)
                    seen[at] = kernel.log_density(placed.vector) - placed.log_jacobian
        return np.nan_to_num(seen - self._height(points), nan=-np.inf, neginf=-np.inf, posinf=np.inf)

    @np.errstate(all="ignore")
    def scores(self, points: Array) -> tuple[Array, Array] | None:
        kernel, bumps, _ = self._bridged
        if bumps:
            return None
        coordinates = np.full((len(points), kernel.size), np.nan)
        for at, point in enumerate(points):
            with suppress(ValueError):
                coordinates[at] = self._coordinates(point).vector
        return coordinates, np.array([kernel.gradient(vector) for vector in coordinates])

    def _coordinates(self, point: Array) -> Coordinates:
        return Coordinates(self._model, self._tuning, self._data, in_prior_basis(self._model, point))
