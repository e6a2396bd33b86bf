"""The `stan` engine: brms's model, sampled by CmdStan's NUTS."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

from trivet.engine import Array, Run
from trivet.model import Model
from trivet.runtime import serial_blas

from .cmdstan import finding
from .cmdstan.compiling import compile_program
from .cmdstan.running import Runner
from .coordinates import fitted_coordinates, plain_coordinates
from .elimination import parents
from .layout import Layout

SOURCE = Path(__file__).with_name("regression.stan")
_WARMUP = 300
# The metric has little to learn here. Stan's own last phase, of 50 draws, ends on needlessly small steps.
_PHASES = {"adapt_init_phase": 25, "adapt_metric_window": 40, "adapt_step_size": 150}
_MOST_FOR_DENSE_METRIC = 150  # parameters


class Stan:
    installed_versions = staticmethod(finding.installed_versions)
    examine = staticmethod(finding.examine)

    def __init__(self, model: Model) -> None:
        self.parameters = model.parameters
        self._executable = compile_program(SOURCE, check_indices=False)
        self.versions = self.installed_versions()
        with serial_blas():
            self._layout = Layout(model)
            self._coordinates = fitted_coordinates(model, self._layout.rows)
            self._runner = Runner(self._executable, self._layout.data(self._coordinates))

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        model, columns = self._layout.model, self._layout.rows.columns
        # The coordinates leave crossed terms' effects correlated, which a dense metric has to learn.
        crossed = any(parents(fine, coarse) is None for coarse, fine in combinations(columns, 2))
        dense = crossed and len(self.parameters) <= _MOST_FOR_DENSE_METRIC
        # A scale that rests on few values has a long tail, which needs smaller steps.
        few = model.hyperscales or any(len(term.levels) < 8 for term in model.groups)
        warmup = _WARMUP * (6 if dense else 1) if warmup is None else warmup
        metric = {"metric_type": "dense_e" if dense else "diag_e"}
        return self._runner.sample(
            self._layout.output_columns(),
            seeds,
            samples,
            warmup,
            acceptance=0.9 if few else 0.8 if model.groups else 0.7,
            adaptation=metric | (_PHASES if warmup >= _WARMUP else {}),
            finish=partial(self._layout.finish, chosen=self._coordinates),
        )

    def log_density(self, points: Array) -> Array:
        plain = plain_coordinates(self._layout.model, self._layout.rows)
        unconstrained, jacobian = self._layout.unconstrain(points, plain)
        return Runner(self._executable, self._layout.data(plain)).log_prob(unconstrained) + jacobian
