"""What the web page holds, and that its plots are drawn to scale."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from tests.report import made_up
from trivet.report import figures
from trivet.report.plots import Axis, Plot
from trivet.report.selection import Selection
from trivet.report.webpage import to_html


def test_the_verdict_comes_first_and_the_evidence_follows():
    page = to_html(made_up.result(made_up.model("disagree")))
    headings = re.findall(r"<h[13]>(.*?)</h", page)
    assert headings == [
        "Disagree: the sentence about user.",
        "Estimates",
        "Differences",
        "Densities",
        "Sampling",
        "Traces",
    ]
    for fact in (
        "jacobian",
        "normal(0, 3)",
        "2 dropped",
        "0.079",
        "0.23 to 0.44",
        "2,800,000",
        "2.37.0",
        "20270102",
    ):
        assert fact in page


def test_the_page_fetches_and_runs_nothing():
    page = to_html(made_up.result(made_up.model(), made_up.model("inconclusive")))
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import", page)


def test_the_page_stays_small_with_ten_thousand_effects():
    page = to_html(made_up.result(made_up.model("disagree", made_up.multilevel(10_000))))
    assert len(page) < 300_000
    assert "r_Subject[4996,Days]" in page


def test_a_density_has_the_margins_shape():
    model = made_up.model("disagree")
    curves = figures.density(Selection(model), "sigma").marks
    for party, curve in zip(model.engines.values(), curves, strict=True):
        expected = norm.pdf(curve.x, party.parameters["sigma"]["mean"], 0.5)
        np.testing.assert_allclose(curve.y / curve.y.max(), expected / expected.max(), atol=0.02)


def test_only_a_real_difference_is_drawn_outside_its_band():
    table = figures.differences(Selection(made_up.model("disagree")), 10)[0]
    outside = [
        (row[0].text, statistic)
        for row in table.rows
        for statistic, strip in zip(table.header[1:], row[1:], strict=True)
        if any(abs(mark.x).max() > 1 for mark in strip.marks if mark.kind == "points")
    ]
    assert outside == [("sigma", "mean")]


def test_traces_shade_the_burn_in():
    shade = figures.traces(Selection(made_up.model()), 1)[0].marks[0]
    assert (shade.kind, shade.x.min(), shade.x.max()) == ("area", 0, 1000)


def test_marks_land_where_the_axes_say():
    plot = Plot(x_range=(1, 100), y_range=(0, 4), log_x=True).line([1, 10, 20, 100], [0, 1, np.nan, 4])
    assert plot.paths(*plot.axes()) == [("line", 0, "M0 1000 500 750M1000 0")]
    assert plot.axes()[0].ticks() == [(0, "1"), (50, "10"), (100, "100")]


@given(st.floats(-1e12, 1e12), st.floats(1e-9, 1e12))
def test_ticks_are_distinct_and_true(low, width):
    axis = Axis.covering([low, low + max(width, 1e-8 * abs(low))])
    ticks = axis.ticks()
    assert 2 <= len({label for _, label in ticks}) == len(ticks) <= 6
    for at, label in ticks:
        assert 100 * axis.place(float(label.replace(",", ""))) == pytest.approx(at, abs=0.1)
