"""Adapts the scorer to a lab: tissue types from a curator's strokes, and thresholds from control cores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from imaging.errors import ImageError
from imaging.planes import resize_mask
from imaging.tissue.grading import MIN_POSITIVE_CELLS, MIN_POSITIVE_SHARE, QUARTER
from imaging.tissue.options import DEFAULT_THRESHOLDS, TISSUE_TYPES, Thresholds
from imaging.tissue.section import Section
from imaging.tissue.tissue_types import TYPES, type_planes
from imaging.vocabulary import INTENSITIES

type Correction = tuple[tuple[float, ...], ...]

SAMPLES = 3000
"""The most pixels that a fit reads of each painted type, and of the unpainted tissue of each type."""
ANCHOR = 0.5
"""The weight of one type's unpainted tissue, against that of one type's strokes. Under 1, strokes win."""
PENALTY = 0.005
"""On the squared weights of the standardised features."""

MARGIN = 1.15
"""The factor by which a threshold clears a control."""
MIN_THRESHOLD = 0.05
"""Optical density. Haematoxylin and JPEG noise alone reach about this."""


@dataclass(frozen=True)
class Stroke:
    """A line of a round brush. `points` are (x, y), and they and `radius` are in the image's pixels."""

    tissue_type: str
    radius: float
    points: Sequence[Sequence[float]]


@dataclass(frozen=True)
class TypeSurvey:
    """What the network makes of a core, which is all that teaching needs of its pixels."""

    values: np.ndarray
    """A row for each pixel of `tissue`: each type's logit, and then the features."""
    tissue: np.ndarray
    """A mask that covers the image."""
    size: np.ndarray
    """The image's width and height."""

    def type_map(self, correction: Correction) -> np.ndarray:
        """As `map_types` gives it."""
        types = np.zeros(self.tissue.shape, np.uint8)
        types[self.tissue] = 1 + _logits(self.values, np.array(correction, np.float32)).argmax(axis=1)
        return types

    def painted(self, strokes: Sequence[Stroke]) -> np.ndarray:
        """For each row of `values`, 1 + the index of the last type that was painted on it, or 0."""
        canvas, zoom = np.zeros(self.tissue.shape, np.uint8), self.tissue.shape[::-1] / self.size
        for stroke in strokes:
            points = (np.array([stroke.points[0], *stroke.points]) * zoom).astype(np.int32)
            width = max(1, round(2 * stroke.radius * zoom[0]) - 1)
            cv2.polylines(canvas, [points], False, 1 + TISSUE_TYPES.index(stroke.tissue_type), width)
        return canvas[self.tissue]


def survey_types(section: Section) -> TypeSurvey:
    planes = type_planes(section, features=True)
    tissue = resize_mask(section.whole_tissue, planes.shape[1:])
    return TypeSurvey(
        planes[:, tissue].T.astype(np.float16),
        tissue,
        np.array([section.pyramid.width, section.pyramid.height]),
    )


def fit_correction(cores: Sequence[tuple[TypeSurvey, Sequence[Stroke]]]) -> Correction:
    """The `type_correction` that follows the strokes on these cores, and changes little else.

    It is a multinomial logistic regression on the network's features, with the network's logits as offset.
    Each painted type weighs the same, however much of it was painted. Unpainted tissue is lightly held to the
    network's answer, or strokes of one type would turn everything into that type. Add some cores with no
    strokes, so that tissue unlike the painted cores is held too.
    """
    values = np.concatenate([survey.values for survey, _ in cores])
    labels = np.concatenate([survey.painted(strokes) for survey, strokes in cores]).astype(int) - 1
    if labels.max() < 0:
        raise ImageError("The strokes miss the tissue")
    answers, groups = values[:, :TYPES].argmax(axis=1), []
    for index in range(TYPES):
        if len(painted := _sample(values, labels == index)):
            groups.append((painted, np.tile(np.eye(TYPES)[index], (len(painted), 1)) / len(painted)))
        if len(rest := _sample(values, (labels < 0) & (answers == index))):
            # A type that the network sees in under a tenth of the tissue may be mostly its mistakes.
            weight = ANCHOR * min(1, 10 * np.mean(answers == index))
            groups.append((rest, weight * softmax(rest[:, :TYPES], axis=1) / len(rest)))
    rows, targets = (np.concatenate(parts) for parts in zip(*groups, strict=True))
    mean, spread = rows[:, TYPES:].mean(axis=0), rows[:, TYPES:].std(axis=0)
    spread = np.maximum(spread, 0.1 * spread.mean() + 1e-6)  # A feature may be silent on these cores alone.
    design = np.column_stack([(rows[:, TYPES:] - mean) / spread, np.ones(len(rows))])
    mass = targets.sum(axis=1, keepdims=True)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(rows[:, :TYPES] + design @ flat.reshape(TYPES, -1).T, axis=1)
        slope = (mass * np.exp(logs) - targets).T @ design
        return PENALTY / 2 * flat @ flat - np.sum(targets * logs), PENALTY * flat + slope.ravel()

    start = np.zeros(TYPES * design.shape[1])
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x.reshape(TYPES, -1)
    slopes = fitted[:, :-1] / spread
    return tuple(map(tuple, np.column_stack([slopes, fitted[:, -1] - slopes @ mean]).round(6).tolist()))


