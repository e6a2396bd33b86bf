"""`check` with real engines, and with engines that are broken on purpose."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import trivet
from trivet.engine import Run, load
from trivet.errors import EngineError, InputError
from trivet.study.faulty import ERN_DROPPED_SQUARE
from trivet.study.gibbs import HALF_CAUCHY, Gibbs, Switches
from trivet.targets import FormulaTarget


def engine_of(sampler, divergences=0):
    class Engine:
        def __init__(self, model):
            self.model, self.parameters, self.versions = model, model.parameters, {}

        def sample(self, seeds, samples, warmup=None):
            chains = [sampler(self.model, samples, np.random.default_rng(seed)) for seed in seeds]
            return Run(np.array(chains), divergences=divergences)

    return Engine


def engines(*names, **others):
    return {name: load(name) for name in names} | others


UNCORRECTED = Gibbs(Switches(HALF_CAUCHY, no_correction=True))


def figures(result):
    return [{name: party.parameters for name, party in model.engines.items()} for model in result.models]


def test_a_textbook_sampler_without_its_correction_is_the_odd_one_out(ern):
    result = trivet.check(ern[0], engines=engines("pymc", "stan", textbook=engine_of(UNCORRECTED)), seed=1)
    assert (result.verdict, result.suspects) == ("disagree", ["textbook"])
    assert "jacobian" in [cause.id for cause in result.causes]
    assert "sigma" in result.sentence


def test_the_dropped_square_is_caught_and_pointed_to_but_gets_no_cause(ern):
    result = trivet.check(ern[2], engines=["exact"], sampler=ERN_DROPPED_SQUARE, seed=1)
    assert (result.verdict, result.suspects, result.causes) == ("disagree", ["user"], [])
    assert "sigma" in result.models[0].notes[0]


def test_a_different_density_is_told_from_a_broken_sampler(ern):
    def other_prior(model):
        return load("pymc")(model.with_priors({"sigma": "cauchy(0, 2.6)"}))

    result = trivet.check(ern[0], engines=engines("stan", pymc=other_prior), resolution=0.25, seed=1)
    assert (result.verdict, result.suspects) == ("disagree", ["pymc"])
    assert "don't differ by a constant" in result.sentence


def test_a_reference_that_diverges_accuses_nobody(ern):
    struggling = engine_of(Gibbs(report=lambda draws: draws + 0.03), divergences=20)
    assert (
        trivet.check(ern[0], engines=engines("handrolled", nuts=struggling), seed=1).verdict == "inconclusive"
    )
    assert (
        trivet.check(ern[0], engines={"nuts": struggling}, sampler=Gibbs(), seed=1).verdict == "inconclusive"
    )
    gross = engine_of(Gibbs(report=lambda draws: draws + 2), divergences=1)
    assert trivet.check(ern[0], engines=engines("exact", nuts=gross), diagnose=False).verdict == "disagree"
    backed = engines("exact", nuts=struggling)
    assert trivet.check(ern[0], engines=backed, sampler=Gibbs(), seed=1).verdict == "agree"


def test_an_engine_that_cannot_run_is_an_error(ern):
    student = trivet.Model("y ~ 1", {"y": np.arange(9.0)}, family="student")
    with pytest.raises(EngineError, match="exact"):
        trivet.check(student, engines=["handrolled", "exact"])
    with pytest.raises(InputError, match="two parties"):
        trivet.check(ern[0], engines=["handrolled"])


def test_a_spent_budget_is_inconclusive(ern):
    result = trivet.check(ern[0], engines=["textbook", "exact"], budget=20_000, seed=1)
    assert result.verdict == "inconclusive"
    assert result.models[0].engines["textbook"].draws <= 21_000
    assert "--budget" in result.sentence


def test_a_sampler_that_ignores_its_seed_agrees_and_is_told(ern):
    result = trivet.check(ern[0], engines=["exact"], sampler=Gibbs(own_seed=1), seed=1)
    assert result.verdict == "agree"
    assert result.models[0].engines["user"].chains == 1
    assert any("seed" in note for note in result.models[0].notes)


def test_a_sampler_that_ignores_the_number_of_draws_gets_more_chains(ern):
    result = trivet.check(ern[0], engines=["exact"], sampler=lambda m, _, rng: Gibbs()(m, 1000, rng), seed=1)
    assert result.verdict == "agree"
    assert result.resolution <= 0.05


def test_the_cache_changes_no_figure_and_a_damaged_one_is_rebuilt(ern, tmp_path, monkeypatch):
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path))

    def check():
        return trivet.check(ern[1], engines=["handrolled", "exact"], sampler=Gibbs(), seed=3)

    first, second = check(), check()
    (stored,) = (tmp_path / "references").glob("*.npz")
    stored.write_bytes(stored.read_bytes()[:-500])
    third = check()
    assert [result.models[0].engines["exact"].stored for result in (first, second, third)] == [
        False,
        True,
        False,
    ]
    assert figures(first) == figures(second) == figures(third)


def test_a_changed_prior_is_not_served_from_the_cache(ern):
    tight = ern[0].with_priors({"b": "normal(0, 0.2)"})
    assert trivet.check(ern[0], engines=["exact"], sampler=Gibbs(), seed=1).verdict == "agree"
    old = replace(Gibbs(), misread=lambda _: ern[0])
    assert trivet.check(tight, engines=["exact"], sampler=old, diagnose=False, seed=1).verdict == "disagree"


def test_a_suite_gives_the_same_figures_on_any_number_of_workers(ern):
    one, two = (trivet.check(ern, engines=["handrolled", "exact"], seed=5, workers=n) for n in (1, 2))
    assert one.verdict == "agree"
    assert figures(one) == figures(two)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs a way to take cores away")
def test_one_seed_gives_the_same_figures_on_one_core(ern):
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import trivet.demo;"
        "result = trivet.check(trivet.demo.models()[2], resolution=0.2, seed=7);"
        "print([{name: party.parameters for name, party in result.models[0].engines.items()}])"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == str(figures(trivet.check(ern[2], resolution=0.2, seed=7)))


def test_rounding_far_from_zero_is_no_different_model():
    rng = np.random.default_rng(1)
    model = trivet.Model("y ~ x", {"y": 1e9 + rng.normal(size=50), "x": rng.normal(size=50)})

    class Plain(load("exact")):
        def log_density(self, points):
            return FormulaTarget(model).log_density(points)

    result = trivet.check(model, engines=engines("handrolled", plain=Plain), resolution=0.3, seed=1)
    assert result.verdict == "agree", result.sentence
