"""The assertion for test suites. Importing it loads nothing heavy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trivet.report.result import Result
    from trivet.targets import TargetLike

# 40 tests at this rate raise a false alarm in 0.8 runs in 1,000, which leaves room for "inconclusive".
SUITE_ALPHA = 2e-5


@dataclass
class Suite:
    """What a test runner, such as the pytest plugin, sets for the assertions that it runs."""

    seed: int | None = None
    record: Callable[["Result"], None] | None = None


suite = Suite()


def assert_agrees(
    sampler: Any,
    model: "TargetLike",
    *,
    seed: int | None = None,
    alpha: float = SUITE_ALPHA,
    **options: Any,
) -> "Result":
    """Fail unless `sampler` has the posterior of `model`. An inconclusive check fails too.

    `sampler` is a function `(model, samples, rng)`, or draws in any form that `check` takes.
    The keywords are those of `check`. Without a seed each run is a fresh test, and a failure
    gives the seed that repeats it.
    """
    __tracebackhide__ = True
    from trivet.errors import InputError
    from trivet.harness import check
    from trivet.model import Model
    from trivet.targets.density import Density
    from trivet.targets.program import Program

    if isinstance(sampler, Density | Program | Model):
        raise InputError("The sampler comes first: assert_agrees(sampler, model).")
    party: dict[str, Any] = {"sampler" if callable(sampler) else "draws": sampler}
    result = check(model, seed=suite.seed if seed is None else seed, alpha=alpha, **party, **options)
    if suite.record:
        suite.record(result)
    if result.verdict != "agree":
        under_pytest = (
            f"\nOr run pytest --trivet-seed={result.seed}." if suite.record and seed is None else ""
        )
        raise AssertionError(f"{result}{under_pytest}")
    return result