def _logits(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if not weights.size:
        return values[:, :TYPES]
    return values[:, :TYPES] + values[:, TYPES:] @ weights[:, :-1].T + weights[:, -1]


def _sample(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Up to SAMPLES of the chosen rows, evenly spaced so that the same strokes give the same fit."""
    rows = np.flatnonzero(chosen)
    return values[rows[np.linspace(0, len(rows) - 1, min(len(rows), SAMPLES)).astype(int)]].astype(float)


@dataclass(frozen=True)
class Control:
    """A core whose intensity, one of INTENSITIES, is known. `dab` is that of its counted cells."""

    name: str
    intensity: str
    dab: np.ndarray

    @property
    def grade(self) -> int:
        return INTENSITIES.index(self.intensity)

    def reading(self, background: float) -> float:
        """The DAB that decides its intensity: of a negative's darkest cells, or of a typical stained cell."""
        dab = np.sort(self.dab)[::-1]
        fewest = max(MIN_POSITIVE_CELLS, MIN_POSITIVE_SHARE * len(dab))
        stained = np.count_nonzero(dab >= background)
        if self.grade == 0:
            rank = fewest
        elif stained >= 2 * fewest:
            rank = min(stained / 2, QUARTER * len(dab))
        else:
            rank = QUARTER * len(dab)
        return float(dab[min(int(np.ceil(rank)), len(dab)) - 1])


def propose_thresholds(controls: Sequence[Control], present: Thresholds) -> Thresholds:
    """Thresholds that tell these controls apart. Raises ImageError if none can.

    The first lies just above the negative controls. Another lies midway, by ratio, between the controls of
    its two intensities. Where those are not both given, it stays at `present` as far as the controls allow.
    """
    negatives = [control.reading(0) for control in controls if control.grade == 0]
    background = max(MARGIN * max(negatives), MIN_THRESHOLD) if negatives else present[0]
    readings = sorted(
        ((control, control.reading(background)) for control in controls), key=lambda pair: pair[0].grade
    )
    _check_controls(readings)
    thresholds: list[float] = []
    for grade, value in enumerate((background, *present[1:]), start=1):
        below = [(dab, control.grade) for control, dab in readings if control.grade < grade]
        above = [(dab, control.grade) for control, dab in readings if control.grade >= grade]
        (low, low_grade), (high, high_grade) = max(below, default=(0, -1)), min(above, default=(np.inf, 4))
        # Each threshold that lies between this one and a control needs room too.
        floor = max(low * MARGIN ** (grade - low_grade), MARGIN * thresholds[-1] if thresholds else 0)
        ceiling = high / MARGIN ** (high_grade - grade + 1)
        is_bracketed = bool(below and above) and (low_grade, high_grade) == (grade - 1, grade) and grade > 1
        if is_bracketed or floor > ceiling:
            low = max([low, *thresholds])
            value = low * (high / low) ** (1 / (high_grade - grade + 2))
        else:
            value = min(max(value, floor), ceiling)
        thresholds.append(round(value, 3))
    first, second, third = thresholds
    return first, second, third


def _check_controls(readings: Sequence[tuple[Control, float]]) -> None:
    """`readings` are in rising order of intensity."""
    for (paler, low), (darker, high) in combinations(readings, 2):
        if paler.grade < darker.grade and high < 1.05 ** (darker.grade - paler.grade) * low:
            raise ImageError(
                f"The controls contradict each other: {darker.name} is marked {darker.intensity}, but "
                f"its DAB ({high:.2f}) is not clearly above that of {paler.name} ({low:.2f}), which is "
                f"marked {paler.intensity}"
            )
    for control, dab in readings:
        if control.grade and dab < MIN_THRESHOLD * MARGIN**control.grade:
            raise ImageError(
                f"{control.name} is marked {control.intensity}, but it has almost no DAB ({dab:.2f})"
            )
        if not control.grade and dab > DEFAULT_THRESHOLDS[-1]:
            raise ImageError(
                f"{control.name} is marked negative, but some of its cells are strongly stained "
                f"(DAB {dab:.2f}). Choose another core, or draw a region that leaves them out"
            )
