"""Each fast path gives what mahotas, scikit-image, scikit-learn or SciPy gives, region by region."""

import mahotas
import numpy as np
import pytest
from scipy import ndimage, stats
from skimage import filters, measure, morphology
from sklearn.metrics import mutual_info_score

from imaging.fluorescence.features import texture
from imaging.fluorescence.features.colocalisation import Stain, colocalisation_features
from imaging.fluorescence.features.morphology import (
    Objects,
    distance_features,
    intensity_features,
    object_features,
    separate_objects,
    shape_features,
    thin,
)
from imaging.fluorescence.features.regions import Regions, centres_of_fluorescence
from imaging.fluorescence.features.scene import COMPARTMENTS, SplitBlur, Zone, Zones, half_grid
from imaging.fluorescence.features.structure import Moments
from imaging.planes import blur
from imaging.statistics import otsu


def row_of(columns, row):
    return {name: values[row] for name, values in columns.items()}


def test_haralick_matches_mahotas(regions, planes, masks):
    greys = 1 + planes[0] // 9
    ours = np.array(list(texture.haralick(regions, greys).values())).T
    for row, mask in enumerate(masks):
        theirs = mahotas.features.haralick(greys * mask, ignore_zeros=True, use_x_minus_y_variance=True)
        assert ours[row] == pytest.approx([*theirs.mean(axis=0), *np.ptp(theirs, axis=0)], rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("step", texture.DOWNSAMPLINGS)
def test_texture_at_a_coarser_scale_is_that_of_the_binned_image(regions, planes, step):
    enlarged = Regions(np.kron(regions.labels, np.ones((step, step), np.int32)), regions.count)
    coarse = texture.texture_features(enlarged, np.kron(planes[0], np.ones((step, step), np.uint8)))
    for name, values in texture.haralick(regions, regions.stretched(planes[0], 32)).items():
        assert coarse[f"texture_{name}_{step}x"] == pytest.approx(values)


def test_threshold_adjacency_matches_a_convolution(regions, planes, masks):
    plane, ring = planes[0].astype(float), np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    mean = np.array([np.inf, *(plane[mask & (plane > 30)].mean() for mask in masks)])[regions.labels]
    ranges = {"near_mean": abs(plane - mean) < 30, "above_low": plane > mean - 30, "above_mean": plane > mean}
    ours = texture.adjacency_features(regions, planes[0])
    for name, within in ranges.items():
        around = ndimage.convolve(within * 1, ring, mode="constant")
        for row, mask in enumerate(masks):
            counts = np.bincount(around[within & mask], minlength=9)
            found = [ours[f"adjacency_{name}_{count}"][row] for count in range(9)]
            assert found == pytest.approx(counts / counts.sum())


def test_otsu_matches_scikit_image(regions, planes, masks):
    expected = [filters.threshold_otsu(planes[0][mask]) for mask in masks]
    assert otsu(regions.histograms(planes[0])).tolist() == expected


def test_shape_matches_regionprops(regions):
    ours = shape_features(regions, np.zeros(regions.count), 0.5)
    for row, cell in enumerate(measure.regionprops(regions.labels, spacing=0.5)):
        expected = [cell.area, 0, cell.axis_major_length, cell.axis_minor_length, cell.eccentricity]
        assert list(row_of(ours, row).values()) == pytest.approx(expected)


def test_intensity_matches_numpy(regions, planes, masks):
    ours = intensity_features(regions, planes[0], 0.5)
    for row, mask in enumerate(masks):
        values = planes[0][mask]
        ranks = np.quantile(values, (0.25, 0.5, 0.75, 1), method="inverted_cdf")
        expected = [values.sum() / 4, values.mean(), values.std(), *ranks]
        assert list(row_of(ours, row).values()) == pytest.approx(expected)


def test_colocalisation_matches_scipy_and_scikit_image(regions, planes, masks):
    protein, reference = (Stain.within(regions, plane, plane) for plane in planes)
    ours = colocalisation_features(regions, protein, reference, "er")
    for row, mask in enumerate(masks):
        first, second = (plane[mask] for plane in planes)
        in_first, in_second = (values > filters.threshold_otsu(values) for values in (first, second))
        assert row_of(ours, row) == pytest.approx(
            {
                "correlation_er": stats.pearsonr(first * 1.0, second * 1.0).statistic,
                "information_er": mutual_info_score(protein.greys[mask], reference.greys[mask]) / np.log(2),
                "overlap_area_er": measure.intersection_coeff(in_first, in_second),
                "overlap_coverage_er": measure.intersection_coeff(in_second, in_first),
                "overlap_intensity_er": measure.manders_coloc_coeff(first * in_first, in_second),
                "overlap_fluorescence_er": measure.manders_coloc_coeff(first, in_second),
            }
        )


def test_objects_match_regionprops(regions, planes, masks):
    bright = separate_objects(regions, ((planes[0] > 110) & (regions.labels > 0)).view(np.uint8))
    objects = Objects.find(regions, bright)
    ours = object_features(regions, planes[0], bright, objects, 1)
    ours |= distance_features(objects, {"protein": centres_of_fluorescence(regions, planes[0])}, 1)
    for row, mask in enumerate(masks):
        own = mask & (bright > 0)
        found = measure.regionprops(measure.label(own, connectivity=2))
        areas = np.array([patch.area for patch in found])
        centre = ndimage.center_of_mass(planes[0] * mask)
        distances = np.array([np.hypot(*np.subtract(patch.centroid, centre)) for patch in found])
        expected = {
            "non_object_fluorescence": planes[0][mask & ~own].sum() / planes[0][mask].sum(),
            "object_count": len(found),
            "object_euler_number": measure.euler_number(own, connectivity=2),
            "object_eccentricity": np.average([patch.eccentricity for patch in found], weights=areas),
            "object_size_variance": areas.var(),
            "object_size_max_to_min": areas.max() / areas.min(),
            "object_distance_protein_mean": distances.mean(),
            "object_distance_protein_variance": distances.var(),
        }
        assert {name: ours[name][row] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("threshold", [0, 60, 110, 255])
def test_thinning_matches_scikit_image(planes, threshold):
    mask = planes[0] > threshold
    assert np.array_equal(thin(mask.view(np.uint8)), morphology.thin(mask))


def test_blur_matches_scipy(planes):
    plane = planes[0].astype(np.float32)
    assert blur(plane, 1.6) == pytest.approx(
        ndimage.gaussian_filter(plane, 1.6, mode="mirror", radius=4), abs=1e-3
    )


def test_a_split_blur_leaves_the_step_at_a_nucleus_sharp(masks):
    step = np.where(masks[0], 200, 30).astype(np.float32)
    for level in SplitBlur(masks[0]).levels(step):
        assert level == pytest.approx(half_grid(step), abs=0.5)


def test_moments_match_numpy(regions, planes, masks):
    zones = Zones.divide(regions, planes[1] > 150, np.ones_like(half_grid(planes[0])))
    first, second = (half_grid(plane).astype(np.float32) for plane in planes)
    moments = Moments.of(zones, {"first": zones.listed(first), "second": zones.listed(second)})
    cells = moments.over(COMPARTMENTS["cell"])
    assert moments.products.shape[:2] == (regions.count, len(Zone))
    for row, mask in enumerate(map(half_grid, masks)):
        fit = stats.linregress(second[mask], first[mask])
        assert cells.slope("first", "second")[row] == pytest.approx(fit.slope, abs=2e-3)
        assert cells.correlation("first", "second")[row] == pytest.approx(fit.rvalue, abs=2e-3)
        assert cells.weighted_mean("first", "second")[row] == pytest.approx(
            np.average(first[mask], weights=second[mask]), rel=1e-4
        )
