"""The terminal, Markdown, JUnit and JSON reports, and writing them."""

import json
import math
import re
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from tests.report import made_up
from trivet.errors import InputError
from trivet.report import FILES, summaries, write_reports
from trivet.report.junit import to_junit
from trivet.report.markdown import to_markdown
from trivet.report.selection import family_of
from trivet.report.terminal import plain, show, table_lines, to_text
from trivet.report.text import estimate, rounded
from trivet.system.progress import progress


def test_a_failure_leads_with_the_answer_and_ends_with_the_seed():
    lines = to_text(made_up.result(made_up.model("disagree"))).splitlines()
    assert lines[0] == "Disagree: the sentence about user."
    assert lines[1] == "Likely cause (jacobian): Add the Jacobian of sigma."
    assert [line.split() for line in lines if "+0.30 SD" in line] == [
        ["user", "handrolled", "sigma", "mean", "+0.30", "SD", "7.5"]
    ]
    assert "--seed 20270102" in lines[-1]
    assert len(lines) < 30


def test_only_the_suspects_estimate_is_marked():
    text = to_text(made_up.result(made_up.model("disagree")))
    [marked] = [line for line in text.splitlines() if line.startswith("  ") and "*" in line]
    assert re.fullmatch(r"  sigma( +[\d.-]+ \[[^\]]+\]){2} +\* [\d.-]+ \[[^\]]+\]", marked)


def test_dropped_rows_and_baselines_are_said_aloud():
    result = made_up.result(made_up.model())
    for report in to_text(result), to_markdown(result):
        assert "81 rows, 2 dropped" in report
        assert "arm = ern1" in report


def test_hundreds_of_effects_are_summarised_but_the_one_that_is_off_is_named():
    text = to_text(made_up.result(made_up.model("disagree", made_up.multilevel(300))))
    assert set(re.findall(r"r_Subject\[.*?\]", text)) == {
        "r_Subject[146,Days]",
        "r_Subject[*,Days]",
        "r_Subject[*,Intercept]",
    }
    assert re.search(r"r_Subject\[\*,Days\] +147 .* 0\.3 SD +\* 1", text)
    assert len(text.splitlines()) < 45


def test_a_wide_regression_keeps_its_scale_and_counts_the_rest():
    text = to_text(made_up.result(made_up.model(names=[*(f"b_x{n}" for n in range(200)), "sigma"])))
    assert "\n  sigma " in text
    assert "189 more parameters" in text


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("r_site[Lund, Sweden,dose]", "r_site[*,dose]"),
        ("r_a:b[1_2,Intercept]", "r_a:b[*,Intercept]"),
        ("L[1,2]", "L[*]"),
        ("b_x", "b_x"),
    ],
)
def test_family_of(name, family):
    assert family_of(name) == family


def test_wide_letters_keep_the_columns_aligned():
    text = to_text(made_up.result(made_up.model(names=("b_Intercept", "b_불안", "sigma"))))
    assert len({cell_len(line) for line in text.splitlines() if line.startswith(("  b_", "  sigma"))}) == 1


@pytest.mark.parametrize("width", [60, 80, 110])
def test_six_parties_fit_the_width_and_lose_no_figure(width):
    engines = {f"engine number {n}": made_up.party(made_up.THREE) for n in range(6)}
    [table, _] = summaries.tables(replace(made_up.model(), engines=engines), 12)
    text = plain(table_lines(table, width))
    assert max(map(len, text.splitlines())) <= width
    assert len(re.findall(r"\d\.\d{3}", text)) == 6 * 3 * 3


def test_a_long_suite_tabulates_only_what_does_not_agree():
    models = [made_up.model("agree" if n else "disagree", name=f"m{n}") for n in range(10)]
    for report in to_text(made_up.result(*models)), to_markdown(made_up.result(*models)):
        assert report.count("Posterior means") == 1
        assert report.count("2 dropped") == 10


