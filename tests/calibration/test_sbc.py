"""Simulation-based calibration catches faults, spares correct samplers, and counts what fails."""

import json
import shlex
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import signal, stats

import trivet
from tests.calibration import small
from tests.calibration.small import MODEL, sampler
from trivet import demo
from trivet.calibration.assessment import assess
from trivet.calibration.joint import EXTREME
from trivet.calibration.scores import rank_evidence
from trivet.cli import main
from trivet.errors import EngineError, InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
KNOWN_SD = MODEL.with_priors({"sigma": "constant(1)"})


def sbc(function, model=MODEL, **options):
    return trivet.sbc(model, function, **{"samples": 40, "seed": 1} | options)


def exact(shift=0.0, width=1.0):
    return lambda model, n, rng: small.draw_mean(model.y, 1.0, shift + rng.standard_normal(n), width)


def test_a_correct_sampler_agrees_at_the_resolution_asked_for():
    result = sbc(sampler(), resolution=0.25)
    assert (result.verdict, result.failed) == ("agree", 0)
    assert 0.15 < result.resolution <= 0.25
    assert f"{result.resolution:.2g}" in result.sentence


def test_ignoring_the_data_shows_in_the_log_likelihood_alone():
    result = sbc(lambda model, n, rng: {"b_Intercept": rng.normal(size=n), "sigma": rng.gamma(3, 1 / 3, n)})
    assert result.verdict == "disagree"
    assert list(result.findings) == ["log-likelihood"]


def test_a_missing_prior_is_found_though_the_plain_ranks_are_uniform():
    result = sbc(lambda model, n, rng: rng.normal(model.y.mean(), 6**-0.5, n), KNOWN_SD, replications=600)
    assert result.findings["b_Intercept"] == "the draws are pulled too little towards the prior"
    assert "too low" in result.findings["log-prior"]


def test_a_missing_jacobian_is_found_in_sigma():
    result = sbc(small.without_jacobian, replications=1000)
    assert result.verdict == "disagree"
    assert "too low" in result.findings["sigma"]


@pytest.mark.parametrize(("fault", "words"), [("shift", "too high"), ("width", "too wide")])
def test_a_fault_as_large_as_the_stated_resolution_is_caught(fault, words):
    resolution = sbc(exact(), KNOWN_SD, replications=600).resolution
    broken = exact(shift=1.25 * resolution) if fault == "shift" else exact(width=np.exp(1.25 * resolution))
    assert words in sbc(broken, KNOWN_SD, replications=600, seed=2).findings["b_Intercept"]


def test_few_replications_are_inconclusive_and_say_how_many_it_takes():
    result = sbc(exact(), KNOWN_SD, replications=100)
    assert result.verdict == "inconclusive"
    needed = int(result.sentence.rstrip(".").rpartition("--replications ")[2])
    assert 400 < needed < 1500


def test_stuck_chains_and_an_ignored_seed_are_neither_passed_nor_accused():
    stuck = sbc(lambda model, n, rng: np.repeat(exact()(model, 1, rng), n), KNOWN_SD)
    assert (stuck.verdict, stuck.to_dict()["resolution"]) == ("inconclusive", None)
    repeating = sbc(lambda model, n, rng: exact()(model, n, np.random.default_rng(1)), KNOWN_SD)
    assert repeating.verdict == "inconclusive"
    assert "ignores its seed" in repeating.sentence


@pytest.mark.parametrize(("correlation", "decimals"), [(0.97, 9), (-0.9, 9), (0.5, 0)])
def test_autocorrelation_and_ties_raise_no_more_alarms_than_alpha(correlation, decimals):
    rng = np.random.default_rng(5)
    tests, replications = 300, 150
    noise = rng.standard_normal((replications, 2, 20, tests))
    noise[:, :, 1:] *= np.sqrt(1 - correlation**2)
    chains = signal.lfilter([1], [1, -correlation], noise, axis=2).round(decimals)
    truths = rng.standard_normal((replications, tests)).round(decimals)
    gaps = np.array([rank_evidence(*pair, np.zeros(tests)).gaps for pair in zip(truths, chains, strict=True)])
    alarms = sum((assess(gaps[:, [n]], np.ones((1, 2)), 0.05).excess > 1).any() for n in range(tests))
    assert alarms <= stats.binom.ppf(0.999, tests, 0.05)


def test_failures_are_counted_by_reason_and_never_redrawn():
    calls = []

    def fragile(model, samples, rng):
        calls.append(model.y[0])
        if model.y[0] > 2:
            raise np.linalg.LinAlgError("singular")
        return exact()(model, samples, rng) * (np.nan if model.y[0] < -2 else 1)

    result = sbc(fragile, KNOWN_SD, replications=300, resolution=0.9)
    firsts = np.unique(calls)
    assert len(firsts) == result.replications == 300
    counts = {("singular" in reason, "NaN" in reason): count for reason, count in result.failures.items()}
    assert counts == {(True, False): (firsts > 2).sum(), (False, True): (firsts < -2).sum()}
    assert result.verdict == "inconclusive"


