"""The `stan` engine: brms's model, sampled by CmdStan's NUTS."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from trivet.engine import Array, Run
from trivet.model import Model
from trivet.runtime import serial_blas

from . import installation
from .compiler import compile_program
from .coordinates import fitted_coordinates, plain_coordinates
from .elimination import parents
from .layout import Layout
from .runner import Runner

SOURCE = Path(__file__).with_name("regression.stan")
_WARMUP = 500
_MOST_FOR_DENSE_METRIC = 150  # parameters


class Stan:
    installed_versions = staticmethod(installation.installed_versions)
    examine = staticmethod(installation.examine)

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
        variances = self._layout.rough_variances()
        return self._runner.sample(
            self._layout.output_columns(),
            seeds,
            samples,
            _WARMUP * (4 if dense else 1) if warmup is None else warmup,
            acceptance=0.9 if model.groups or model.hyperscales else 0.8,
            metric=np.diag(variances) if dense else variances,
            finish=partial(self._layout.finish, chosen=self._coordinates),
        )

    def log_density(self, points: Array) -> Array:
        plain = plain_coordinates(self._layout.model, self._layout.rows)
        unconstrained, jacobian = self._layout.unconstrain(points, plain)
        return Runner(self._executable, self._layout.data(plain)).log_prob(unconstrained) + jacobian
