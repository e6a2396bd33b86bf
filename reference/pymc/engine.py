"""The `pymc` engine: the program that `export` prints, sampled by nutpie."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trivet.engine import Array, Run
from trivet.model import Model
from trivet.model.exported import Variables, suffix
from trivet.system.runtime import serial_blas, version

from .coordinates import Coordinates, reported
from .emitter import emit
from .internals import kernel_target
from .nuts import Chain, run_chains, until_smooth
from .tuning import Tuning

_WARMUP = 400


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
            self._data = program.arrays(Variables(model).data())
        variables, self._places, self._width = reported(model)
        parts = Coordinates(model, self._data, self._tuning.start).parts
        self._kernel = Kernel(program, self._data, parts, variables)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        def start(seed: int) -> Array:
            return Coordinates(self._model, self._data, self._tuning.starting_point(seed)).vector

        target = kernel_target(self._kernel, self._width, start)
        settings = self._metric()
        settings |= {"num_tune": _WARMUP if warmup is None else warmup, "num_draws": samples}

        def chains(acceptance: float) -> list[Chain]:
            drawn = run_chains(target, ["reported"], seeds, target_accept=acceptance, **settings)
            return [(values[:, self._places], diverged) for values, diverged in drawn]

        # A scale that rests on few values has a long tail, which needs smaller steps.
        few = self._model.hyperscales or any(len(term.levels) < 8 for term in self._model.terms)
        return until_smooth(chains, samples, 0.9 if few else 0.8)

    def _metric(self) -> dict[str, Any]:
        """nutpie's low-rank metric where the devices leave correlations, and otherwise its diagonal one."""
        model, size = self._model, len(self.parameters)
        ridges = bool(model.hyperscales) or any(len(term.sds) > 1 for term in model.terms)
        if size > 100:  # more dimensions than draws to learn from, so only strong correlations are trusted
            strong_only = {"low_rank": True, "mass_matrix_gamma": 1.0, "mass_matrix_eigval_cutoff": 20.0}
            return strong_only if ridges and size <= 2000 else {"low_rank": False}
        unequal_rows = not model.terms and model.link != "identity"  # which QR weighs alike
        return {"low_rank": ridges or unequal_rows or any(self._tuning.thresholds.values())}

    def log_density(self, points: Array) -> Array:
        """The compiled density that NUTS sees, at each point's coordinates, less their Jacobian."""
        placed = map(self._coordinates, points)
        with serial_blas():
            return np.array([self._kernel.log_density(at.vector) - at.log_jacobian for at in placed])

    def _coordinates(self, point: Array) -> Coordinates:
        value = dict(zip(self.parameters, point.tolist(), strict=True))
        for parameter, predictor in self._model.predictors.items():
            if predictor.centred:
                intercept, *b = (value[name] for name in predictor.coefficients)
                shift = self._data[f"means_X{suffix(parameter)}"] @ b if b else 0
                value[predictor.prior_names[0]] = intercept + shift
        return Coordinates(self._model, self._data, value)
