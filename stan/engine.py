"""The `stan` engine: the program that `export` prints, tuned and sampled by CmdStan's NUTS."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trivet import trajectories
from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.model import Model
from trivet.system.runtime import serial_blas

from .cmdstan import finding
from .cmdstan.compiling import Executable, compile_text
from .cmdstan.running import Runner
from .cmdstan.serving import Question, Server
from .coordinates import sampled
from .emitter import emit
from .layout import Layout
from .points import Points
from .tuning import metric
from .tuning.bridging import Bridge, survey
from .tuning.folding import fold
from .tuning.tuner import tune

_WARMUP, _BRIDGED_WARMUP = 300, 1000  # the second must see both modes
_STEP_WARMUP = 120  # where a pilot has given the metric, and only the step size is left to learn
_PILOT_SEEDS, _PILOT_WARMUP, _PILOT_DRAWS = (1, 2), 120, 100
_SPARE = 1.25  # how much longer a bridged chain is than it should need to be
_ATTEMPTS = 4  # at a length that leaves enough draws
_STANDARDISED = ("z_", "zs_", "zerr")
_WIDE = 0.3  # the SD of a scale's log, past which its tails need smaller steps


class Stan:
    installed_versions = staticmethod(finding.installed_versions)
    examine = staticmethod(finding.examine)

    @staticmethod
    def compile(model: Model) -> Executable:
        return compile_text(emit(model))

    def __init__(self, model: Model) -> None:
        self.parameters = model.parameters
        self._executable = self.compile(model)
        self.versions = self.installed_versions()
        layout = Layout(model)
        self._columns = [re.sub(r"[\[,]", ".", name).rstrip("]") for name in layout.names.values()]
        with serial_blas():
            folds = layout.folded_likelihood and not model.prior_only
            self._model, self._weights = fold(model) if folds else (model, None)
        self._bridge, self._acceptance, self._warmup = Bridge(model), 0.7, _WARMUP
        self._metric: Array | None = None  # a pilot's
        self._server: Server | None = None
        self._depth: int | None = None
        self._kept = 1.0  # the share of its draws that a chain keeps, under the bridge
        self._tune()
        scales = [name for name in layout.numbers if name not in model.auxiliary]
        scales += [name for term in model.terms for name in term.sds]
        if scales or model.features:
            pilot = self._pilot(_PILOT_SEEDS)
            doubtful = self._tune(pilot)
            widest = np.log(Points(model, pilot)[scales]).std(axis=0).max(initial=0)
            self._acceptance = 0.95 if model.horseshoes else 0.9 if widest > _WIDE else 0.8
            for sd, span in doubtful.items():
                bridge, pilot = survey(self._bridge, sd, span, pilot, self._held)
                self._prepare(bridge, pilot)
            if self._bridge.bumps:
                self._acceptance, self._warmup = 0.95, _BRIDGED_WARMUP
                self._kept = np.exp(-self._bridge.height(self._pilot(range(1, 7)))).mean()
            elif not doubtful:
                self._metric = metric.from_draws(self._gradient, self._unconstrained(self._starts))
                self._warmup = _WARMUP if self._metric is None else _STEP_WARMUP
        if self._metric is not None and len(self.parameters) >= trajectories.LEAST_PARAMETERS:
            options: dict[str, Any] = {
                "acceptance": self._acceptance,
                "cautious": (),
                "more": ["treedepth__"],
            }
            trial = self._sample(_PILOT_SEEDS, _PILOT_DRAWS, _STEP_WARMUP // 2, **options).draws
            self._depth = trajectories.shorter_depth(trial[..., :-1], trial[..., -1])

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        warmup = self._warmup if warmup is None else warmup
        if not self._bridge.bumps:
            return self._sample(seeds, samples, warmup, acceptance=self._acceptance, depth=self._depth)
        length = int(_SPARE * samples / self._kept) + _PILOT_DRAWS
        for _ in range(_ATTEMPTS):
            run = self._sample(seeds, length, warmup, acceptance=self._acceptance)
            chains = [self._bridge.kept(chain, seed) for chain, seed in zip(run.draws, seeds, strict=True)]
            if (least := min(map(len, chains))) >= samples:
                return replace(run, draws=np.stack([chain[:samples] for chain in chains]))
            if 10 * least < samples:
                break
            length = int(length * _SPARE * samples / least)
        raise EngineError(
            f"Stan is stuck between two modes of {self._bridge.bumps[0][0]}. Centre its predictor."
        )

    def log_density(self, points: Array) -> Array:
        coordinates, jacobian = self._coordinates(points)
        levels = self._served().ask(Question.DENSITY, coordinates)[:, 0]
        return np.where(np.isnan(levels), -np.inf, levels + jacobian - self._bridge.height(points))

    def scores(self, points: Array) -> tuple[Array, Array] | None:
        if self._bridge.bumps:
            return None
        coordinates, _ = self._coordinates(points)
        return coordinates, self._gradient(coordinates)

    @np.errstate(all="ignore")
    def _coordinates(self, points: Array) -> tuple[Array, Array]:
        """Those that NUTS moves in, and the log Jacobian to the program's `parameters` block."""
        block, jacobian = sampled(self._model, self._data, points)
        return self._unconstrained(block), jacobian

    def _unconstrained(self, block: Mapping[str, Array]) -> Array:
        columns = [values.reshape(len(values), -1, order="F") for values in block.values()]
        return self._served().ask(Question.UNCONSTRAIN, np.hstack(columns))

    def _gradient(self, coordinates: Array) -> Array:
        return self._served().ask(Question.GRADIENT, coordinates, keep=slice(1, None))

    def _served(self) -> Server:
        self._server = self._server or Server(self._executable, self._runner.data)
        return self._server

    def _tune(self, pilot: Array | None = None) -> dict[str, tuple[float, float]]:
        """Gives the SDs that may have two modes."""
        with serial_blas():
            tuning, layout = tune(self._model, self._weights, pilot), Layout(self._model)
            self._data = layout.data() | layout.prior_data() | tuning.data
        self._prepare(self._bridge, tuning.starts)
        if pilot is None and all(
            layout.walls(name) == layout.intercept_walls(name) for name in self._model.predictors
        ):
            # The effects start where their rows put them, unless that could be out of range.
            self._starts |= {
                name: 0 * z for name, z in self._starts.items() if name.startswith(("z_", "zerr"))
            }
        return tuning.doubtful

    def _prepare(self, bridge: Bridge, starts: Array) -> None:
        with serial_blas():
            self._starts, _ = sampled(self._model, self._data, starts)
        self._bridge, self._runner = bridge, Runner(self._executable, self._data | bridge.data())
        self._server = None

    def _pilot(self, seeds: Sequence[int]) -> Array:
        return np.concatenate(self._sample(seeds, _PILOT_DRAWS, _PILOT_WARMUP, cautious=()).draws)

    def _held(self, bridge: Bridge, starts: Array) -> Array:
        self._prepare(bridge, starts)
        return self._pilot(_PILOT_SEEDS[:1])

    def _sample(self, seeds: Sequence[int], samples: int, warmup: int, more: Any = (), **options: Any) -> Run:
        """`more` are columns of the sampler's own, to follow the parameters'."""
        # Neighbouring chains take an even and an odd start, which are in different modes if there are two.
        picks = 2 * np.array(seeds) + np.arange(len(seeds)) if self._bridge.bumps else np.array(seeds)
        options["starts"] = {name: draws[picks % len(draws)] for name, draws in self._starts.items()}
        if self._metric is not None:
            options["metric"] = self._metric
            options["adaptation"] = {
                "adapt_init_phase": 0,
                "adapt_metric_window": 0,
                "adapt_step_size": warmup,
            }
        elif warmup >= _PILOT_WARMUP:
            unscaled = np.array([not name.startswith(_STANDARDISED) for name in self._served().coordinates])
            options["metric"] = metric.from_curvature(
                self._gradient, self._unconstrained(self._starts)[0], unscaled
            )
            # The chains start close, and Stan's own last phase, of 50 draws, ends on needlessly small steps.
            phases = {"adapt_init_phase": 15, "adapt_metric_window": 15}
            options["adaptation"] = phases | {"adapt_step_size": min(warmup // 3, 150)}
        return self._runner.sample([*self._columns, *more], seeds, samples, warmup, **options)
