"""Simulation-based calibration (Talts et al. 2018), ranking the log-likelihood too (Modrák et al. 2023)."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import isfunction
from pathlib import Path
from typing import Any

import numpy as np

from trivet.calibration.experiment import Experiment, RepeatedChainError
from trivet.calibration.joint import FormulaJoint, Joint, ReplicationError
from trivet.calibration.programs import joint_of
from trivet.calibration.result import Calibration
from trivet.calibration.rounds import ALPHA, COARSE, calibrate
from trivet.calibration.scores import ECDF, LEVELS, LOCATION, PULL, Evidence, rank_evidence
from trivet.calibration.simulator import Simulator
from trivet.draws import CommandSampler, FunctionSampler, load_function
from trivet.draws.function import takes_three
from trivet.engine import Array, Engine, load
from trivet.errors import InputError
from trivet.system import limits, seeds
from trivet.targets import TargetLike, as_targets

SAMPLES = 200
FINE = 0.07  # sees a missing Jacobian in a regression of about 80 rows, which shifts sigma by 0.08 SD
_SLOW_TO_START = ("pymc", "stan")
_MOST_RANKED = 2000  # draws of a chain; a longer one is thinned


def sbc(
    model: TargetLike,
    sampler: str | Callable[..., Any] | None = None,
    *,
    data: Any = None,
    simulator: Simulator | str | None = None,
    engine: str | None = None,
    command: str | Sequence[str] | None = None,
    replications: int | None = None,
    resolution: float | None = None,
    samples: int = SAMPLES,
    warmup: int | None = None,
    alpha: float = ALPHA,
    seed: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    **user_options: Any,
) -> Calibration:
    """Test a sampler on data simulated from the model's prior, where the true parameters are known.

    Give a `sampler(model, samples, rng)`, a `command`, or an `engine`'s name (by default handrolled).
    A formula, a PyMC model or a NumPyro one simulates itself, and any other target takes a `simulator`.
    The sampler of a target that is no formula finds each replication's data in `model.data`.
    Without `replications`, they go on until a fault shows or `resolution` is reached. A user's
    sampler also takes `burn`, `names`, `axes`, `map`, `only` and `timeout`, as in `trivet.check`.
    """
    if isfunction(model) and takes_three(model):
        raise InputError("trivet.sbc takes the model first: trivet.sbc(model, sampler).")
    if unknown := user_options.keys() - {"burn", "names", "axes", "map", "only", "timeout"}:
        raise TypeError(f"sbc() got an unexpected keyword argument {min(unknown)!r}")
    [target] = as_targets(model, data)
    joint, formula = joint_of(target, simulator), target.model
    if sum(choice is not None for choice in (sampler, engine, command)) > 1:
        raise InputError("Calibration tests one sampler: give --engine, --sampler or --command.")
    if isinstance(sampler, str):
        sampler, engine = (load_function(sampler), None) if ":" in sampler else (None, sampler)
    build: Callable[[Any], Engine]
    if sampler is not None:
        build = partial(FunctionSampler, sampler, **user_options)
    elif command is not None:
        build = partial(_command, command, joint, user_options)
    elif not formula:
        raise InputError(f"To calibrate a sampler of {target.describe().title}, give --sampler or --command.")
    elif user_options:
        raise InputError(
            f"--{next(iter(user_options))} goes with --sampler or --command, not with an engine."
        )
    else:
        build = load(engine := engine or "handrolled")
    regression = formula and formula.linear_gaussian and not formula.groups
    slow = sampler is None and (command is not None or engine in _SLOW_TO_START or not regression)
    slow |= not formula
    experiment = _Ranks(joint, seeds.resolve(seed), build, samples, warmup)
    experiment.sampler, experiment.batch, experiment.command = engine or "user", 10 if slow else 50, command
    return calibrate(
        experiment,
        target,
        aim=COARSE if slow else FINE,
        replications=replications,
        resolution=resolution,
        alpha=alpha,
        scheduler=scheduler,
        workers=workers,
    )


def _command(command: str | Sequence[str], joint: Joint, options: dict[str, Any], subject: Any) -> Engine:
    return CommandSampler(command, subject, partial(joint.write_data, subject), **options)


class _Ranks(Experiment):
    """Draw parameters from the prior, simulate data, and rank the truth among two chains' draws."""

    method = "Simulation-based calibration"
    meaning = "a shift of {} posterior SD would have shown"
    failures_bias = False
    command: str | Sequence[str] | None = None

    def __init__(
        self, joint: Joint, seed: int, build: Callable[[Any], Engine], samples: int, warmup: int | None
    ) -> None:
        super().__init__(joint, seed)
        if samples < 1 or (warmup or 0) < 0:
            raise InputError("--samples must be 1 or more, and --warmup 0 or more.")
        limits.require("draws × parameters", 2 * samples * len(self.parameters), limits.MAX_DRAW_VALUES)
        trial = build(joint.subject)  # refuses what it can't do, and compiles once for every worker
        if "data" not in getattr(trial, "placeholders", ["data"]):
            raise InputError("Each replication has its own data, so --command must read them from {data}.")
        self._build, self._samples, self._warmup = build, samples, warmup
        self._versions: Mapping[str, str] = dict(trial.versions)
        sampled = tuple(trial.parameters)
        position = {name: column for column, name in enumerate(self.parameters)}
        self._sampled = [position[name] for name in sampled]
        ranked = joint.ranked(sampled)
        self._ranked = [self._sampled[column] for column in ranked]
        self._densities = {**joint.fit, **(joint.prior if len(sampled) == len(self.parameters) else {})}
        self.quantities = (*(sampled[column] for column in ranked), *self._densities)
        medians = np.median(self.prior_draws(self._ranked), axis=1)
        self._centres = np.pad(medians, (0, len(self._densities)), constant_values=np.nan)
        if skipped := len(sampled) - len(ranked):
            effects = "group effects" if isinstance(joint, FormulaJoint) else "elements of long arrays"
            self.notes += (f"{skipped:,} {effects} are tested through the log densities alone.",)
        if absent := len(self.parameters) - len(sampled):
            self.notes += (f"--only leaves out {absent:,} parameters, which the log-likelihood takes as 1.",)

    def replicate(self, rng: np.random.Generator) -> Evidence:
        truth = self.joint.draw_prior(rng, 1)[0]
        model = self.joint.simulated(truth, rng)
        chain_seeds = rng.choice(2**31 - 1, 2, replace=False).tolist()
        draws = self._build(model).sample(chain_seeds, self._samples, self._warmup).draws
        half = len(draws) // 2  # a user's sampler may give several chains for each seed
        chains = np.reshape([draws[:half], draws[-half:]], (2, -1, len(self._sampled)))
        chains = chains[:, :: -(-chains.shape[1] // _MOST_RANKED)]
        if not np.isfinite(chains).all():
            raise ReplicationError("The draws hold NaN or infinity.")
        if np.array_equal(*chains):
            raise RepeatedChainError
        points = np.ones((1 + 2 * chains.shape[1], len(truth)))
        points[:, self._sampled] = np.vstack([truth[self._sampled], *chains])
        densities = [log_density(model, points) for log_density in self._densities.values()]
        values = np.column_stack([points[:, self._ranked], *densities])
        values[np.isnan(values)] = -np.inf  # a draw outside the parameters' range ranks lowest
        return rank_evidence(values[0], values[1:].reshape(2, -1, len(self.quantities)), self._centres)

    def finding(self, quantity: str, score: int, gap: float, slopes: Array) -> str:
        if score >= ECDF.start:
            level = LEVELS[score - ECDF.start]
            return f"the draws' {level:.1%} quantile is too {'high' if gap > 0 else 'low'}"
        if score == PULL:
            return f"the draws are pulled too {'much' if gap > 0 else 'little'} towards the prior"
        # The slope converts only small gaps.
        size = abs(gap) / slopes[score] if abs(gap) < slopes[score] / 2 else None
        if score == LOCATION:
            return f"the draws are {f'{size:.2f} SD' if size else 'far'} too {'low' if gap > 0 else 'high'}"
        return f"the draws are {f'{size:.0%}' if size else 'far'} too {'narrow' if gap > 0 else 'wide'}"

    def outside_state(self) -> bytes:
        """The scripts that a command names, so that a run doesn't resume across an edit."""
        words = shlex.split(self.command) if isinstance(self.command, str) else self.command or ()
        return b"".join(Path(word).read_bytes() for word in words if os.path.isfile(word))  # noqa: PTH113
