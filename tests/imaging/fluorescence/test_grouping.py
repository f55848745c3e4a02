from pathlib import PurePath

import pytest

from imaging.errors import ImageError
from imaging.fluorescence.grouping import files_of_field, group_fields, split_channel


def grouped(*names):
    groups = group_fields(map(PurePath, names))
    return {str(field): len(files) for field, files in groups.items()}


@pytest.mark.parametrize(
    ("name", "stem", "suffix"),
    [
        ("10580_1610_C1_1_blue.jpg", "10580_1610_C1_1", "blue"),
        ("89_B5_1_GREEN.TIF.GZ", "89_B5_1", "GREEN"),
        ("well 3 - Hoechst.ome.tiff", "well 3", "Hoechst"),
        ("cells.DAPI.png", "cells", "DAPI"),
        ("hela Alexa Fluor 488.tif", "hela", "Alexa Fluor 488"),
        ("scan_s1_w2GFP.TIF", "scan_s1", "w2GFP"),
        ("Series004_ch01.tif", "Series004", "ch01"),
        ("C2-stack.tif", "stack", "C2"),
        ("plate_C1_blue.png", "plate_C1", "blue"),
        ("échantillon_ER.png", "échantillon", "ER"),
        ("89_B5_1_blue_red_green.jpg", "89_B5_1_blue_red_green", ""),
        ("cancer.png", "cancer", ""),
        ("gnf-dna-0.png", "gnf-dna-0", ""),
    ],
)
def test_the_channel_suffix(name, stem, suffix):
    assert split_channel(name) == (stem, suffix)


@pytest.mark.parametrize(
    ("names", "fields"),
    [
        (["a_blue.png", "a_Green.tif", "b_DAPI.png", "b_gfp.png", "c.tif"], {"a": 2, "b": 2, "c": 1}),
        (["x/a_blue.png", "y/a_blue.png"], {"x/a": 1, "y/a": 1}),
        (["well/dapi.tif", "well/gfp.tif"], {"well/well": 2}),
        (["a_dapi.tif", "a_gfp.tif", "a_merge.tif", "a.tif"], {"a": 4}),
        (["p_B1.tif", "p_C1.tif", "p_C2.tif"], {"p_B1": 1, "p_C1": 1, "p_C2": 1}),
        (["p_c1.tif", "p_c2.tif"], {"p": 2}),
        (["image_487.tif", "image_488.tif"], {"image_487": 1, "image_488": 1}),
        (
            ["image_404.tif", "image_405.tif", "image_488.tif"],
            {"image_404": 1, "image_405": 1, "image_488": 1},
        ),
        (["image_405.tif", "image_488.tif"], {"image": 2}),
        (["a_blue.png", "a_green.png", "a_blue.tif", "a_green.tif"], {"a.png": 2, "a.tif": 2}),
    ],
)
def test_files_are_grouped_into_fields(names, fields):
    assert grouped(*names) == fields


@pytest.mark.parametrize("reference", ["x/a", "x/a_", "x/a_green.png"])
def test_a_sheet_names_a_field_by_its_stem_or_any_file(reference):
    groups = group_fields(map(PurePath, ["x/a_blue.png", "x/a_green.png", "x/ab_blue.png"]))
    assert [path.name for path in files_of_field(PurePath(reference), groups)] == [
        "a_blue.png",
        "a_green.png",
    ]


def test_a_field_that_is_not_there_is_named():
    with pytest.raises(ImageError, match="no image is named 'b'"):
        files_of_field(PurePath("b"), group_fields([PurePath("a_blue.png")]))
