"""The 1247 colour features of Xue et al. (2022). docs/tissue-features.md gives the bins and limits."""

from itertools import combinations

import numpy as np
from numba import njit

from imaging.statistics import ratio
from imaging.tissue.paper.unmixing import interleaved_rows

_RGB_BINS = 8
_HUE_BINS, _SATURATION_BINS, _VALUE_BINS = _HSV_BINS = (20, 5, 5)
_CHANNELS = ("red", "green", "blue", "hue", "saturation", "value")
_PAIRS = np.array([*combinations(range(3), 2), *combinations(range(3, 6), 2)])

# The curve counts brown: hues in degrees, across 0, and values that leave out black pigment and glass.
_BROWN_FROM, _BROWN_UNTIL = 340, 50
_MIN_VALUE, _MAX_VALUE = 26, 242
_CURVE_LIMITS = np.linspace(0.1, 0.5, 20)
_CURVE_POINTS = len(_CURVE_LIMITS)

# Colours are converted this many at a time, so that their channels stay in the processor's cache.
_CHUNK = 4096
_HUE_ANGLES = np.deg2rad(np.arange(360))
_HUE_DIRECTIONS = np.array([np.cos(_HUE_ANGLES), np.sin(_HUE_ANGLES)])

# Colour counters are allocated on first use, in pages of 4 x 4 x 4 colours. Stains fill a thin sheet
# of the colour cube, so the pages in use fit the processor's cache where a full table would not.
_PAGE_SIZE = 4**3
_PAGES = 64**3

_COHERENCE_LEVELS = 3
# In pixels, not as a share of the image, so that a patch and a whole core mean the same by "large".
_COHERENT_AREA = 300

_CORRELOGRAM_LEVELS = 4
_CORRELOGRAM_COLOURS = _CORRELOGRAM_LEVELS**3
_NEAR, _FAR = _DISTANCES = (1, 3)
# Neighbouring pixels count into separate tables, so that a flat area does not stall on one counter.
_TABLES = 4


def _colour_names(levels: int) -> list[str]:
    """The names of `_quantise`'s colours, such as r2_g1_b0."""
    return [f"r{red}_g{green}_b{blue}" for red, green, blue in np.ndindex(levels, levels, levels)]


_HISTOGRAM_NAMES = (
    *(f"histogram_{colour}" for colour in _colour_names(_RGB_BINS)),
    *(f"histogram_h{hue:02}_s{saturation}_v{value}" for hue, saturation, value in np.ndindex(_HSV_BINS)),
)
_MOMENT_NAMES = (
    *(f"moment_{name}_{kind}" for name in _CHANNELS for kind in ("mean", "variance", "skewness", "kurtosis")),
    *(f"moment_{_CHANNELS[first]}_{_CHANNELS[second]}_correlation" for first, second in _PAIRS),
    "moment_hue_cosine",
    "moment_hue_sine",
    "moment_hue_concentration",
)
_CURVE_NAMES = tuple(f"curve_saturation_over_{limit:.3f}" for limit in _CURVE_LIMITS)

_COHERENCE_NAMES = tuple(
    f"coherence_{colour}_{kind}"
    for colour in _colour_names(_COHERENCE_LEVELS)
    for kind in ("incoherent", "coherent")
)

_CORRELOGRAM_NAMES = tuple(
    f"correlogram_{colour}_distance_{distance}"
    for distance in _DISTANCES
    for colour in _colour_names(_CORRELOGRAM_LEVELS)
)

COLOUR_NAMES = _HISTOGRAM_NAMES + _MOMENT_NAMES + _COHERENCE_NAMES + _CORRELOGRAM_NAMES + _CURVE_NAMES


def colour_features(rgb: np.ndarray) -> np.ndarray:
    """The (1247,) values of `COLOUR_NAMES` for a (height, width, 3) uint8 image or patch.

    In order: the histograms, the moments, the coherence vector, the correlogram and the characteristic curve.
    All are unitless.
    """
    histogram, moments, curve = _colour_statistics(rgb)
    return np.concatenate([histogram, moments, coherence_vector(rgb), correlogram(rgb), curve])


