"""Maps epithelium, stroma, immune cells and other tissue."""

import numpy as np

from imaging.planes import blur, resize_mask
from imaging.tissue.cells import shows_nuclei
from imaging.tissue.networks import TYPE_STRIDE, describe_tissue, run_network, shrunk, strips
from imaging.tissue.options import TISSUE_TYPES
from imaging.tissue.section import Section

MARGIN = 32
SMOOTHING = 1.5
COARSE_PREFERENCE = 1.0
TYPES = len(TISSUE_TYPES)
FEATURES = 32


def type_planes(section: Section, *, features: bool = False) -> np.ndarray:
    """Planes of 6 microns a pixel that cover the image: each type's logit and, if asked, the features."""
    shape = section.nuclei.shape[1:]
    planes = np.zeros((TYPES + FEATURES * features, *(side // TYPE_STRIDE for side in shape)), np.float32)
    for (rows, columns), own in strips(section.whole_tissue, shape, margin=MARGIN):
        answer = run_network("tissue-types", describe_tissue(section.nuclei[:, rows, columns]))
        place = planes[:, shrunk(own, TYPE_STRIDE), shrunk(columns, TYPE_STRIDE)]
        place[:] = answer[: len(planes), shrunk(own, TYPE_STRIDE, by=rows.start), : place.shape[2]]
    if not shows_nuclei(section):
        # Without nuclei dense tumour looks like lymphoid tissue, and only clear stroma can be left out.
        planes[0] = np.logaddexp(planes[0], planes[TISSUE_TYPES.index("immune")]) + COARSE_PREFERENCE
    # A type belongs to a neighbourhood. Judged alone, a large stained nucleus passes for epithelium.
    return np.stack([blur(plane, SMOOTHING) for plane in planes])


def map_types(section: Section, correction: tuple[tuple[float, ...], ...] = ()) -> np.ndarray:
    """A uint8 plane that covers the image: 0 where it is not scored, else 1 + the index in TISSUE_TYPES."""
    return types_of(type_planes(section, features=bool(correction)), section, correction)


def types_of(planes: np.ndarray, section: Section, correction: tuple[tuple[float, ...], ...]) -> np.ndarray:
    logits = planes[:TYPES]
    if correction:
        weights = np.array(correction, np.float32)
        logits = logits + np.tensordot(weights[:, :-1], planes[TYPES:], 1) + weights[:, -1, None, None]
    types = (logits.argmax(axis=0) + 1).astype(np.uint8)
    return types * resize_mask(section.tissue, types.shape)
