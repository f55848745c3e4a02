import pytest
from django.template import Context, Engine
from lxml import etree

from atlas.files import svg

NAME = "<b id=\"x\">$a^2$ & 'more'"


def plot(name):
    parts = [svg.text(name, 5, 5), svg.mark("circle", name, link=f"/{name}", r=2.345)]
    return svg.picture(parts, width=10, height=20, description=name)


def test_names_stay_text_and_characters_that_xml_forbids_are_dropped():
    root = etree.fromstring(plot(f"\x00{NAME}\x1b\udc80").encode())
    assert [etree.QName(node).localname for node in root.iter()] == ["svg", "text", "a", "circle", "title"]
    assert list(root.itertext()) == [NAME, NAME]
    assert (root.get("aria-label"), root.find("{*}a").get("href")) == (NAME, f"/{NAME}")


def test_a_template_inserts_a_plot_unescaped():
    assert Engine().from_string("{{ plot }}").render(Context({"plot": plot(NAME)})) == plot(NAME)


@pytest.mark.parametrize(
    ("low", "high", "ticks"), [(0, 1, [0, 0.2, 0.4, 0.6, 0.8, 1]), (-2.7, 2.7, [-2, -1, 0, 1, 2])]
)
def test_ticks_are_round_values_within_the_range(low, high, ticks):
    assert svg.Scale(low, high, 0, 100).ticks() == ticks
