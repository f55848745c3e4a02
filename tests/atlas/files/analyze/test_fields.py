"""One field's rows and masks, as `analyze fields` writes them."""

import numpy as np
import pytest
from PIL import Image

from atlas.files.analyze.fields import analyze_item
from atlas.files.analyze.items import Item, Options
from atlas.files.columns import FIELDS_CSV
from imaging.errors import ImageError
from tests.support.drawn_fields import CELL_RADIUS, CENTRES, SHAPE, discs, drawn_planes, files_of, overlaps

PLANES = drawn_planes()


def saved(folder, planes=PLANES):
    files = files_of(planes)
    for name, stream in files.items():
        (folder / name).write_bytes(stream.getvalue())
    return Item("a", tuple(folder / name for name in files))


def mask(out, part):
    return np.array(Image.open(out / "masks" / f"a_{part}.png"))


def test_rows_masks_and_overlay_agree(tmp_path):
    outcome = analyze_item(saved(tmp_path), Options(tmp_path / "out", features=True, overlays=True))
    assert set(outcome.row) == set(FIELDS_CSV) - {"field"}
    assert (outcome.row["status"], outcome.row["cells"], outcome.row["flags"]) == ("ok", 4, "")
    cells = mask(tmp_path / "out", "cells")
    assert (cells.dtype, cells.shape) == (np.uint16, SHAPE)
    for row, features in zip(outcome.tables["cells.csv"], outcome.tables["features.csv"], strict=True):
        assert cells[round(row["y"]), round(row["x"])] == row["cell"] == features["cell"]
        assert features["area"] == pytest.approx(row["area"], rel=0.02)
    assert Image.open(tmp_path / "out" / "overlays" / "a.jpg").size == SHAPE[::-1]


def test_nuclei_alone_give_masks_and_no_pattern(tmp_path):
    outcome = analyze_item(saved(tmp_path, {"nucleus": PLANES["nucleus"]}), Options(tmp_path, features=True))
    assert (outcome.row["status"], outcome.row["flags"]) == ("unusable", "no_protein_channel")
    assert "patterns" not in outcome.row
    assert overlaps(discs(), mask(tmp_path, "nuclei")).min() > 0.85


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("a.png", "cells"),
        ("a_cells.tif", "cells"),
        ("a_cp_masks.png", "cells"),
        ("a_red_cp_masks.png", "cells"),
        ("a_nuclei.png", "nuclei"),
        ("a_blue_cp_masks.png", "nuclei"),
    ],
)
def test_own_masks_are_found_by_name(tmp_path, name, part):
    labels = discs(CENTRES[:2], CELL_RADIUS - 5) if part == "cells" else discs(CENTRES[:2])
    Image.fromarray(labels).save(tmp_path / name)
    analyze_item(saved(tmp_path), Options(tmp_path / "out", masks=tmp_path))
    np.testing.assert_array_equal(mask(tmp_path / "out", part), labels)


def test_an_image_does_not_pass_for_its_own_mask(tmp_path):
    Image.fromarray(PLANES["nucleus"]).save(tmp_path / "a.png")
    with pytest.raises(ImageError, match="has no mask named a, a_cells or a_nuclei"):
        analyze_item(Item("a", (tmp_path / "a.png",)), Options(tmp_path / "out", masks=tmp_path))