def test_a_fit_has_the_full_summary_and_no_verdict():
    fit = made_up.model()
    fit = replace(
        fit, verdict=None, sentence="Fitted.", differences=(), engines={"stan": fit.engines["stan"]}
    )
    assert re.search(r"parameter +mean +SD +2.5% +97.5% +MCSE", to_text(made_up.result(fit)))
    assert "agree" not in to_markdown(made_up.result(fit))


def test_a_terminal_gets_colour_and_the_same_words(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in {"TERM": "xterm", "COLUMNS": "100", "LINES": "90"}.items():
        monkeypatch.setenv(name, value)
    result = made_up.result(made_up.model("disagree", ("b_[bold]x[/bold]", "b_:smile:", "b_[/nothing]")))
    show(result)
    printed = capsys.readouterr().out
    assert printed.startswith("\x1b[1;31mDisagree")
    assert re.sub(r"\x1b\[[\d;]*m", "", printed).split() == to_text(result).split()


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress() as update:
        update("sampling [/x]")
    printed = capsys.readouterr()
    assert (printed.out, "sampling [/x]" in printed.err) == ("", terminal)


def test_junit_fails_whatever_does_not_agree():
    verdicts = ("agree", "disagree", "inconclusive")
    suite = ElementTree.fromstring(to_junit(made_up.result(*(made_up.model(v, name=v) for v in verdicts))))[0]
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    failures = {case.get("name"): case.find("failure") for case in suite.iter("testcase")}
    assert failures["agree"] is None
    assert failures["inconclusive"].get("type") == "inconclusive"
    assert "jacobian" in failures["disagree"].text
    assert "20270102" in failures["disagree"].text


def test_reports_replace_their_own_files(tmp_path):
    write_reports(made_up.result(made_up.model("agree")), tmp_path)
    paths = write_reports(made_up.result(made_up.model("disagree")), tmp_path)
    assert sorted(tmp_path.iterdir()) == sorted(paths)
    assert json.loads((tmp_path / "result.json").read_bytes())["models"][0]["suspects"] == ["user"]


@pytest.mark.parametrize("name", FILES)
def test_a_foreign_file_stops_all_four(tmp_path, name):
    (tmp_path / name).write_text("my thesis")
    with pytest.raises(InputError, match="trivet didn't write it"):
        write_reports(made_up.result(made_up.model()), tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "my thesis"}


@pytest.mark.parametrize("value", [math.nan, math.inf, 0.0, 1e-300, 1e300])
def test_degenerate_summaries_still_get_their_reports(tmp_path, value):
    model = made_up.model("disagree", made_up.multilevel(30))
    engines = {
        name: replace(
            party,
            parameters={key: dict.fromkeys(summary, value) for key, summary in party.parameters.items()},
            quantiles=party.quantiles * 0 + value,
            traces=replace(party.traces, values=party.traces.values * 0 + value),
            seconds=0.0,
        )
        for name, party in model.engines.items()
    }
    differences = tuple(replace(found, band=0.0) for found in model.differences)
    write_reports(made_up.result(replace(model, engines=engines, differences=differences)), tmp_path)
    drawn = re.findall(r' d="([^"]*)"', (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert drawn
    assert all(re.fullmatch(r"(M?-?\d{1,4}[ h]?)*", path) for path in drawn)


@pytest.mark.parametrize(
    ("value", "sd", "text"),
    [
        (1.23456, 0.2, "1.235"),
        (-0.00001, 0.2, "0.000"),
        (251.405, 7.0, "251.41"),
        (-61234.5, 9000.0, "-61234"),
        (7.32059e-7, 1.6e-10, "7.32059e-07"),
        (-8.1e99, 0.2, "-8.10e+99"),
        (1.0, 0.0, "1"),
        (math.nan, 1.0, "n/a"),
    ],
)
def test_estimates_are_as_precise_as_their_sd_warrants(value, sd, text):
    assert estimate(value, sd) == text


def test_amounts_are_rounded():
    assert [rounded(value) for value in (0.012345, 45.67, 7894321)] == ["0.0123", "45.7", "7,890,000"]
