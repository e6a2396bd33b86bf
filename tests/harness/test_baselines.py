import json
from pathlib import Path

import numpy as np
import pytest

import trivet
from trivet import demo
from trivet.errors import InputError
from trivet.study.gibbs import LOG_WALK, Gibbs, Switches

# Format 1, from `trivet baseline`. It stays as it is: every release must still read it.
COMMITTED = Path(__file__).parent / "ern.baseline.json"


def test_all_three_engines_match_the_committed_baseline(ern):
    result = trivet.check(ern, baseline=COMMITTED, seed=1, workers=1)
    assert result.verdict == "agree", str(result)
    assert all(list(model.engines) == ["handrolled", "pymc", "stan", "baseline"] for model in result.models)


@pytest.mark.parametrize("engine", ["exact", "handrolled"])
def test_a_baseline_passes_a_right_sampler_and_catches_a_slight_fault(ern, tmp_path, engine):
    path = tmp_path / "baseline.json"
    trivet.baseline(ern[2], path, engines=[engine], seed=1)
    assert path.stat().st_size < 8000
    result = trivet.assert_agrees(Gibbs(), ern[2], baseline=path, seed=1)
    assert list(result.models[0].engines) == ["user", "baseline"]
    with pytest.raises(AssertionError, match="user is off"):
        trivet.assert_agrees(Gibbs(Switches(LOG_WALK, no_correction=True)), ern[2], baseline=path, seed=1)


def test_a_changed_model_or_changed_data_is_refused(ern):
    rows = demo.rows()
    rows["anxiety"][40] += 1e-6
    changed = {
        "prior on sigma": ern[2].with_priors({"sigma": "cauchy(0, 2)"}),
        "the data": trivet.Model(ern[2].formula, rows, priors=demo.PRIORS, name="ern3"),
        "list of parameters": trivet.Model("ern_mean ~ sex", rows, name="ern3"),
    }
    for what, model in changed.items():
        with pytest.raises(InputError, match=what):
            trivet.check(model, sampler=Gibbs(), baseline=COMMITTED)


def test_rounding_in_the_last_bit_is_no_change(ern):
    model = ern[0].replace(y=np.nextafter(ern[0].y, np.inf))
    assert trivet.check(model, sampler=Gibbs(), baseline=COMMITTED, seed=1).verdict == "agree"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_again_on_windows_opens(ern, tmp_path, encoding):
    path = tmp_path / "baseline.json"
    path.write_text(COMMITTED.read_text(), encoding=encoding, newline="\r\n")
    assert trivet.check(ern[0], sampler=Gibbs(), baseline=path, seed=1).verdict == "agree"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda stored: stored.update(format=99), "newer trivet"),
        (lambda stored: stored.pop("kind"), "isn't a baseline"),
        (lambda stored: stored["models"][0].pop("pairs"), "damaged"),
        (lambda stored: stored["models"][0]["parameters"][0].update(ess=[None] * 7), "damaged"),
        (lambda stored: stored["models"][0]["parameters"][0].update(quantiles=[1]), "damaged"),
    ],
)
def test_a_damaged_baseline_is_refused(ern, tmp_path, damage, message):
    stored = json.loads(COMMITTED.read_text())
    damage(stored)
    (path := tmp_path / "baseline.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=message):
        trivet.check(ern[0], sampler=Gibbs(), baseline=path)


def test_nothing_is_stored_when_the_engines_disagree(ern, tmp_path):
    handrolled = trivet.engine.load("handrolled")
    engines = {"right": handrolled, "wrong": lambda model: handrolled(model.replace(y=model.y + 1))}
    assert trivet.baseline(ern[0], tmp_path / "b.json", engines=engines, seed=1).verdict == "disagree"
    assert not (tmp_path / "b.json").exists()