def test_data_that_overflow_are_counted_but_not_held_against_the_sampler():
    model = trivet.Model("y ~ 1", {"y": [1, 4, 2]}, family="poisson", priors={"Intercept": "normal(0, 30)"})
    result = sbc(lambda model, n, rng: rng.normal(size=n), model, replications=40, alpha=1e-30)
    assert list(result.failures) == [EXTREME]
    assert "no fault shows" in result.sentence


def test_a_sampler_that_always_fails_or_hangs_ends_the_run():
    with pytest.raises(EngineError, match=r"all failed.*ZeroDivisionError"):
        sbc(lambda *_: 1 / 0)
    with pytest.raises(EngineError, match=r"Replication 1: .* seems to hang"):
        sbc(lambda *_: time.sleep(60), timeout=0.05)


def test_priors_that_depend_on_the_data_are_frozen_and_flat_ones_refused():
    seen = set()

    def spy(model, samples, rng):
        seen.add(str(model.priors["Intercept"]))
        return rng.random((samples, 2))

    by_default = trivet.Model("y ~ 1", {"y": 100 + 10 * MODEL.y})
    sbc(spy, by_default, replications=20)
    assert seen == {str(by_default.priors["Intercept"])}
    with pytest.raises(InputError, match="the prior on b_x is flat, which is improper"):
        trivet.sbc(trivet.Model("y ~ x", {"y": MODEL.y, "x": range(6)}))


def test_a_subset_of_parameters_still_shows_that_the_data_are_ignored():
    result = sbc(lambda model, n, rng: {"b_Intercept": rng.normal(size=n)}, only="b_Intercept")
    assert list(result.findings) == ["log-likelihood"]


class Interruptible:
    """A correct sampler whose count of calls is no part of what identifies a run."""

    calls, stop = 0, None

    def __call__(self, model, samples, rng):
        Interruptible.calls += 1
        if Interruptible.calls == Interruptible.stop:
            raise KeyboardInterrupt
        return exact()(model, samples, rng)

    def __reduce__(self):
        return str, ("Interruptible",)


def test_an_interrupted_run_resumes_across_rounds_and_workers_change_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path))
    whole = sbc(exact(), KNOWN_SD, resolution=0.3, workers=2)
    Interruptible.calls, Interruptible.stop = 0, 2 * 310
    with pytest.raises(KeyboardInterrupt):
        sbc(Interruptible(), KNOWN_SD, resolution=0.3)
    assert "--seed 1" in capsys.readouterr().err
    Interruptible.calls, Interruptible.stop = 0, None
    assert sbc(Interruptible(), KNOWN_SD, resolution=0.3).to_dict() == whole.to_dict()
    assert Interruptible.calls == 2 * (whole.replications - 300)
    assert not list(tmp_path.glob("jobs/*"))


def test_a_command_is_given_each_replication_s_data():
    model, example = demo.models()[0], EXAMPLES / "gibbs.py"
    command = f"{shlex.join([sys.executable, str(example)])} {{seed}} {{samples}} {{out}}"
    with pytest.raises(InputError, match=r"must read them from \{data\}"):
        trivet.sbc(model, command=command)
    as_command = sbc(None, model, command=f"{command} {{data}}", replications=3)
    assert as_command.to_dict() == sbc(f"{example}:sample", model, replications=3).to_dict()


def test_the_command_line_gives_json_plots_and_an_exit_status(tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("y\n" + "\n".join(map(str, MODEL.y)))
    priors = [f"--prior={name}={prior}" for name, prior in small.PRIORS.items()]
    arguments = ["sbc", f"{tmp_path}/rows.csv", "--formula", MODEL.formula, *priors, "--seed", "3"]
    faulty = ["--sampler", f"{small.__file__}:without_jacobian", "--replications", "800", "--samples", "30"]
    assert main([*arguments, *faulty, "--json", "--out", str(tmp_path / "out")]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert printed == json.loads((tmp_path / "out/sbc.json").read_text())
    assert "too low" in printed["quantities"]["sigma"]["finding"]
    assert (tmp_path / "out/sbc.html").read_text().count("ECDF difference") == 4
    assert main([*arguments, "--engine", "exact", "--replications", "5"]) == 3
    assert capsys.readouterr().out.startswith("Inconclusive")
    assert main([*arguments, "--engine", "exact", "--burn", "5"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "replications"), [("stan", 60), ("pymc", 10)])
def test_the_compiled_engines_can_be_calibrated(engine, replications):
    result = trivet.sbc(MODEL, engine=engine, replications=replications, resolution=1, seed=1)
    assert result.verdict != "disagree"
    assert result.failed == 0


@pytest.mark.slow
def test_by_default_a_missing_jacobian_is_caught_in_the_ern_model():
    from trivet.draws import load_function

    correct = load_function(f"{EXAMPLES / 'gibbs.py'}:sample")

    def without_jacobian(model, samples, rng):
        """Leaving it out divides the density by sigma, as rejecting draws in that ratio does."""
        draws = correct(model, samples, rng)
        return draws[rng.random(samples) < draws[:, -1].min() / draws[:, -1]]

    result = trivet.sbc(demo.models()[0], without_jacobian, samples=100, seed=1, workers=2)
    assert "too low" in result.findings["sigma"]
