import pytest
from playwright.sync_api import sync_playwright

from benchmarks.simulated_scores import simulate_scores
from tests.support.servers import find_program


@pytest.fixture(scope="module")
def opened(write_report):
    chromium = find_program("chromium")
    folder = write_report(simulate_scores(proteins=120, changed_share=0.6, change=2.5, slide_deviation=0))
    with sync_playwright() as playwright:
        yield (
            playwright.chromium.launch(executable_path=chromium).new_page(),
            (folder / "report.html").as_uri(),
        )


@pytest.fixture
def page(opened):
    page, address = opened
    page.goto(address)
    return page


def column(page, kind):
    return page.locator(f"#results td.{kind} > :first-child").all_inner_texts()


def test_the_table_pages_sorts_filters_and_searches(page):
    page.click("#next")
    assert page.inner_text("#shown") == "Rows 51 to 100 of 120."
    page.get_by_role("button", name="Protein").click()
    assert column(page, "protein")[:2] == ["SIM00001", "SIM00002"]
    page.select_option("#filter", "no_evidence")
    assert column(page, "call") == ["No evidence"] * 48
    page.select_option("#filter", "")
    page.fill("#search", "sim00117")
    assert column(page, "protein") == ["SIM00117"]


def test_print_lists_every_finding(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert column(page, "call") == ["Candidate"] * 72


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
