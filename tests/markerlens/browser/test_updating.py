"""The parts of pages that htmx updates in place."""

import re

import pytest
from playwright.sync_api import expect

MORE_ROWS = """
Protein.objects.bulk_create(Protein(name=f"MANY{n:02}", folded_name=f"many{n:02}") for n in range(40))
point = {"protein": Protein.objects.get(name="UP1").pk, "name": "UP1", "x": 0, "y": 1, "cluster": 1}
ProteinMap.objects.create(
    points=[point | {"patterns": ["er"]}], clusters=[{"cluster": 1, "name": "er", "proteins": 1}]
)
"""


@pytest.fixture(scope="module", autouse=True)
def more_rows(site, first_run):
    """More proteins than fit on a page, and a protein map."""
    site.shell(MORE_ROWS)


@pytest.fixture
def waiting_job(site):
    """The id of a job that no worker takes, so that its pages keep polling."""
    pk = int(site.shell("print(Job.objects.create(kind='train', not_before='2999-01-01T00:00Z').pk)"))
    yield pk
    site.shell(f"Job.objects.filter(pk={pk}).delete()")


def names(page):
    return page.locator("#listing tbody th")


def search(person, text):
    person.page.get_by_label("Search").fill(text)
    expect(person.page).to_have_url(re.compile(rf"\?q={text}$"))


def test_a_filtered_list_is_sorted_and_paged_and_back_retraces_each_step(visit):
    vic = visit("vic")
    page = vic.page
    vic.click("Proteins")
    search(vic, "many")
    vic.sees("1 to 30 of 40")
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.locator("h1")).to_have_count(1)
    vic.click("Next")
    vic.sees("31 to 40 of 40")
    expect(names(page).first).to_have_text("MANY30")
    vic.audit()
    page.locator("thead").get_by_role("link", name="Protein").click()
    expect(names(page).first).to_have_text("MANY39")
    vic.sees("1 to 30 of 40")

    for first in ("MANY30", "MANY00"):
        page.go_back()
        expect(names(page).first).to_have_text(first)
        expect(page.get_by_label("Search")).to_have_value("many")


def test_a_new_filter_leaves_the_second_page(visit):
    vic = visit("vic")
    vic.page.goto("/proteins/?page=2")
    search(vic, "many0")
    expect(names(vic.page)).to_have_count(10)


def test_a_run_is_filtered_and_back_within_its_page_restores_the_whole_page(visit, first_run):
    vic = visit("vic")
    page = vic.page
    page.goto(first_run)
    vic.settle()
    page.get_by_role("link", name="Skip to the content").press("Enter")
    search(vic, "flat")
    expect(names(page)).to_have_text(["FLAT1"])
    page.go_back()
    expect(names(page)).to_have_text(["UP1", "FLAT1"])
    vic.sees("Evidence against effect")
    expect(page.get_by_label("Search")).to_have_value("")
    page.locator(".plot").get_by_role("link", name=re.compile("^UP1")).hover()
    expect(page.locator(".tip")).to_contain_text("UP1")


@pytest.mark.parametrize("fault", ["error page", "no connection"])
def test_a_failed_request_keeps_the_list_and_its_url_and_shows_a_warning(visit, fault):
    vic = visit("vic")
    page = vic.page
    vic.click("Proteins")
    search(vic, "up")
    page.route(
        "**/proteins/?q=flat",
        lambda route: (
            route.fulfill(status=502, body="Bad gateway") if fault == "error page" else route.abort()
        ),
    )
    page.get_by_label("Search").fill("flat")
    expect(page.locator("#offline")).to_be_visible()
    expect(names(page)).to_have_text(["UP1"])
    assert page.url.endswith("?q=up")

    search(vic, "flat1")
    expect(names(page)).to_have_text(["FLAT1"])
    expect(page.locator("#offline")).to_be_hidden()
    vic.ignore_failed_requests()


def test_a_filter_after_the_login_expired_leads_to_the_login_and_back(visit, site):
    vic = visit("vic")
    page = vic.page
    page.goto("/proteins/?q=up")
    vic.context.clear_cookies()
    page.get_by_label("Search").fill("flat")
    expect(page.locator("h1")).to_have_text("Log in")
    page.get_by_label("Username").fill("vic")
    page.get_by_label("Password").fill(site.passwords["vic"])
    vic.click("Log in")
    expect(names(page)).to_have_text(["UP1"])


def test_a_poll_does_not_restart_a_slow_reload(visit, waiting_job):
    vic = visit("vic")
    page, reloads = vic.page, []
    page.goto(f"/jobs/{waiting_job}/")
    page.route(
        page.url,
        lambda route: reloads.append(route) if route.request.is_navigation_request() else route.fallback(),
    )
    with page.expect_request(lambda request: request.is_navigation_request()):
        vic.context.clear_cookies()
    page.wait_for_timeout(7000)  # The page polls each second; Chromium ignores a repeated reload for four.
    (reload,) = reloads
    reload.fallback()
    expect(page.locator("h1")).to_have_text("Log in")


def test_polling_resumes_after_a_fault_and_stops_with_the_job(visit, site, waiting_job):
    vic = visit("vic")
    page = vic.page
    vic.click("Classifiers")
    vic.sees("Training a classifier")
    vic.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    vic.context.set_offline(False)
    expect(page.locator("#offline")).to_be_hidden()
    site.shell(f"Job.objects.filter(pk={waiting_job}).update(state='failed', reason='Stopped')")
    expect(page.locator("#versions")).not_to_contain_text("Training a classifier")
    expect(page.locator("h1, [hx-trigger]")).to_have_text(["Classifiers"])
    vic.ignore_failed_requests()


def test_the_protein_map_is_loaded_after_its_page(visit):
    vic = visit("vic")
    vic.page.goto("/classifiers/map/")
    mark = vic.page.locator(".plot a")
    mark.hover()
    expect(vic.page.locator(".tip")).to_contain_text("UP1")
    mark.click()
    vic.sees("History over runs")
