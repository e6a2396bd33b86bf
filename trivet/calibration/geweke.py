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

from trivet import distributions
from trivet.calibration.experiment import Experiment, ReplicationError
from trivet.calibration.result import Calibration
from trivet.calibration.rounds import ALPHA, calibrate
from trivet.calibration.scores import (
    LOCATION,
    LOG_LIKELIHOOD,
    SCORES,
    SPREAD,
    Evidence,
    prior_draws,
    ranked_columns,
    scores,
    shares_below,
)
from trivet.draws.deadline import Overdue, deadline
from trivet.draws.function import describe
from trivet.draws.sampler import DEFAULT_TIMEOUT, hang
from trivet.engine import Array
from trivet.errors import InputError, suggestion
from trivet.model import Model, ModelLike, as_model
from trivet.system import seeds

type Step = Callable[[Model, dict[str, float], np.random.Generator], Mapping[str, float] | Array]

_AIM = 0.04
_CLIP = 8  # standard deviations of a chain's mean change in log-likelihood, which a correct step never nears


def geweke(
    model: ModelLike,
    step: Step,
    *,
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
    """
    if not callable(step):
        raise InputError("trivet.geweke takes a model and then a function step(model, state, rng).")
    if steps < 1 or not timeout > 0:
        raise InputError("steps must be 1 or more, and timeout above 0.")
    return calibrate(
        _Joint(as_model(model), seeds.resolve(seed), step, steps, timeout),
        aim=_AIM,
        replications=replications,
        resolution=resolution,
        alpha=alpha,
        scheduler=scheduler,
        workers=workers,
    )


class _Joint(Experiment):
    """A gap is a chain's last score less its first, with ranks taken among draws from the prior."""

    method = "Geweke's joint test"
    meaning = "a drift of {} of the step's mean move would have shown"
    failures_bias = True
    partial = True
    batch = 25
    sampler = "the step"

    def __init__(self, model: Model, seed: int, step: Step, steps: int, timeout: float) -> None:
        super().__init__(model, seed)
        self._step, self._steps, self._timeout = step, steps, timeout
        self._ranked = ranked_columns(model, model.parameters)
        self.quantities = (*(model.parameters[column] for column in self._ranked), LOG_LIKELIHOOD)
        self._prior = prior_draws(model, self._ranked, seed)

    def replicate(self, rng: np.random.Generator) -> Evidence:
        path, gain = [distributions.draw_prior(self.model, rng, 1)[0]], 0.0
        try:
            with redirect_stdout(sys.stderr), deadline(self._timeout):
                for _ in range(self._steps):
                    model = self.simulated(path[-1], rng)
                    path.append(self._advance(model, path[-1], rng))
                    before, after = distributions.log_likelihood(model, np.array(path[-2:])).tolist()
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

    def _advance(self, model: Model, point: Array, rng: np.random.Generator) -> Array:
        state: dict[str, Any] = dict(zip(model.parameters, point.tolist(), strict=True))
        try:
            updated = self._step(model, dict(state), rng)
        except (Exception, SystemExit) as error:
            raise ReplicationError(f"Your step raised {describe(error)}.") from error
        if isinstance(updated, Mapping):
            if unknown := [str(name) for name in updated if name not in state]:
                raise ReplicationError(
                    f"There is no parameter {unknown[0]!r}.{suggestion(unknown[0], state)}"
                )
            updated = np.hstack(list((state | dict(updated)).values()))
        if np.shape(updated) != point.shape:
            raise ReplicationError(f"Your step must return {{name: number}}, or a vector of {len(point)}.")
        if not np.isfinite(updated).all():
            raise ReplicationError("Your step returned NaN or infinity.")
        return np.array(updated, dtype=float)

    def finding(self, quantity: str, score: int, gap: float, slopes: Array) -> str:
        if quantity == LOG_LIKELIHOOD:
            return f"the step fits the data too {'closely' if gap > 0 else 'loosely'}"
        if score == SPREAD:
            return f"it drifts {'outwards' if gap > 0 else 'inwards'} from its prior"
        return f"it drifts {'upwards' if (gap > 0) == (score == LOCATION) else 'downwards'} from its prior"
