import re
from pathlib import Path

from playwright.sync_api import expect


def test_a_candidate_is_traced_shortlisted_and_reported(visit, first_run):
    cleo = visit("cleo")
    page = cleo.page
    cleo.audit()
    page.goto(first_run)
    cleo.audit()
    mark = page.locator(".plot").get_by_role("link", name=re.compile("^UP1"))
    mark.hover()
    expect(page.locator(".tip")).to_contain_text("UP1")
    expect(page.locator("tr.pointed")).to_contain_text("UP1")
    mark.click()
    expect(page.locator(".specimen img")).to_have_count(7)
    page.get_by_label("Note").fill("Worth a <b>second</b> antibody")
    cleo.click("Shortlist")
    cleo.sees("Shortlisted by cleo Worth a <b>second</b> antibody")
    cleo.audit()

    page.locator(".eyebrow a").first.click()
    cleo.click("Run now")
    cleo.sees("Evidence against effect")
    assert page.url != first_run
    cleo.sees("UP1 Shortlisted")
    with page.expect_download() as download:
        cleo.click("Download report")
    assert "UP1" in Path(download.value.path()).read_text()
    cleo.click("Open report")
    cleo.sees("UP1")
    page.go_back()
    cleo.click("Compare runs")
    cleo.sees("Calls that differ")
    cleo.audit()

    page.locator(".eyebrow a").first.click()
    page.get_by_label("Check for changes").select_option(label="Every week")
    cleo.click("Save schedule")
    cleo.sees("Every week. Next check")
    cleo.audit()
