"""pytest support: a seed option, each verdict in JUnit XML, and a Markdown job summary.

pytest loads this into every suite, whether or not it uses trivet. So it imports nothing heavy, and keeps to
what old and new versions of pytest have in common: no annotation is evaluated, and no hook is a wrapper.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from trivet.errors import notify
from trivet.testing import suite

if TYPE_CHECKING:
    from trivet.report.result import Result

_CHECKS = "trivet_checks"  # a report's attributes reach the controller from pytest-xdist's workers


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


def pytest_configure(config: pytest.Config) -> None:
    recorder = _Recorder(config)
    config.pluginmanager.register(recorder)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Publisher(config))
    outer = dict(vars(suite))  # a test may run pytest itself
    config.add_cleanup(lambda: vars(suite).update(outer))
    suite.seed, suite.record = config.getoption("trivet_seed"), recorder.record


def _strict_junit(config: pytest.Config) -> bool:
    """Whether JUnit XML is to be written in a family whose schema allows a test no properties."""
    return bool(config.getoption("xmlpath", None)) and config.getini("junit_family") == "xunit2"


class _Recorder:
    """Where the tests run: puts each check on the report of the setup, call or teardown that made it."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._item: pytest.Item | None = None
        self._pending: list[dict[str, Any]] = []

    def record(self, result: Result) -> None:
        from trivet.report.markdown import to_markdown

        properties = [(f"trivet.{key}", getattr(result, key)) for key in ("verdict", "resolution", "seed")]
        if self._item and not _strict_junit(self._config):
            self._item.user_properties += properties
        summary = to_markdown(result) if self._config.getoption("trivet_summary") else ""
        self._pending.append({"properties": properties, "summary": summary})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._item = item

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._pending:
            vars(report)[_CHECKS], self._pending = self._pending, []


class _Publisher:
    """Where the reports arrive: writes the checks out, once."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._summaries: list[str] = []
        self._properties: list[tuple[str, object]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for check in getattr(report, _CHECKS, ()):
            self._summaries.append(check["summary"])
            self._properties += [("trivet.test", report.nodeid), *check["properties"]]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._properties and _strict_junit(self._config):
            # pytest's own way to these, the fixture record_testsuite_property, is lost under pytest-xdist.
            for plugin in self._config.pluginmanager.get_plugins():
                if hasattr(plugin, "add_global_property"):
                    for name, value in self._properties:
                        plugin.add_global_property(name, value)

    def pytest_unconfigure(self) -> None:
        if not any(self._summaries):
            return
        path = (
            self._config.invocation_params.dir / Path(self._config.getoption("trivet_summary")).expanduser()
        )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write("\n".join(self._summaries))
        except OSError as error:
            notify(f"trivet can't write its summary to {path}: {error.strerror}.")
