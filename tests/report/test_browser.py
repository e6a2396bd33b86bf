"""The web page in headless Chromium, at a desktop's width and a phone's."""

import shutil

import pytest

from tests.report import made_up
from tests.report.test_escaping import AWKWARD, named
from trivet.report import write_reports
from trivet.system.text import printable

pytestmark = pytest.mark.browser

# What sticks out of the window, leaving aside tables, which scroll in a box of their own.
STICKING_OUT = """[...document.querySelectorAll('body *:not(.scroll *, path)')].filter(element => {
    const box = element.getBoundingClientRect();
    return box.left < 0 || box.right > innerWidth;
}).map(element => element.outerHTML.slice(0, 80))"""
COLLIDING_TICKS = """[...document.querySelectorAll('.x + .x')].filter(tick =>
    tick.getBoundingClientRect().left < tick.previousSibling.getBoundingClientRect().right
).map(tick => tick.textContent)"""
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('body *')].map(
    element => parseFloat(getComputedStyle(element).fontSize)))"""


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(chromium, tmp_path):
    """Open a result's page offline, and see that it asked for nothing and logged nothing."""
    context = chromium.new_context(offline=True)
    page, events = context.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def open_page(result, width):
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(write_reports(result, tmp_path)[0].as_uri())
        return page

    yield open_page
    context.close()
    assert events == [(tmp_path / "report.html").as_uri()]


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("names", [made_up.THREE, made_up.multilevel(300)], ids=len)
@pytest.mark.parametrize("verdict", ["agree", "disagree"])
def test_the_page_is_legible(opened, width, names, verdict):
    page = opened(made_up.result(made_up.model(verdict, names)), width)
    headline = page.locator("h1")
    assert headline.inner_text().lower().startswith(verdict)
    assert headline.bounding_box()["y"] < 100
    assert page.evaluate(STICKING_OUT) == []
    assert page.evaluate(COLLIDING_TICKS) == []
    assert page.evaluate(SMALLEST_TEXT) >= 11
    assert page.evaluate("document.body.scrollHeight") < (4000 if width > 1000 else 7000)
    plots = [plot.bounding_box() for plot in page.locator("figure svg").all()]
    assert len(plots) >= 6
    assert all(plot["width"] > 220 and plot["height"] >= 80 for plot in plots)


def test_a_click_shows_all_300_parameters(opened):
    page = opened(made_up.result(made_up.model("agree", made_up.multilevel(300))), 360)
    effect = page.get_by_text("r_Subject[77,Days]", exact=True).first
    assert not effect.is_visible()
    page.get_by_text("Every parameter").click()
    assert effect.is_visible()
    assert page.evaluate(STICKING_OUT) == []


@pytest.mark.parametrize("text", [AWKWARD[0], AWKWARD[-1], "long" * 40], ids=["markup", "korean", "long"])
def test_names_show_as_text(opened, text):
    page = opened(named(text), 360)
    assert printable(text) in page.locator("h1").inner_text()
    assert page.locator("figcaption").filter(has_text=printable(text)).count() > 0
    assert page.evaluate(STICKING_OUT) == []


def test_the_printed_page_leads_with_the_record_and_hides_nothing(opened):
    page = opened(made_up.result(made_up.model("disagree", made_up.multilevel(200))), 700)
    page.emulate_media(media="print", color_scheme="dark")
    assert page.get_by_text("Criterion").bounding_box()["y"] < 700
    assert page.locator("details td").last.evaluate("cell => cell.checkVisibility()")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
