import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("first_run")

PHONE = {"width": 390, "height": 780}


def core_id(site, name):
    return int(site.shell(f"from atlas.models import *; print(TissueImage.objects.get(name='{name}').pk)"))


def at(person, x, y):
    """The place on the screen that is these shares of the image's side from its centre."""
    box = person.page.locator(".stage").bounding_box()
    side = min(box["width"], box["height"])
    return box["x"] + box["width"] / 2 + x * side, box["y"] + box["height"] / 2 + y * side


def paint(person, y):
    person.page.mouse.move(*at(person, -0.2, y))
    person.page.mouse.down()
    person.page.mouse.move(*at(person, 0.2, y), steps=8)
    person.page.mouse.up()


def shares(person, tissue_type):
    """Per cent, before and after."""
    expect(person.page.locator("#lesson")).to_have_attribute("aria-busy", "false")
    return [int(text[:-1]) for text in person.page.locator(f"[data-type={tissue_type}] td").all_inner_texts()]


def strokes(person):
    return person.page.locator("#painted small")


def undo_all(person):
    person.page.goto("/data/")
    person.page.locator("#cohort-list a").click()
    person.settle()
    while person.page.get_by_role("button", name="Undo").count():
        with person.page.expect_event("load"):
            person.click("Undo")
    person.sees("14 of 14 cores analysed with the defaults")


def test_strokes_survive_a_reload_an_outage_and_a_conflict_and_are_applied_and_undone(visit, site):
    cleo, ada = visit("cleo"), visit("ada")
    page, core = cleo.page, core_id(site, "UP1_cancer0.jpg")
    page.goto(f"/cores/{core}/")
    cleo.leave_by("t")
    cleo.audit()
    assert len(set(shares(cleo, "immune"))) == 1
    expect(page.get_by_role("button", name="Apply to the cohort")).to_be_disabled()
    cleo.press("3")
    paint(cleo, 0)
    before, after = shares(cleo, "immune")
    assert after > before + 3
    cleo.press("4", "]")
    paint(cleo, 0.2)
    expect(strokes(cleo)).to_have_text("2 strokes")
    cleo.press("u", "m")
    paint(cleo, 0.1)  # This pans.
    page.reload()
    expect(strokes(cleo)).to_have_text("1 stroke")
    assert shares(cleo, "immune") == [before, after]

    with page.expect_event("load"):
        page.locator("#elsewhere a").click()
    cleo.sees("what your strokes on other cores do to this one")
    cleo.context.set_offline(True)
    cleo.press("2")
    paint(cleo, 0)
    cleo.sees("Markerlens is not answering. Your strokes are kept.")
    cleo.context.set_offline(False)
    cleo.sees("The result follows")
    cleo.ignore_failed_requests()

    ada.page.goto(f"/cores/{core}/teach/")
    ada.settle()
    expect(strokes(ada)).to_have_count(0)
    paint(ada, -0.2)
    ada.click("Apply to the cohort")
    ada.sees("is now scored with version 1")
    cleo.click("Apply to the cohort")
    expect(page.locator("#refusal")).to_contain_text("has changed since you opened it")
    page.reload()
    expect(strokes(cleo)).to_have_text(["1 stroke", "1 stroke"])
    cleo.click("Apply to the cohort")
    cleo.sees("Tissue types taught from 2 strokes on 2 cores: stroma, immune")
    cleo.sees("14 of 14 cores analysed with version 2")
    cleo.audit()

    vic = visit("vic")
    vic.page.goto(f"/cores/{core}/")
    expect(vic.page.get_by_role("link", name="Teach")).to_have_count(0)
    vic.click("version 2")
    vic.sees("Taught from 3 strokes")
    expect(vic.page.locator("main button")).to_have_count(0)

    page.goto(f"/cores/{core}/teach/")
    cleo.sees("as the cohort is scored now")
    expect(strokes(cleo)).to_have_count(0)
    undo_all(cleo)


def test_on_a_phone_one_finger_paints_and_two_zoom(visit, site):
    cleo = visit("cleo")
    page = cleo.page
    page.set_viewport_size(PHONE)
    screen = cleo.context.new_cdp_session(page)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})

    def touch(*paths):
        for step, places in enumerate(zip(*paths, strict=True)):
            points = [dict(zip("xy", at(cleo, *place), strict=True), id=n) for n, place in enumerate(places)]
            screen.send(
                "Input.dispatchTouchEvent",
                {"type": "touchMove" if step else "touchStart", "touchPoints": points},
            )
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    page.goto(f"/cores/{core_id(site, 'UP1_cancer1.jpg')}/teach/")
    cleo.audit()
    page.get_by_role("radio", name="Other").check()
    touch([(x / 20, 0) for x in range(-4, 5)])
    expect(strokes(cleo)).to_have_text("1 stroke")
    before, after = shares(cleo, "other")
    assert after > before + 3
    assert "view=" not in page.url
    touch(*([(side * x / 20, 0) for x in range(2, 8)] for side in (-1, 1)))
    expect(page).to_have_url(re.compile("view="))
    expect(strokes(cleo)).to_have_text("1 stroke")
    cleo.click("Erase")
    expect(strokes(cleo)).to_have_count(0)


def test_thresholds_are_proposed_from_controls_adjusted_and_applied(visit):
    cleo = visit("cleo")
    page = cleo.page
    cleo.click("Data")
    page.locator("#cohort-list a").click()
    cleo.click("Set thresholds")

    def mark(name, intensity):
        page.get_by_label("Search").fill(name)
        with page.expect_event("load"):
            cleo.click("Find")
        with page.expect_event("load"):
            page.locator("#cores").get_by_role("link", name=intensity, exact=True).click()

    mark("UP1_cancer0", "Weak")
    mark("FLAT1_cancer0", "Strong")
    cleo.sees("The controls contradict each other")
    mark("UP1_cancer0", "Strong")
    mark("FLAT1_cancer0", "Moderate")
    expect(page.locator("#effect td b")).to_have_text(["Moderate", "Strong"])
    page.get_by_label("Strong from").fill("3")
    expect(page.locator("#effect td b")).to_have_text(["Moderate", "Moderate, not strong"])
    page.reload()
    expect(page.get_by_label("Strong from")).to_have_value("3")
    page.get_by_label("Strong from").fill("0.1")
    cleo.sees("three rising optical densities")
    page.get_by_label("Strong from").fill("2.5")
    expect(page.locator("#effect td b")).to_have_count(2)
    page.reload()
    expect(page.get_by_label("Strong from")).to_have_value("2.5")
    page.set_viewport_size(PHONE)
    cleo.audit()
    cleo.click("Apply to the cohort")
    cleo.sees("and 2.5 in place of")
    cleo.audit()
    undo_all(cleo)
