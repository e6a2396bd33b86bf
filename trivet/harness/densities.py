"""Are the engines' densities one model? That tells a different model from a broken sampler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trivet.distributions import spread_of_points
from trivet.engine import Array, HasDensity
from trivet.system.seeds import derive
from trivet.targets import Target
from trivet.verdict.findings import Cause, ModelResult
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
    if len(engines) < 2 or not (target.model and target.log_density):
        return DensityCheck([], 0, [])
    rng = np.random.default_rng(derive(seed, "densities"))
    points = spread_of_points(target.model, rng, POINTS)
    values = {name: engine.log_density(points) for name, engine in engines.items()}
    umpire = target.log_density(points)
    # Far from zero, the last bit of a parameter moves the density by more than a fixed allowance would.
    nudged = target.log_density(points * (1 + 1e-15 * rng.choice([-1, 1], points.shape)))
    with np.errstate(invalid="ignore"):
        moved = np.nan_to_num(abs(nudged - umpire) / np.maximum(abs(umpire), 1), posinf=0)
    allowed = 1e-5 + (1e-8 + 10 * np.median(moved)) * abs(umpire)
    first, *others = values.values()
    gap = max(_gap(first, other, allowed) for other in others)
    suspects = [name for name, own in values.items() if gap and _gap(own, umpire, allowed)]
    return DensityCheck(list(engines), gap, suspects)


def _gap(first: Array, second: Array, allowed: Array) -> float:
    """How far they are from differing by a constant. Where a density is all but zero, it may underflow."""
    first, second = (np.where(values < -1e20, -np.inf, values) for values in (first, second))
    finite = np.isfinite(first)
    if not np.array_equal(finite, np.isfinite(second)):
        return np.inf
    if not finite.any():
        return 0.0
    difference, allowed = first[finite] - second[finite], allowed[finite]
    nearest = allowed.argmin()
    gaps = abs(difference - difference[nearest])
    return float(gaps[gaps > allowed + allowed[nearest]].max(initial=0))
