import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("first_run")


def open_up1(person):
    person.click("Proteins")
    person.page.get_by_label("Search").fill("up")
    expect(person.page.locator("tbody tr")).to_have_count(1)
    expect(person.page).to_have_url(re.compile(r"/proteins/\?q=up$"))
    person.click("UP1")
    person.sees("History over runs")


def shown(person):
    """The mean red, green and blue in the middle of the first viewer."""
    person.settle()
    pixels = np.asarray(
        Image.open(io.BytesIO(person.page.locator(".stage").first.screenshot())).convert("RGB")
    )
    height, width = pixels.shape[:2]
    return pixels[height // 5 : -height // 5, width // 4 : -width // 4].mean(axis=(0, 1))


def test_a_core_shows_its_layers_beside_a_normal_one_and_a_link_keeps_the_view(visit):
    vic = visit("vic")
    page = vic.page
    open_up1(vic)
    vic.audit()
    page.locator(".arm.cancer .specimen a").first.click()
    expect(page.locator(".scale-bar")).to_contain_text("µm")
    vic.audit()
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)

    # The core is 256 px of 0.8 µm, and fills the viewer's height.
    bar, stage = page.locator(".scale-bar span"), page.locator(".stage").bounding_box()
    microns = float(bar.inner_text().split()[0])
    assert bar.bounding_box()["width"] == pytest.approx(microns / (256 * 0.8) * stage["height"], rel=0.02)

    red, _, blue = shown(vic)
    assert red > blue
    page.get_by_label("Haematoxylin").check()
    red, _, blue = shown(vic)
    assert blue > red
    vic.press("v", "+")
    expect(page).to_have_url(re.compile(r"#(?=.*layer=cells)(?=.*view=)"))
    expect(page.locator(".legend:visible")).to_contain_text(
        re.compile(r"Negative\s*Weak\s*Moderate\s*Strong")
    )
    seen = shown(vic)
    page.reload()
    expect(page.get_by_label("Cell grades")).to_be_checked()
    assert shown(vic) == pytest.approx(seen, abs=2)

    vic.leave_by("b")
    expect(page.locator(".stage-caption .badge")).to_have_text(["Cancer", "Normal"])
    page.set_viewport_size({"width": 800, "height": 800})
    vic.audit()


def test_a_field_has_channels_with_their_own_contrast_and_cells_to_click(visit):
    vic = visit("vic")
    page = vic.page
    open_up1(vic)
    page.locator("#fluorescence .specimen a").click()
    expect(page.get_by_role("checkbox", name="Protein")).to_be_checked()
    vic.press("o")
    for name in ("Nucleus", "Microtubules"):
        page.get_by_role("checkbox", name=name).uncheck()
    red, green, blue = shown(vic)
    assert green > 3 * max(red, blue)
    page.get_by_label("Protein: white point").fill("60")
    assert shown(vic)[1] > 1.3 * green
    page.get_by_label("Protein: white point").fill("255")
    page.get_by_label("Protein: black point").fill("150")
    assert shown(vic)[1] < 0.7 * green
    page.get_by_role("checkbox", name="Protein").uncheck()
    assert shown(vic).max() < 1

    cell = page.request.get(page.locator(".stage").get_attribute("data-cells")).json()["features"][-1]
    x, y = np.mean(cell["nucleusGeometry"]["coordinates"][0], axis=0) / 256
    box = page.locator(".stage").bounding_box()
    left = box["x"] + (box["width"] - box["height"]) / 2
    page.mouse.click(left + x * box["height"], box["y"] + y * box["height"])
    measured = cell["properties"]["measurements"]
    expect(page.locator("#cell h2")).to_contain_text(f"Cell {measured['label']} ")
    assert float(page.locator("#cell dd").first.inner_text().strip("\n%")) == pytest.approx(
        100 * measured["p_nucleus"], abs=0.51
    )
    vic.audit()
    expect(page).to_have_url(re.compile(r"#(?=.*protein=0,150,255)(?=.*cell=)"))
    page.reload()
    expect(page.get_by_role("checkbox", name="Protein")).not_to_be_checked()
    expect(page.locator("#cell")).to_be_visible()
