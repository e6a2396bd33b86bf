"""Every real case: the default engines agree, and match a posterior from outside (brms, or posteriordb)."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import trivet

STATISTICS = ["mean", "sd", "q2.5", "q97.5"]


def cases():
    for path in sorted((Path(__file__).parents[3] / "shared" / "cases").glob("*.toml")):
        model = tomllib.loads(path.read_text())
        quick = model.get("family", "gaussian") == "gaussian" and "|" not in model["formula"]
        quick &= path.stem not in ("ern3_ridge", "anorexia")  # whose priors need programs of their own
        yield pytest.param(path.stem, marks=[] if quick else [pytest.mark.slow])


@pytest.mark.parametrize("case", list(cases()) or ["none"])
def test_the_engines_agree_and_match_the_outside_reference(shared, case):
    result = trivet.check(shared / "cases" / f"{case}.toml", seed=2).models[0]
    assert result.verdict == "agree", result.sentence
    assert {"handrolled", "pymc", "stan"} <= set(result.engines)

    outside = pd.read_csv(shared / "cases" / f"{case}.ref.csv", index_col=0)
    heavy = " ".join(note for note in result.notes if note.startswith("Heavy tails"))
    for engine, party in result.engines.items():
        ours = pd.DataFrame(party.parameters).T.loc[outside.index]
        errors = [f"mcse_{statistic}" for statistic in STATISTICS]
        z = abs(ours[STATISTICS] - outside[STATISTICS]) / np.hypot(ours[errors], outside[errors]).to_numpy()
        z.loc[[name for name in z.index if f" {name}" in heavy], ["mean", "sd"]] = 0  # they may not exist
        allowed = -ndtri(0.001 / (2 * z.size * len(result.engines)))  # 1 false alarm in 1,000 a case
        assert z.max(axis=None) < allowed, f"{engine}\n{z.max(axis=1).nlargest(3)}"
