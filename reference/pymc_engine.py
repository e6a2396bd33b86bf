"""The `pymc` engine: the PyMC model of regression.py, sampled by nutpie."""

from collections.abc import Sequence

import numpy as np

from trivet.engine import Array, Run
from trivet.model import Model
from trivet.runtime import serial_blas, version

from .nuts import Chain, nutpie_core, run_chains, until_smooth
from .structure import structure_of

_WARMUP = 200


class PyMC:
    @staticmethod
    def installed_versions() -> dict[str, str]:
        return {package: version(package) for package in ("pymc", "pytensor", "nutpie")}

    def __init__(self, model: Model) -> None:
        from .approximation import approximate
        from .design import design_of
        from .inputs import model_arrays, starting_point
        from .kernel import Kernel
        from .naming import reported_places

        self.parameters = model.parameters
        self.versions = self.installed_versions()
        self._model, self._structure = model, structure_of(model)
        with serial_blas():
            self._design = design_of(model)
            fit = approximate(model, self._structure, self._design)
            arrays = model_arrays(model, self._structure, self._design, fit)
        self._kernel = Kernel(self._structure, arrays)
        self._start = starting_point(model, fit)
        self._places = reported_places(model)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        core, kernel, start, size = nutpie_core(), self._kernel, self._start, len(self.parameters)
        table = kernel.table.ctypes.data
        dimensions: dict[str, int] = {}  # nutpie fills it in
        compiled = core.PyMcModel(
            core.LogpFunc(kernel.addresses["density"], table, kernel),
            core.ExpandFunc(size, size, kernel.addresses["expand"], table, kernel),
            core.PyVariable.new_variables(["reported"], ["float64"], [(size,)], dimensions, {}),
            size,
            dimensions,
            {},
            lambda seed: start + np.random.default_rng(seed).uniform(-1, 1, size),
            None,
        )
        # The coordinates leave crossed terms' effects correlated, in a few directions.
        low_rank = self._structure.crossed
        tuning = _WARMUP * (4 if low_rank else 1) if warmup is None else warmup

        def chains(target: float) -> list[Chain]:
            settings = {"num_tune": tuning, "num_draws": samples, "target_accept": target}
            drawn = run_chains(compiled, ["reported"], seeds, low_rank=low_rank, **settings)
            return [(values[:, self._places], diverged) for values, diverged in drawn]

        # A scale that rests on few values has a long tail, which needs smaller steps.
        few = self._model.hyperscales or any(len(term.levels) < 8 for term in self._model.groups)
        return until_smooth(chains, samples, 0.9 if few else 0.8)

    def log_density(self, points: Array) -> Array:
        from .inputs import model_arrays
        from .kernel import Kernel
        from .naming import unconstrained

        plain = Kernel(self._structure, model_arrays(self._model, self._structure, self._design, None))
        coordinates, stretches = zip(
            *(unconstrained(self._model, self._design, p) for p in points), strict=True
        )
        return plain.log_density(np.array(coordinates)) - stretches
