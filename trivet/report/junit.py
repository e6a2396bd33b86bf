"""The report as JUnit XML: one test case a model, which fails unless the parties agree."""

from dataclasses import replace
from xml.etree import ElementTree

from trivet.report.terminal import to_text
from trivet.system.outputs import SIGNATURE
from trivet.system.text import printable
from trivet.verdict.findings import Findings, ModelResult


def to_junit(result: Findings) -> str:
    failed = [model for model in result.models if model.verdict not in ("agree", None)]
    totals = {
        "name": "trivet",
        "tests": str(len(result.models)),
        "failures": str(len(failed)),
        "errors": "0",
        "time": f"{sum(map(_seconds, result.models)):.3f}",
    }
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", totals, skipped="0")
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="seed", value=str(result.seed))
    for model in result.models:
        case = ElementTree.SubElement(
            suite, "testcase", classname="trivet", name=printable(model.name), time=f"{_seconds(model):.3f}"
        )
        if model.verdict in ("agree", None):
            body = ElementTree.SubElement(case, "system-out")
        else:
            body = ElementTree.SubElement(
                case, "failure", type=model.verdict, message=printable(model.sentence)
            )
        body.text = to_text(replace(result, models=(model,)))
    ElementTree.indent(suites)
    document = ElementTree.tostring(suites, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n<!-- {SIGNATURE} -->\n{document}\n'


def _seconds(model: ModelResult) -> float:
    """What this run spent on the model. Stored results cost nothing, and given draws have no timing."""
    spent = (party.seconds + party.setup_seconds for party in model.engines.values() if not party.stored)
    return sum(seconds for seconds in spent if seconds > 0)
