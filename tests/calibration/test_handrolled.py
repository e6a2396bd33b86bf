"""The hand-written sampler is calibrated for every family and kind of group term."""

from itertools import product

import numpy as np
import pytest

import trivet

ROWS = 24
FAMILIES = {
    "gaussian": "y ~ x",
    "student": "y ~ x",
    "bernoulli": "flag ~ x",
    "binomial": "count | trials(size) ~ x",
    "poisson": "count ~ x + offset(w)",
    "negbinomial": "count ~ x",
}
TERMS = {
    "none": "",
    "intercept": " + (1 | g)",
    "correlated": " + (1 + x | g)",
    "independent": " + (1 + x || g)",
    "crossed": " + (1 | g) + (1 | h)",
    "nested": " + (1 | g/h)",
}
OTHERS = {
    "known errors": ("y | se(se) ~ x + (1 | g)", {}),
    "learnt scale": ("y ~ x + w", {"b": "normal(0, tau)", "tau": "normal(0, 1)"}),
    "heavy-tailed priors": ("y ~ x + w", {"b": "student_t(3, 0, 1)", "sigma": "cauchy(0, 1)"}),
}
EVERY = [*product(FAMILIES, TERMS), *(("gaussian", name) for name in OTHERS)]
EACH_ONCE = list(
    zip(FAMILIES, ["correlated", "none", "intercept", "independent", "crossed", "nested"], strict=True)
)


def model(family, kind):
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    data = {"y": rng.normal(size=ROWS), "x": rng.normal(0.5, 1, ROWS), "w": rng.normal(0, 0.5, ROWS)}
    data |= {"se": rng.uniform(0.5, 2, ROWS), "flag": rows % 2, "count": rows % 4, "size": 3 + rows % 5}
    data |= {"g": rows // 6, "h": rows % 3}
    formula, special = OTHERS.get(kind) or (FAMILIES[family] + TERMS[kind], {})
    priors = {"b": "normal(0, 0.7)", "Intercept": "normal(0.5, 1)"}
    if " g" in formula:
        priors["sd"] = "normal(0, 0.7)"
    return trivet.Model(formula, data, family=family, priors=priors | special)


def assert_calibrated(family, kind, tests, **options):
    result = trivet.sbc(model(family, kind), engine="handrolled", alpha=0.001 / tests, seed=1, **options)
    assert result.verdict == "agree", str(result)


@pytest.mark.parametrize(("family", "kind"), EACH_ONCE)
def test_each_family_and_term_coarsely(family, kind):
    assert_calibrated(family, kind, len(EACH_ONCE), replications=100, resolution=1, samples=50)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "kind"), EVERY)
def test_every_combination(family, kind):
    assert_calibrated(family, kind, len(EVERY), resolution=0.2, workers=2)
