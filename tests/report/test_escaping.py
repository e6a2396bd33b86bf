"""Users' names come out of each format's own parser as the text that went in."""

from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.report import made_up
from trivet.report.junit import to_junit
from trivet.report.markdown import escape, to_markdown
from trivet.report.terminal import to_text
from trivet.report.webpage import to_html
from trivet.system.text import printable

AWKWARD = [
    "<b>dose</b> <script>1</script>",
    'a" title="b',
    "p < 0.05 & q > 1 &amp; ]]> -->",
    "a|b\\|c",
    "*x* _y_ `z` ~~w~~ [a](b) ![c](d) $e$",
    "[bold red]x[/] {{ 7 * 7 }} {0} %s",
    "red\x1b[31m\x9b\x07\x00",
    "two\r\n# lines",
    "\u202eright to left\udcff",
    "불안 점수",
]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Parsed(HTMLParser):
    """A page's elements with their attributes' names, and its text."""

    def __init__(self, page):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def named(text):
    """A disagreement with `text` in a parameter, a party, the model's name, a level, a note and the cause."""
    return made_up.result(made_up.model("disagree", ("b_Intercept", "sigma", f"b_{text}x"), text, text))


@pytest.mark.parametrize("text", AWKWARD)
@pytest.mark.parametrize("render", [to_html, lambda result: MARKDOWN.render(to_markdown(result))])
def test_names_change_no_element_of_a_page(text, render):
    page, ordinary = Parsed(render(named(text))), Parsed(render(named("ordinary")))
    assert page.elements == ordinary.elements
    assert page.text.count(printable(text)) == ordinary.text.count("ordinary")


@pytest.mark.parametrize("text", AWKWARD)
def test_junit_stays_well_formed(text):
    case = ElementTree.fromstring(to_junit(named(text)).encode()).find(".//testcase")
    assert case.get("name") == printable(text)
    assert printable(f"b_{text}x") in case.find("failure").text


@pytest.mark.parametrize("text", AWKWARD)
def test_the_terminal_gets_no_control_characters(text):
    report = to_text(named(text))
    assert report.replace("\n", "").isprintable()
    assert printable(f"b_{text}x") in report


@given(st.text("\\`*_{}[]<>()#+-.!|~&;:=$@/ 1aé\n", min_size=1).filter(str.strip))
@example("1. first")
@example("---")
@example("__a__b__")
def test_markdown_renders_as_the_text(text):
    rendered = Parsed(MARKDOWN.render(escape(text)))
    assert (rendered.elements, rendered.text.strip()) == ([("p", [])], printable(text).strip())


def test_ordinary_names_stay_readable_in_markdown():
    assert escape("sd_Subject__Days is -0.5 (b_x:z)") == "sd_Subject__Days is -0.5 (b_x:z)"
