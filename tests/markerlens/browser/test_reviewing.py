import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("first_run")


def open_core(person, protein, place):
    person.click("Proteins")
    person.click(protein)
    person.page.locator(".arm.cancer .specimen a").nth(place).click()
    expect(person.page.locator(".scale-bar")).to_be_visible()


def test_the_queue_is_worked_by_keyboard_and_read_again_blind(visit):
    cleo = visit("cleo")
    page = cleo.page
    cleo.click("Review")
    cleo.sees("Could move the expression effect of UP1")
    cleo.audit()
    with page.expect_response(re.compile("original.jpg")):
        cleo.click("Start reviewing")
    cleo.settle()
    first = page.url
    ahead = page.locator("[data-preload]").get_attribute("data-preload")
    page.wait_for_function(
        "name => performance.getEntriesByName(location.origin + name).length", arg=f"{ahead}original.jpg"
    )

    cleo.leave_by("a")
    expect(page.locator(".stage")).to_have_attribute("data-pictures", ahead)
    cleo.leave_by("u")
    assert page.url == first
    expect(page.locator("#standing")).to_have_count(0)

    cleo.press("x", "3")
    expect(page.get_by_label("Reason to exclude")).to_have_value("Folded or torn")
    cleo.press("Escape", "c", "3", "6", "e", "a", "n")  # With a form open, A and N do nothing.
    expect(page.locator("#derived-level")).to_have_text("low")
    cleo.audit()
    cleo.leave_by("Enter")
    cleo.leave_by("x", *"bad scan", "Enter")
    cleo.click("Review")
    cleo.click("Decisions")
    expect(page.locator("tbody td:nth-child(3)")).to_contain_text(["bad scan", "low nuclear"])
    cleo.audit()

    ada = visit("ada")
    ada.page.goto("/review/agreement/")
    ada.click("Read cores")
    ada.sees("What do you see?")
    ada.audit()
    while "blind" in ada.page.url:
        ada.leave_by("3", "6", "e", "Enter")
    ada.sees("ada and cleo")
    ada.sees("ada and the model")
    ada.audit()


def test_a_curator_hears_of_a_colleague_who_decided_first(visit):
    cleo, ada = visit("cleo"), visit("ada")
    for person in (cleo, ada):
        open_core(person, "FLAT1", 0)
    ada.leave_by("x", "1", "Enter")
    cleo.leave_by("a")
    expect(cleo.page.get_by_role("alert")).to_contain_text("has changed since you opened it: Excluded by ada")
    expect(cleo.page.locator("#standing")).to_contain_text("No tumour cells")


def test_a_field_is_given_several_locations(visit):
    cleo = visit("cleo")
    cleo.page.goto("/fields/1/")
    cleo.press("c")
    for ticked in cleo.page.locator("[name=locations]:checked").all()[::-1]:
        cleo.press(ticked.get_attribute("data-key"))
    cleo.leave_by("3", "4", "Enter")
    expect(cleo.page.locator("#standing")).to_contain_text("Golgi, mitochondria")


def test_a_drawn_region_is_scored_by_a_worker(visit):
    cleo = visit("cleo")
    page = cleo.page
    open_core(cleo, "FLAT1", 1)
    cells = page.locator("dt:text-is('Cells') + dd")
    whole = int(cells.inner_text())
    cleo.press("r")
    box = page.locator(".stage").bounding_box()
    x, y, reach = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, box["height"] / 2 - 5
    page.mouse.move(x, y - reach)
    page.mouse.down()
    for corner in ((x, y + reach), (x - reach, y + reach), (x - reach, y - reach)):
        page.mouse.move(*corner, steps=3)
    page.mouse.up()
    cleo.press("Enter")
    cleo.sees("Only an outlined part counts")
    assert 0.3 * whole < int(cells.inner_text()) < 0.7 * whole
    expect(page.get_by_label("Tissue types", exact=True)).to_be_checked()
    cleo.settle()
