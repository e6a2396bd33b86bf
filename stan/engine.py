"""The `stan` engine: the program that `export` prints, tuned and sampled by CmdStan's NUTS."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from trivet.engine import Array, Run
from trivet.model import Model
from trivet.model.exported import Variables
from trivet.system.runtime import serial_blas

from .cmdstan import finding
from .cmdstan.compiling import compile_text
from .cmdstan.running import Runner
from .coordinates import Points, sampled
from .emitter import emit, folded_likelihood
from .folding import fold
from .tuning import tune

_WARMUP = 300
_PILOT_SEEDS, _PILOT_WARMUP, _PILOT_DRAWS = (1, 2), 120, 100
_WIDE = 0.3  # the SD of a scale's log, past which its tails need smaller steps


class Stan:
    installed_versions = staticmethod(finding.installed_versions)
    examine = staticmethod(finding.examine)

    def __init__(self, model: Model) -> None:
        self.parameters = model.parameters
        self._executable = compile_text(emit(model))
        self.versions = self.installed_versions()
        self._columns = [re.sub(r"[\[,]", ".", name).rstrip("]") for name in Variables(model).names.values()]
        with serial_blas():
            self._model, self._weights = fold(model) if folded_likelihood(model) else (model, None)
        self._tune()
        self._acceptance = 0.7
        if scales := (*model.hyperscales, *(name for term in model.terms for name in term.sds)):
            pilot = np.concatenate(self._sample(_PILOT_SEEDS, _PILOT_DRAWS, _PILOT_WARMUP, cautious=()).draws)
            self._tune(pilot)
            widest = np.log(Points(model, pilot, None)[scales]).std(axis=0).max()
            self._acceptance = 0.9 if widest > _WIDE else 0.8

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        return self._sample(
            seeds, samples, _WARMUP if warmup is None else warmup, acceptance=self._acceptance
        )

    def log_density(self, points: Array) -> Array:
        block, jacobian = sampled(self._model, self._data, points)
        return self._runner.log_prob(block) + jacobian

    def _tune(self, pilot: Array | None = None) -> None:
        with serial_blas():
            tuning, variables = tune(self._model, self._weights, pilot), Variables(self._model)
            folding = {"folded": 0} if self._weights is None else {"folded": 1, "weights": self._weights}
            self._data = variables.data() | variables.prior_data() | folding | tuning.data
            self._starts, _ = sampled(self._model, self._data, tuning.starts)
        self._runner = Runner(self._executable, self._data)

    def _sample(self, seeds: Sequence[int], samples: int, warmup: int, **options: Any) -> Run:
        options["starts"] = {
            name: draws[np.array(seeds) % len(draws)] for name, draws in self._starts.items()
        }
        if warmup >= _PILOT_WARMUP:
            # The chains start close, and Stan's own last phase, of 50 draws, ends on needlessly small steps.
            phases = {"adapt_init_phase": 15, "adapt_metric_window": 15}
            options["adaptation"] = phases | {"adapt_step_size": min(warmup // 3, 150)}
        return self._runner.sample(self._columns, seeds, samples, warmup, **options)
