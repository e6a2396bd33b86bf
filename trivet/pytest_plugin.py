"""pytest support: a seed option, each verdict in JUnit XML, and a Markdown job summary."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from trivet.testing import suite

if TYPE_CHECKING:
    from trivet.result import Result

_SECTION = "trivet"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trivet")
    group.addoption(
        "--trivet-seed", type=int, help="The seed of every assert_agrees that has none of its own."
    )
    group.addoption(
        "--trivet-summary",
        metavar="FILE",
        default=os.environ.get("GITHUB_STEP_SUMMARY"),
        help="Append a Markdown summary of the checks to FILE. Default: GitHub's job summary, if any.",
    )


_summaries = pytest.StashKey[list[str]]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    summaries = item.stash.setdefault(_summaries, [])

    def record(result: "Result") -> None:
        item.user_properties += [
            ("trivet.verdict", result.verdict),
            ("trivet.resolution", result.resolution),
            ("trivet.seed", result.seed),
        ]
        if item.config.getoption("trivet_summary"):
            from trivet.report.markdown import to_markdown

            summaries.append(to_markdown(result))

    outer = suite.seed, suite.record
    suite.seed, suite.record = item.config.getoption("trivet_seed"), record
    try:
        return (yield)
    finally:
        suite.seed, suite.record = outer


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call":  # a report's attributes reach the controller from pytest-xdist's workers
        vars(report)[_SECTION] = item.stash.get(_summaries, [])
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    reports = [
        report for outcome in ("failed", "passed") for report in terminalreporter.stats.get(outcome, [])
    ]
    summaries = [summary for report in reports for summary in getattr(report, _SECTION, [])]
    if summaries:
        with Path(config.getoption("trivet_summary")).open("a", encoding="utf-8") as file:
            file.write("\n".join(summaries))
