"""Geweke's (2004) joint test of one update step, run as many short independent chains.

Simulating data from the parameters, and updating the parameters given those data, leaves their joint
distribution as it was if the step is right. A chain that starts from the prior needs no warm-up, and
independent chains need no estimate of autocorrelation.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from trivet.calibration.experiment import Experiment
from trivet.calibration.joint import Joint, ReplicationError
from trivet.calibration.programs import joint_of, values_at
from trivet.calibration.result import Calibration
from trivet.calibration.rounds import ALPHA, calibrate
from trivet.calibration.scores import LOCATION, SCORES, SPREAD, Evidence, scores, shares_below
from trivet.calibration.simulator import Simulator
from trivet.draws.deadline import Overdue, deadline
from trivet.draws.function import describe
from trivet.draws.sampler import DEFAULT_TIMEOUT, hang
from trivet.engine import Array
from trivet.errors import InputError, suggestion
from trivet.system import seeds
from trivet.targets import TargetLike, as_targets

type Step = Callable[[Any, dict[str, Any], np.random.Generator], Mapping[str, Any] | Array]

_AIM = 0.04
_CLIP = 8  # standard deviations of a chain's mean change in log-likelihood, which a correct step never nears


def geweke(
    model: TargetLike,
    step: Step,
    *,
    data: Any = None,
    simulator: Simulator | str | None = None,
    steps: int = 50,
    replications: int | None = None,
    resolution: float | None = None,
    alpha: float = ALPHA,
    seed: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Calibration:
    """Test that `step(model, state, rng)` leaves the posterior invariant.

    `state` maps each parameter to its value. The step returns those that it updates, or a vector of
    them all. Each replication takes `steps` steps. Nothing here shows that the step mixes well.
    The `simulator`, and `model.data` for a target that is no formula, are as in `trivet.sbc`.
    """
    if not callable(step):
        raise InputError("trivet.geweke takes a model and then a function step(model, state, rng).")
    if steps < 1 or not timeout > 0:
        raise InputError("steps must be 1 or more, and timeout above 0.")
    [target] = as_targets(model, data)
    return calibrate(
        _Drift(joint_of(target, simulator), seeds.resolve(seed), step, steps, timeout),
        target,
        aim=_AIM,
        replications=replications,
        resolution=resolution,
        alpha=alpha,
        scheduler=scheduler,
        workers=workers,
    )


class _Drift(Experiment):
    """A gap is a chain's last score less its first, with ranks taken among draws from the prior."""

    method = "Geweke's joint test"
    meaning = "a drift of {} of the step's mean move would have shown"
    failures_bias = True
    partial = True
    batch = 25
    sampler = "the step"

    def __init__(self, joint: Joint, seed: int, step: Step, steps: int, timeout: float) -> None:
        super().__init__(joint, seed)
        self._step, self._steps, self._timeout = step, steps, timeout
        self._ranked = joint.ranked(self.parameters)
        self.quantities = (*(self.parameters[column] for column in self._ranked), *joint.fit)
        self._prior = self.prior_draws(self._ranked)

    def replicate(self, rng: np.random.Generator) -> Evidence:
        path, gain, [fit] = [self.joint.draw_prior(rng, 1)[0]], 0.0, self.joint.fit.values()
        try:
            with redirect_stdout(sys.stderr), deadline(self._timeout):
                for _ in range(self._steps):
                    model = self.joint.simulated(path[-1], rng)
                    path.append(self._advance(model, path[-1], rng))
                    before, after = fit(model, np.array(path[-2:])).tolist()
                    gain += after - before
        except Overdue:
            raise hang(self.seed, self._steps, self._timeout) from None
        if np.isnan(gain):
            raise ReplicationError("The step left the parameters' range.")
        scored = scores(self._shares(np.array(path)[:, self._ranked].T))
        gaps, slopes = np.zeros((len(self.quantities), SCORES)), np.full((len(self.quantities), 2), np.inf)
        gaps[:-1] = scored[:, -1] - scored[:, 0]
        gaps[-1, LOCATION] = np.clip(gain / (_CLIP * np.sqrt(len(path[0]) * self._steps)), -1, 1)
        slopes[:-1, LOCATION] = np.abs(np.diff(scored[..., LOCATION])).sum(axis=1)
        return Evidence(gaps, slopes)

    def _shares(self, values: Array) -> Array:
        """The prior's distribution function, interpolated so that the smallest move registers."""
        levels = shares_below(self._prior, self._prior)
        return np.array([np.interp(*row) for row in zip(values, self._prior, levels, strict=True)])

    def _advance(self, model: Any, point: Array, rng: np.random.Generator) -> Array:
        state = values_at(self.joint.variables, point)
        try:
            updated = self._step(model, values_at(self.joint.variables, point), rng)
        except (Exception, SystemExit) as error:
            raise ReplicationError(f"Your step raised {describe(error)}.") from error
        if isinstance(updated, Mapping):
            if unknown := [str(name) for name in updated if name not in state]:
                raise ReplicationError(
                    f"There is no parameter {unknown[0]!r}.{suggestion(unknown[0], state)}"
                )
            updated = np.hstack([np.ravel(value) for value in (state | dict(updated)).values()])
        if np.shape(updated) != point.shape:
            raise ReplicationError(f"Your step must return {{name: number}}, or a vector of {len(point)}.")
        if not np.isfinite(updated).all():
            raise ReplicationError("Your step returned NaN or infinity.")
        return np.array(updated, dtype=float)

    def finding(self, quantity: str, score: int, gap: float, slopes: Array) -> str:
        if quantity in self.joint.fit:
            return f"the step fits the data too {'closely' if gap > 0 else 'loosely'}"
        if score == SPREAD:
            return f"it drifts {'outwards' if gap > 0 else 'inwards'} from its prior"
        return f"it drifts {'upwards' if (gap > 0) == (score == LOCATION) else 'downwards'} from its prior"
