import numpy as np
import pytest

from imaging.fluorescence.field_image import ROLES
from imaging.simulation.canvas import Brush, Canvas
from imaging.simulation.fields import simulate_field
from imaging.simulation.patterns import PAINTERS

LOOKS = [(pattern, painter) for pattern, painters in PAINTERS.items() for painter in painters]


def small_field(patterns=("golgi",), seed=0, cells=4):
    return simulate_field(patterns=patterns, seed=seed, size=256, pixel_size=0.36, cells=cells)


@pytest.fixture(scope="module")
def canvas():
    field = small_field()
    return Canvas(field.planes, field.cell_labels, field.nucleus_labels > 0, 0.36)


def test_a_seed_gives_one_field():
    first, again, other = (small_field(seed=seed).planes["protein"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("cells", [0, 1, 7])
def test_each_cell_holds_its_nucleus(cells):
    field = small_field(cells=cells)
    assert {role: (plane.shape, plane.dtype) for role, plane in field.planes.items()} == dict.fromkeys(
        ROLES, ((256, 256), np.uint8)
    )
    assert np.unique(field.nucleus_labels).tolist() == list(range(cells + 1))
    nuclear = field.nucleus_labels > 0
    assert np.array_equal(field.cell_labels[nuclear], field.nucleus_labels[nuclear])


def test_an_unknown_pattern_is_named():
    with pytest.raises(ValueError, match="ribosome"):
        small_field(["ribosome"])


@pytest.mark.parametrize(("pattern", "painter"), LOOKS, ids=[painter.__name__ for _, painter in LOOKS])
def test_each_look_lies_where_its_pattern_does(canvas, pattern, painter):
    density = sum(painter(Brush(canvas, np.random.default_rng(seed))) for seed in range(3))
    assert density.min() >= 0
    assert density[canvas.from_background > -3].sum() > 0.95 * density.sum()
    nuclear_share = density[canvas.from_nucleus < 0.7].sum() / density.sum()
    if pattern in ("nucleus", "nucleoli"):
        assert nuclear_share > 0.85
    else:
        assert nuclear_share < (0.8 if pattern == "centrosome" else 0.5)
