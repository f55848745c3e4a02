import pytest

from imaging.errors import ImageError
from imaging.fluorescence.channels import assign_roles, parse_channel_order


def roles(names, order=""):
    return assign_roles(names, parse_channel_order(order))


@pytest.mark.parametrize(
    ("names", "order", "expected"),
    [
        (["DAPI", "Alexa Fluor 488", "α-Tubulin", "KDEL"], "", ["nucleus", "protein", "microtubules", "er"]),
        (["Hoechst 33342", "Tubulin (488)", "TP53"], "", ["nucleus", "microtubules", "protein"]),
        (["DAPI", "Cy5", "Brightfield"], "", ["nucleus", "protein", None]),
        (["", "", ""], "Protein; skip; DAPI", ["protein", None, "nucleus"]),
        (["", ""], "blue green", ["nucleus", "protein"]),
        (["DAPI", "GFP"], "protein,nucleus", ["protein", "nucleus"]),
        (
            ["DAPI", "green", "Cy5"],
            "cy5 = protein, green=microtubules",
            ["nucleus", "microtubules", "protein"],
        ),
        (["DAPI", "GFP", "Cy5"], "cy5=skip", ["nucleus", "protein", None]),
    ],
)
def test_roles_come_from_the_order_or_else_the_names(names, order, expected):
    assert roles(names, order) == expected


@pytest.mark.parametrize("names", [["", ""], ["ch00", "ch01"], ["DAPI", "Cy3", "Cy5"], ["GFP", "FITC"]])
def test_an_ambiguous_order_is_refused_with_the_way_to_give_it(names):
    with pytest.raises(ImageError, match=r"ambiguous.*--channels"):
        roles(names)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("nucleus,protien", "'protien' is not a channel"),
        ("nucleus,dapi", "nucleus twice"),
        ("cy5=protein,nucleus", "mixes positions"),
        ("skip,skip", "skips every channel"),
        ("nucleus,protein,er", "has 2 channels, but the channel order lists 3"),
    ],
)
def test_a_wrong_order_is_explained(order, message):
    with pytest.raises(ImageError, match=message):
        roles(["", ""], order)
