"""Simulation-based calibration of `handrolled` on each family."""

import pytest

import trivet
from tests.model import zoo
from trivet.model import FAMILIES

# Tight enough that simulated data stay within floating point.
PRIORS = {
    "b": "normal(0, 0.4)",
    "Intercept": "normal(0.5, 0.6)",
    "sigma": "lognormal(-0.3, 0.4)",
    "beta": "lognormal(0, 0.4)",
    "shape": "lognormal(1, 0.4)",
    "phi": "lognormal(2.2, 0.4)",
    **dict.fromkeys(("zi", "hu", "zoi", "coi"), "beta(3, 6)"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_is_calibrated(name):
    family = FAMILIES[name]
    known = {"b", "Intercept", *(one.name for one in family.parameters)}
    priors = {key: prior for key, prior in PRIORS.items() if key in known}
    written = f"{name}(log)" if name == "inverse.gaussian" else name
    model = zoo.build(f"{zoo.response(name)}{' | trials(n)' * family.trials} ~ x", written, priors)
    result = trivet.sbc(
        model, replications=300, resolution=0.5, samples=100, alpha=0.01 / len(FAMILIES), seed=1, workers=1
    )
    assert result.verdict == "agree", str(result)
    assert result.failed <= 3