def _colour_statistics(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The 1012 histogram bins, 33 moments and 20 points of the characteristic curve.

    These ignore position, so they are computed once per distinct colour, which has dozens of pixels.
    """
    colours, counts = distinct_colours(rgb)
    pixel_count = rgb.shape[0] * rgb.shape[1]
    histogram, hues, curve = np.zeros(len(_HISTOGRAM_NAMES)), np.zeros(360), np.zeros(_CURVE_POINTS + 1)
    powers, products = np.zeros((len(_CHANNELS), 4)), np.zeros(len(_PAIRS))
    channels = np.empty((len(_CHANNELS), _CHUNK))
    for start in range(0, len(counts), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        _convert_and_bin(colours[chunk].astype(np.int64), counts[chunk], channels, histogram, hues, curve)
        if start == 0:
            # Powers are taken about a colour of the image, so a constant channel has no variance at all.
            origin = channels[:, 0].copy()
        _add_powers(channels, counts[chunk].astype(float), origin, powers, products)
    hue_vector = _HUE_DIRECTIONS @ hues / pixel_count
    moments = _moments(origin, powers / pixel_count, products / pixel_count)
    return (
        histogram / pixel_count,
        np.concatenate([moments, hue_vector, [np.hypot(*hue_vector)]]),
        curve[:0:-1].cumsum()[::-1] / pixel_count,
    )


def _moments(origin: np.ndarray, powers: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Mean, variance, skewness and excess kurtosis per channel, then the correlations of `_PAIRS`."""
    mean, square, cube, fourth = powers.T
    variance = np.maximum(square - mean**2, 0)
    skewness = ratio(cube - 3 * mean * square + 2 * mean**3, variance**1.5)
    central_fourth = fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4
    kurtosis = ratio(central_fourth - 3 * variance**2, variance**2)
    correlations = ratio(products - mean[_PAIRS].prod(axis=1), np.sqrt(variance[_PAIRS].prod(axis=1)))
    return np.append(np.column_stack([origin + mean, variance, skewness, kurtosis]), correlations)


@njit(cache=True, error_model="numpy")
def _convert_and_bin(
    colours: np.ndarray,
    counts: np.ndarray,
    channels: np.ndarray,
    histogram: np.ndarray,
    hues: np.ndarray,
    curve: np.ndarray,
) -> None:
    """Fills `channels` (0 to 1) and adds to the counts. `curve[n]` gets the brown that passes n limits.

    Bins come from whole numbers, so a colour on an edge never falls on the wrong side by rounding.
    """
    for index in range(len(counts)):
        red, green, blue = colours[index, 0], colours[index, 1], colours[index, 2]
        value = max(red, green, blue)
        chroma = value - min(red, green, blue)
        if value == red:
            sixths = green - blue + (6 * chroma if green < blue else 0)
        elif value == green:
            sixths = 2 * chroma + blue - red
        else:
            sixths = 4 * chroma + red - green
        channels[0, index] = red * (1 / 255)
        channels[1, index] = green * (1 / 255)
        channels[2, index] = blue * (1 / 255)
        channels[3, index] = sixths / max(6 * chroma, 1)
        channels[4, index] = chroma / max(value, 1)
        channels[5, index] = value * (1 / 255)

        count = counts[index]
        degrees = int(60 * sixths / max(chroma, 1))
        hues[degrees] += count
        histogram[((red >> 5) * _RGB_BINS + (green >> 5)) * _RGB_BINS + (blue >> 5)] += count
        saturation_bin = min(int(_SATURATION_BINS * chroma / max(value, 1)), _SATURATION_BINS - 1)
        value_bin = min(_VALUE_BINS * value // 255, _VALUE_BINS - 1)
        hsv_bin = (degrees * _HUE_BINS // 360 * _SATURATION_BINS + saturation_bin) * _VALUE_BINS + value_bin
        histogram[_RGB_BINS**3 + hsv_bin] += count
        if (degrees >= _BROWN_FROM or degrees < _BROWN_UNTIL) and _MIN_VALUE <= value <= _MAX_VALUE:
            steps_past_first_limit = (_CURVE_POINTS - 1) * (10 * chroma - value) / (4 * value)
            curve[min(max(int(np.ceil(steps_past_first_limit)), 0), _CURVE_POINTS)] += count


@njit(cache=True, fastmath={"reassoc", "contract"})
def _add_powers(
    channels: np.ndarray, counts: np.ndarray, origin: np.ndarray, powers: np.ndarray, products: np.ndarray
) -> None:
    for channel in range(len(channels)):
        values = channels[channel]
        shift = origin[channel]
        for index in range(len(counts)):
            values[index] -= shift
        total = squares = cubes = fourths = 0.0
        for index in range(len(counts)):
            weighted, square = counts[index] * values[index], values[index] * values[index]
            total += weighted
            squares += weighted * values[index]
            cubes += weighted * square
            fourths += weighted * square * values[index]
        for power, amount in enumerate((total, squares, cubes, fourths)):
            powers[channel, power] += amount
    for pair in range(len(_PAIRS)):
        first, second = channels[_PAIRS[pair, 0]], channels[_PAIRS[pair, 1]]
        total = 0.0
        for index in range(len(counts)):
            total += counts[index] * first[index] * second[index]
        products[pair] += total


def distinct_colours(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An image's colours, as (n, 3) uint8, and their pixel counts, as (n,) uint32, in no particular order."""
    pixels = interleaved_rows(rgb)
    most_pages = min(_PAGES, pixels.size // 3)
    cubes = np.empty(most_pages, np.uint32)
    counters = np.empty((most_pages + 1) * _PAGE_SIZE, np.uint32)
    pages = _count_colours(
        pixels, np.empty(rgb.shape[1], np.uint32), np.zeros(_PAGES, np.uint32), cubes, counters
    )
    counters = counters[_PAGE_SIZE : (pages + 1) * _PAGE_SIZE]
    colours = np.empty((np.count_nonzero(counters) + 1, 3), np.uint8)
    distinct = _gather_colours(cubes, counters, colours)
    return colours[:distinct], counters[:distinct]


@njit(cache=True)
def _count_colours(
    pixels: np.ndarray, keys: np.ndarray, page_starts: np.ndarray, cubes: np.ndarray, counters: np.ndarray
) -> int:
    pages = 0
    for y in range(len(pixels)):
        row = pixels[y]
        for x in range(len(keys)):
            red, green, blue = row[3 * x], row[3 * x + 1], row[3 * x + 2]
            cube = (red >> 2) << 12 | (green >> 2) << 6 | blue >> 2
            keys[x] = cube << 6 | (red & 3) << 4 | (green & 3) << 2 | blue & 3
        for x in range(len(keys)):
            key = keys[x]
            start = page_starts[key >> 6]
            if start == 0:
                cubes[pages] = key >> 6
                pages += 1
                start = page_starts[key >> 6] = np.uint32(pages * _PAGE_SIZE)
                for slot in range(_PAGE_SIZE):
                    counters[start + slot] = 0
            counters[start + (key & 63)] += 1
    return pages


@njit(cache=True)
def _gather_colours(cubes: np.ndarray, counters: np.ndarray, colours: np.ndarray) -> int:
    """Moves the counts above 0 to the front. `colours` needs a spare row, which avoids a branch."""
    distinct = 0
    for page in range(len(counters) // _PAGE_SIZE):
        cube = cubes[page]
        for slot in range(_PAGE_SIZE):
            count = counters[page * _PAGE_SIZE + slot]
            counters[distinct] = count
            colours[distinct, 0] = (cube >> 12) << 2 | slot >> 4
            colours[distinct, 1] = (cube >> 6 & 63) << 2 | slot >> 2 & 3
            colours[distinct, 2] = (cube & 63) << 2 | slot & 3
            distinct += count > 0
    return distinct


def coherence_vector(rgb: np.ndarray) -> np.ndarray:
    """The colour coherence vector of Pass, Zabih and Miller (1996), of shape (54,).

    For each of 27 colours, it holds the share of the image in small and in large 8-connected regions of that
    colour.
    """
    colours = _quantise(rgb, _COHERENCE_LEVELS)
    starts, parents, areas = np.empty((3, 2 * (colours.shape[1] + 1)), np.uint32)
    totals = np.zeros((_COHERENCE_LEVELS**3, 2), np.int64)
    _count_region_areas(colours, starts, parents, areas, np.empty(len(starts), np.uint8), totals)
    return totals.ravel() / colours.size


@njit(cache=True)
def _count_region_areas(
    colours: np.ndarray,
    starts: np.ndarray,
    parents: np.ndarray,
    areas: np.ndarray,
    run_colours: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Union-find over runs of one colour, holding two rows of runs in alternate halves of the arrays.

    A region's root, which holds its area, always moves to its newest run. So any area still held by the
    row above belongs to a region that has ended, and no image of labels is needed.
    """
    height, width = colours.shape
    above_first = above_end = 0
    for y in range(height + 1):
        first = end = (y % 2) * (width + 1)
        if y < height:
            row = colours[y]
            previous = np.uint8(255)
            for x in range(width):
                starts[np.uint32(end)] = x
                end += row[x] != previous
                previous = row[x]
            starts[end] = width
            above = np.uint64(above_first)
            for run in range(np.uint64(first), np.uint64(end)):
                start, stop = starts[run], starts[run + np.uint64(1)]
                colour = run_colours[run] = row[start]
                parents[run] = run
                area = np.int64(stop) - start
                while above < above_end:
                    if run_colours[above] == colour:
                        root = above
                        while parents[root] != root:
                            parent = np.uint64(parents[root])
                            parents[root] = run
                            root = parent
                        if root != run:
                            parents[root] = run
                            area += areas[root]
                            areas[root] = 0
                    if starts[above + np.uint64(1)] > stop:
                        break
                    above += np.uint64(1)
                # Step back to the run over this one's last pixel: it touches the next run by a corner.
                if y > 0 and (above == above_end or starts[above] == stop):
                    above -= np.uint64(1)
                areas[run] = area
        for ended in range(np.uint64(above_first), np.uint64(above_end)):
            totals[run_colours[ended], np.uint8(areas[ended] >= _COHERENT_AREA)] += areas[ended]
        above_first, above_end = first, end


def correlogram(rgb: np.ndarray) -> np.ndarray:
    """The colour autocorrelogram of Huang et al. (1997), of shape (128,).

    For two distances and 64 colours, it holds the probability that the pixel that far along a row or column
    has the same colour. Absent colours get 0.
    """
    colours = _quantise(rgb, _CORRELOGRAM_LEVELS)
    tables = np.zeros((_TABLES, _CORRELOGRAM_COLOURS, 4, 4), np.int64)
    width = colours.shape[1]
    outside = np.full(width + _FAR, _CORRELOGRAM_COLOURS, np.uint8)
    _count_matches(colours, outside, outside.copy(), np.empty(width, np.uint16), tables.ravel())
    counts = tables.sum(axis=0)
    pixels = counts.sum(axis=(1, 2))
    chances = []
    for distance, by_matches in zip(_DISTANCES, (counts.sum(axis=2), counts.sum(axis=1)), strict=True):
        edges = colours[:distance], colours[-distance:], colours[:, :distance], colours[:, -distance:]
        beyond_edge = np.bincount(np.concatenate(edges, axis=None), minlength=_CORRELOGRAM_COLOURS)
        chances.append(ratio(2 * by_matches @ np.arange(4), 4 * pixels - beyond_edge))
    return np.concatenate(chances)


@njit(cache=True)
def _count_matches(
    colours: np.ndarray, outside: np.ndarray, row: np.ndarray, keys: np.ndarray, tables: np.ndarray
) -> None:
    """Counts pixels by colour, and by how many near and far neighbours to the right and below match."""
    height, width = colours.shape
    for y in range(height):
        near = colours[y + _NEAR] if y + _NEAR < height else outside
        far = colours[y + _FAR] if y + _FAR < height else outside
        for x in range(width):
            row[x] = colours[y, x]
        for x in range(width):
            colour = row[x]
            near_matches = (row[x + _NEAR] == colour) + (near[x] == colour)
            far_matches = (row[x + _FAR] == colour) + (far[x] == colour)
            keys[x] = colour << 4 | near_matches << 2 | far_matches
        for x in range(width):
            tables[(x % _TABLES) * _CORRELOGRAM_COLOURS * 16 + keys[x]] += 1


def _quantise(rgb: np.ndarray, levels: int) -> np.ndarray:
    """Each pixel's colour number when every channel is cut into `levels` equal steps; blue counts fastest."""
    colours = np.empty(rgb.shape[:2], np.uint8)
    _quantise_pixels(interleaved_rows(rgb).ravel(), np.uint8(levels), colours.ravel())
    return colours


@njit(cache=True)
def _quantise_pixels(pixels: np.ndarray, steps: np.uint8, colours: np.ndarray) -> None:
    for index in range(len(colours)):
        # The narrow types put more pixels in each vector instruction.
        colour = np.uint8(0)
        for channel in range(3):
            colour = np.uint8(colour * steps + np.uint8(np.uint16(pixels[3 * index + channel] * steps) >> 8))
        colours[index] = colour
