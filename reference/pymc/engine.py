"""The `pymc` engine: the program that `export` prints, sampled by nutpie."""

from collections.abc import Sequence

import numpy as np

from trivet.engine import Array, Run
from trivet.exported import Variables, suffix
from trivet.model import Model
from trivet.runtime import serial_blas, version

from .coordinates import Coordinates, reported
from .emitter import emit
from .internals import kernel_target
from .nuts import Chain, run_chains, until_smooth
from .tuning import Tuning

_WARMUP = 400
_MOST_FOR_LOW_RANK = 100  # parameters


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

        def chains(acceptance: float) -> list[Chain]:
            tuning = _WARMUP if warmup is None else warmup
            settings = {"num_tune": tuning, "num_draws": samples, "target_accept": acceptance}
            drawn = run_chains(target, ["reported"], seeds, low_rank=self._wants_low_rank(), **settings)
            return [(values[:, self._places], diverged) for values, diverged in drawn]

        # A scale that rests on few values has a long tail, which needs smaller steps.
        few = self._model.hyperscales or any(len(term.levels) < 8 for term in self._model.terms)
        return until_smooth(chains, samples, 0.9 if few else 0.8)

    def _wants_low_rank(self) -> bool:
        """Whether the devices leave correlations, in few enough dimensions for nutpie to learn them."""
        model = self._model
        if model.terms or model.hyperscales:
            partly_centred = any(self._tuning.thresholds.values())
            left = partly_centred or bool(model.hyperscales) or any(len(term.sds) > 1 for term in model.terms)
        else:
            left = model.link != "identity"  # QR gives every row the same weight
        return left and len(self.parameters) <= _MOST_FOR_LOW_RANK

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
