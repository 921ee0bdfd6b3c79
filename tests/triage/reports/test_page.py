"""The HTML page, in a real browser."""

import shutil
import time

import pytest

from tests.triage.reports import samples
from triage.reports.document import printable
from triage.reports.page import page_html

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test if it asks for anything else or raises an error."""
    path, events, pages = tmp_path / "report.html", [], []

    def open_page(html, **options):
        path.write_text(html, encoding="utf-8")
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert set(events) == {path.as_uri()}


def shown(page):
    rows = "[...document.getElementById('findings').tBodies]"
    return page.evaluate(f"{rows}.filter(row => row.checkVisibility()).map(row => row.dataset.id)")


def test_news_comes_first_and_the_table_sorts_and_filters(visit, corpus, night):
    page = visit(page_html(corpus, night))
    assert shown(page) == ["back", "fresh", "common", "muted"]
    assert page.locator("svg path.every").get_attribute("d").count("V") == 4
    assert "1 / 16" in page.locator(".reached p", has_text="negative").inner_text()
    page.get_by_role("button", name="Hits").click()
    assert shown(page) == ["back", "fresh", "muted", "common"]
    page.get_by_role("button", name="Hits").click()
    assert shown(page)[:2] == ["common", "muted"]
    page.get_by_role("button", name="Finding").click()
    assert shown(page) == ["back", "common", "fresh", "muted"]
    page.get_by_role("searchbox").fill("GEMV ignored")
    assert shown(page) == ["muted"]


def test_the_table_sorts_and_filters_by_harm_and_release(visit, corpus):
    optional = samples.case(config={"tirx.noalias": True})
    corpus.add(
        samples.entry("mild", case=optional, outcomes=[samples.SEEN | {"tvm": "0.26.0"}]), {}
    )
    corpus.add(samples.entry("worst", status="open"), {})
    page = visit(page_html(corpus))
    assert shown(page) == ["mild", "worst"]
    page.get_by_role("button", name="Harm").click()
    assert shown(page) == ["worst", "mild"]
    page.get_by_role("searchbox").fill("optional 0.26")
    assert shown(page) == ["mild"]


def test_details_open_even_without_scripts(visit, corpus):
    corpus.add(samples.entry(), {})
    page = visit(page_html(corpus), java_script_enabled=False)
    line = page.get_by_text("y[i] = -x[i];")
    assert not line.is_visible()
    page.get_by_text("title of overrun").click()
    assert line.is_visible()


def test_hostile_text_stays_text(visit, corpus, hostile_night):
    corpus.damaged["broken"] = samples.HOSTILE
    # With the content security policy off, so that escaping has to do it alone.
    page = visit(page_html(corpus, hostile_night), bypass_csp=True)
    page.locator("summary").click()
    assert page.evaluate("window.ran") is None
    assert page.locator("img, a, [onfocus], [onerror]").count() == 0
    assert page.locator("script").count() == 1
    assert page.locator("summary").text_content() == printable(samples.HOSTILE)


def test_a_thousand_entries_stay_quick(visit, corpus):
    entry = samples.entry()
    corpus.entries = {f"e{n}": entry.but(id=f"e{n}", title=f"bug {n}") for n in range(1000)}
    start = time.process_time()
    html = page_html(corpus)
    assert time.process_time() - start < 10
    page = visit(html)
    page.evaluate("const th = document.querySelectorAll('th')[1]; th.click(); th.click()")
    assert shown(page)[:2] == ["e999", "e998"]


def test_a_run_keeps_its_findings_beside_another_corpus(corpus, night):
    corpus.entries.clear()
    assert "title of fresh" in page_html(corpus, night)
