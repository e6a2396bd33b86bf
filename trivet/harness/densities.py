"""Are the engines' densities one model? That tells a different model from a broken sampler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trivet.engine import Array, HasDensity
from trivet.result import Cause, ModelResult
from trivet.seeds import derive
from trivet.targets import Target
from trivet.verdict.parties import Sampler
from trivet.verdict.wording import joined

POINTS = 16


@dataclass(frozen=True)
class DensityCheck:
    engines: list[str]
    gap: float  # the range of their difference over the points, or 0 if it is within rounding
    suspects: list[str]

    def applied(self, result: ModelResult) -> ModelResult:
        """`result` with this finding. Engines with different densities never agree."""
        if len(self.engines) < 2:
            return result
        subject = f"The log densities of {joined(self.engines)}"
        if not self.gap:
            return replace(
                result, notes=(*result.notes, f"{subject} match, up to a constant, at {POINTS} points.")
            )
        text = f"{subject} don't differ by a constant (off by up to {self.gap:.3g}), so the model differs."
        return replace(
            result,
            verdict="disagree",
            sentence=f"{result.sentence} {text}" if result.verdict == "disagree" else f"Disagree: {text}",
            suspects=tuple(dict.fromkeys([*result.suspects, *self.suspects])),
            causes=(*result.causes, Cause("different-model", "Mend the engine's density, not its sampler.")),
        )


def check_densities(target: Target, samplers: Sequence[Sampler], seed: int) -> DensityCheck:
    engines = {s.name: s.engine for s in samplers if isinstance(s.engine, HasDensity)}
    if len(engines) < 2:
        return DensityCheck([], 0, [])
    points = target.probes(np.random.default_rng(derive(seed, "densities")), POINTS)
    values = {name: engine.log_density(points) for name, engine in engines.items()}
    first, *others = values.values()
    gap = max(_gap(first, other) for other in others)
    if not gap:
        return DensityCheck(list(engines), 0, [])
    umpire = target.log_density(points)
    return DensityCheck(list(engines), gap, [name for name, own in values.items() if _gap(own, umpire)])


def _gap(first: Array, second: Array) -> float:
    finite = np.isfinite(first)
    if not np.array_equal(finite, np.isfinite(second)):
        return np.inf
    difference, size = first[finite] - second[finite], abs(first[finite])
    nearest = size.argmin()
    gaps = abs(difference - difference[nearest])
    return float(gaps[gaps > 1e-5 + 1e-8 * size].max(initial=0))
