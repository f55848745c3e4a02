import numpy as np
import pytest
import shapely

from imaging.polygons import label_polygons


def test_a_ring_follows_the_edges_of_pixels():
    labels = np.zeros((3, 4), np.uint16)
    labels[1, 1:3] = 2
    ((ring,),) = label_polygons(labels)[2]
    assert ring[0] == ring[-1]
    assert sorted(ring[1:]) == [[1, 1], [1, 2], [3, 1], [3, 2]]


@pytest.mark.parametrize("seed", range(20))
def test_ragged_labels_give_valid_geometry_that_covers_exactly_their_pixels(seed):
    labels = np.random.default_rng(seed).choice(3, (24, 31), p=[0.15, 0.7, 0.15]).astype(np.uint16)
    rows, columns = np.indices(labels.shape) + 0.5
    polygons = label_polygons(labels)
    assert set(polygons) == {1, 2}
    for label, parts in polygons.items():
        shape = shapely.geometry.shape({"type": "MultiPolygon", "coordinates": parts})
        assert shape.is_valid
        assert shape.area == (labels == label).sum()
        assert (shapely.contains_xy(shape, columns, rows) == (labels == label)).all()
