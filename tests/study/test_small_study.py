"""A small version of `trivet calibrate`. A calibrated harness seldom breaks these bounds by chance."""

import pytest

from trivet.study import tables
from trivet.study.correct import KINDS
from trivet.study.faulty import FAULTS
from trivet.study.trials import TESTED_SIZE, Batch, effect, perform

SEED = 11
SMALL = [name for name in KINDS if "parameters" not in name]
SINGLE_LEVEL = [name for name in FAULTS if "group" not in name]


def runs_of(batches):
    return [(batch, run) for batch in batches for run in perform((batch, SEED))]


@pytest.fixture(scope="module")
def correct():
    return runs_of(Batch("correct", name, 4) for name in SMALL)


@pytest.fixture(scope="module")
def faulty():
    batches = []
    for name in SINGLE_LEVEL:
        fault = FAULTS[name]
        knob = TESTED_SIZE**2 / effect(fault, TESTED_SIZE, SEED, 100_000) if fault.scaled else None
        batches += [Batch("power", name, 3, knob=knob, size=TESTED_SIZE), Batch("cause", name, 1, knob=knob)]
    return runs_of(batches)


def test_correct_samplers_are_not_accused_though_the_usual_rule_accuses_them(correct):
    assert sum(run.verdict == "disagree" for _, run in correct) <= 1
    assert sum(run.alarms[0] for _, run in correct) > len(correct) / 5


def test_samplers_that_can_draw_more_end_in_agreement(correct):
    assert not [
        batch.name for batch, run in correct if KINDS[batch.name].can_draw and run.verdict == "inconclusive"
    ]


def test_faults_just_above_the_resolution_are_caught(faulty):
    assert sum(run.verdict != "disagree" for _, run in faulty) <= 2


def test_causes_are_named_and_not_invented(faulty):
    found = [(FAULTS[batch.name].cause, run.causes) for batch, run in faulty if batch.part == "cause"]
    assert sum(cause not in listed for cause, listed in found if cause) <= 1
    assert sum(listed[:1] != (cause,) for cause, listed in found if cause) <= 3
    assert sum(bool(listed) for cause, listed in found if not cause) <= 1


def test_the_plot_and_the_intervals(faulty):
    assert "<svg" in tables.detection_page(faulty)
    assert tables.interval(0, 10_000) == pytest.approx((0, 0.000369), abs=1e-6)
    assert tables.interval(5, 10) == pytest.approx((0.187, 0.813), abs=1e-3)


def test_a_fault_of_shape_is_tabulated_even_if_it_leaves_a_constant():
    runs = runs_of([Batch("shape", "stuck far from zero", 1)])
    assert tables.power(runs, "shape").rows[0][2].startswith("1 of 1")
