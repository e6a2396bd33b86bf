import json
from pathlib import Path

import numpy as np
import pytest

import trivet
from trivet import demo
from trivet.errors import InputError
from trivet.harness.baseline_files import BaselineFile
from trivet.harness.engines import Lineup
from trivet.harness.references import Request, build
from trivet.study.gibbs import LOG_WALK, Gibbs, Switches
from trivet.system.seeds import derive
from trivet.targets import FormulaTarget
from trivet.verdict.look import Goal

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
    assert path.stat().st_size < 20_000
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


def stored_names(path):
    return [entry["name"] for entry in json.loads(path.read_text())["models"]]


def test_refreshing_one_model_keeps_the_others_of_either_format(ern, tmp_path):
    path = tmp_path / "baseline.json"
    path.write_bytes(COMMITTED.read_bytes())
    changed = ern[1].with_priors({"sigma": "cauchy(0, 2)"})
    trivet.baseline(changed, path, engines=["exact"], seed=1)
    before, after = (json.loads(file.read_text()) for file in (COMMITTED, path))
    assert (after["format"], stored_names(path)) == (2, ["ern1", "ern2", "ern3"])
    assert after["models"][::2] == before["models"][::2]
    for model in (ern[0], changed):
        trivet.assert_agrees(Gibbs(), model, baseline=path, resolution=0.2, seed=1)


def test_models_without_names_do_not_replace_each_other(tmp_path):
    path = tmp_path / "baseline.json"
    for y in ([1.0, 2, 4, 3, 7], [2.0, 2, 5, 3, 1], [1.0, 2, 4, 3, 7]):
        trivet.baseline(trivet.Model("y ~ 1", {"y": y}), path, engines=["exact"], seed=1)
    assert stored_names(path) == ["model", "model"]


def test_a_file_that_cannot_be_kept_is_not_overwritten(ern, tmp_path):
    (path := tmp_path / "baseline.json").write_text(text := COMMITTED.read_text()[:-200])
    with pytest.raises(InputError, match="valid JSON"):
        trivet.baseline(ern[0], path, engines=["exact"])
    assert path.read_text() == text


def test_a_baseline_holds_the_screen_and_catches_lost_dependence(tmp_path):
    model = trivet.Model("y ~ 1", {"y": [0.3, -1.2, 0.8, 2.1, -0.4, 0.9, 1.4, 0.1, 0.6, -0.7]})
    trivet.baseline(model, path := tmp_path / "baseline.json", engines=["exact"], seed=1)
    target = FormulaTarget(model)
    built = build(
        Request(target, Lineup.of(["exact"], target), Goal()), derive(1, model.fingerprint), lambda text: None
    )
    stored, made = BaselineFile(path).party(target).summary.screen, built.anchor.summary.screen
    assert stored.pairs == pytest.approx(made.pairs, abs=0.00051)

    posterior = trivet.fit(model, "exact", samples=5000, seed=2).posterior
    draws = {"b_Intercept": posterior["b_Intercept"].values, "sigma": posterior["sigma"].values}
    assert trivet.check(model, draws=draws, baseline=path, seed=1).verdict == "agree"
    result = trivet.check(model, draws=draws | {"sigma": draws["sigma"][::-1]}, baseline=path, seed=1)
    assert "curved dependence" in [d.statistic for d in result.models[0].differences if d.significant]
