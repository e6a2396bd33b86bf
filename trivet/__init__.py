"""Is this posterior right?

The public names load on first use, so that the command line and the pytest plugin start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trivet.calibration.geweke import geweke as geweke
    from trivet.calibration.sbc import sbc as sbc
    from trivet.calibration.simulator import Simulator as Simulator
    from trivet.empirical_bayes.climb import ladder as ladder
    from trivet.errors import TrivetError as TrivetError
    from trivet.harness import check as check
    from trivet.harness import compare as compare
    from trivet.harness import fit as fit
    from trivet.harness.baselines import baseline as baseline
    from trivet.model import Model as Model
    from trivet.report.result import Result as Result
    from trivet.targets.density import Density as Density
    from trivet.targets.program import Program as Program
    from trivet.testing import assert_agrees as assert_agrees

_HOMES = {
    "Density": "trivet.targets.density",
    "Model": "trivet.model",
    "Program": "trivet.targets.program",
    "Result": "trivet.report.result",
    "Simulator": "trivet.calibration.simulator",
    "TrivetError": "trivet.errors",
    "assert_agrees": "trivet.testing",
    "baseline": "trivet.harness.baselines",
    "check": "trivet.harness",
    "compare": "trivet.harness",
    "fit": "trivet.harness",
    "geweke": "trivet.calibration.geweke",
    "ladder": "trivet.empirical_bayes.climb",
    "sbc": "trivet.calibration.sbc",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trivet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
