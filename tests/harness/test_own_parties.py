"""Several parties of one's own, a baseline from draws, and the record of a run."""

import hashlib
import json
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy import stats

import trivet
from trivet.draws import load_draws
from trivet.errors import InputError
from trivet.study.gibbs import Gibbs


@pytest.fixture
def saved(ern, model_file, monkeypatch):
    """Write right draws of the model beside it, with sigma under another name or moved."""
    monkeypatch.chdir(model_file.parent)

    def save(name, seed, shift=0.0, sigma="sigma", count=16_000, digits=8):
        draws = Gibbs()(ern[2], count, np.random.default_rng(seed))
        draws[:, -1] += shift * draws[:, -1].std()
        header = ",".join([*ern[2].parameters[:-1], sigma])
        np.savetxt(name, draws, f"%.{digits}g", ",", header=header, comments="")
        return name

    return save


CHECK = ("check", "ern3.toml", "--engines", "exact", "--seed", 1)


def test_each_party_is_judged_under_its_name(run, saved):
    parties = ["--party", f"brms={saved('a.csv', 1)}", "--party", f"port={saved('b.csv', 2, sigma='s')}"]
    status, document, _ = run(*CHECK, *parties, "--map", "s=sigma")
    assert (status, list(document["models"][0]["engines"])) == (0, ["brms", "port", "exact"])
    assert "port: The draws have no column for sigma" in run(*CHECK, *parties)[2]

    saved("b.csv", 2, shift=0.15)
    status, document, _ = run(*CHECK, *parties, "--no-diagnose")
    assert (status, document["models"][0]["suspects"]) == (1, ["port"])
    assert document["models"][0]["notes"][0].startswith("brms: Agree")
    assert "within the margin of 0.3" in run(*CHECK, *parties, "--margin", 0.3)[1]["sentence"]

    status, document, _ = run("compare", "a.csv", "--party", "port=b.csv", "--seed", 1)
    assert (status, list(document["models"][0]["engines"])) == (1, ["a", "port"])


def test_a_margin_that_saved_draws_cannot_reach_costs_no_larger_a_reference(ern, saved):
    options = {"draws": saved("a.csv", 1), "engines": "handrolled", "seed": 1}
    plain, narrow = (trivet.check(ern[2], margin=margin, **options) for margin in (None, 0.02))
    assert (plain.verdict, narrow.verdict) == ("agree", "inconclusive")
    assert narrow.models[0].engines["handrolled"].draws == plain.models[0].engines["handrolled"].draws


def test_a_party_may_have_an_engines_name(run, saved):
    _, document, _ = run(*CHECK, "--party", f"exact={saved('a.csv', 1)}")
    assert list(document["models"][0]["engines"]) == ["exact (yours)", "exact"]
    assert "NAME=SOURCE" in run(*CHECK, "--party", "a.csv")[2]


def test_a_model_as_a_party_meets_the_targets_density():
    parties = {"right": stats.norm(0, 2), "slip": stats.norm(0, 2.001)}
    result = trivet.check(stats.norm(0, 2), parties=parties, resolution=0.25, seed=1)
    assert (result.verdict, result.suspects, result.culprits) == ("disagree", ["slip"], ["x"])
    assert trivet.check(stats.norm(0, 2), parties=parties, margin=0.2, seed=1).verdict == "agree"


def test_assert_agrees_takes_a_margin(ern):
    wide = Gibbs(report=lambda draws: draws + 0.1 * draws.std(axis=0) * [0, 0, 0, 0, 1])
    trivet.assert_agrees(wide, ern[2], engines="exact", margin=0.25, seed=1)
    with pytest.raises(AssertionError, match=r"Disagree.*margin of 0\.04"):
        trivet.assert_agrees(wide, ern[2], engines="exact", margin=0.04, diagnose=False, seed=1)


def test_a_fit_from_before_an_upgrade_is_a_baseline(run, saved):
    assert run("baseline", "ern3.toml", "--draws", saved("old.csv", 1, digits=3), "--out", "old.json")[0] == 0
    check = ("check", "ern3.toml", "--baseline", "old.json", "--seed", 1, "--no-diagnose", "--draws")
    status, document, _ = run(*check, saved("new.csv", 2))
    assert (status, list(document["models"][0]["engines"])) == (0, ["user", "baseline"])
    status, document, _ = run(*check, saved("new.csv", 2, shift=0.35))
    assert (status, document["models"][0]["suspects"]) == (1, ["user"])


def test_unhealthy_draws_are_not_stored(run, saved, ern, tmp_path):
    status, _, message = run(
        "baseline", "ern3.toml", "--draws", saved("old.csv", 1, count=40), "--out", "old.json"
    )
    assert (status, (tmp_path / "old.json").exists()) == (3, False)
    assert "can't be relied on" in message
    with pytest.raises(InputError, match="leave out --engines"):
        trivet.baseline(ern[2], "old.json", draws="old.csv", engines="exact")


def test_the_reports_say_what_was_run_on_what(run, saved, tmp_path):
    run(*CHECK, "--draws", saved("mine.csv", 1), "--only", "b_*", "--out", "filed")
    document = json.loads((tmp_path / "filed/result.json").read_text())
    digests = {
        name: hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
        for name in ("ern3.toml", "ern.csv", "mine.csv")
    }
    assert {one["name"]: one["sha256"] for one in document["inputs"]} == digests
    assert document["command"].startswith("trivet check ern3.toml --engines exact --seed 1 --draws mine.csv")
    assert abs(datetime.now(UTC) - datetime.fromisoformat(document["date"] + "T12:00Z")).days <= 1
    for path in (tmp_path / "filed").iterdir():
        text = path.read_text()
        assert str(tmp_path) not in text
        if path.stem == "report":
            assert all(part in text for part in (*digests.values(), document["date"], "Criterion"))
            assert "Not compared: sigma" in text or "Not compared</dt><dd>sigma" in text


def test_files_of_draws_give_their_software(shared):
    assert {"bambi", "pymc"} <= set(load_draws(shared / "ports/bambi_cbpp.nc").versions)
    chain = next(
        path for path in sorted((shared / "draws").rglob("*.csv")) if "stan_version" in path.read_text()
    )
    assert load_draws(chain).versions["stan"].startswith("2.")


def test_a_programs_files_take_in_what_it_includes(tmp_path):
    for name, text in {"a.stan": "#include b.stan", "b.stan": ' #include "c.stan"', "c.stan": ""}.items():
        (tmp_path / name).write_text(text)
    files = trivet.Program(tmp_path / "a.stan", tmp_path / "data.json").files
    assert [path.name for path in files] == ["a.stan", "b.stan", "c.stan", "data.json"]
