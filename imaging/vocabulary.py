"""The classes that Markerlens predicts, in the order of every probability vector."""

LEVELS = ("not_detected", "low", "medium", "high")
TISSUE_LOCATIONS = ("cytoplasmic", "both", "nuclear")
INTENSITIES = ("negative", "weak", "moderate", "strong")
QUANTITIES = ("none", "<25%", "75%-25%", ">75%")

ATLAS_LOCATIONS_BY_PATTERN = {
    "nucleus": ("nucleoplasm", "nucleus", "nuclear speckles", "nuclear bodies", "nuclear membrane"),
    "nucleoli": ("nucleoli", "nucleoli fibrillar center", "nucleoli rim"),
    "golgi": ("golgi apparatus",),
    "mitochondria": ("mitochondria",),
    "cytosol": ("cytosol",),
    "plasma_membrane": ("plasma membrane", "cell junctions"),
    "cytoskeleton": (
        "microtubules",
        "microtubule ends",
        "intermediate filaments",
        "actin filaments",
        "focal adhesion sites",
    ),
    "er": ("endoplasmic reticulum",),
    "centrosome": ("centrosome", "centriolar satellite", "microtubule organizing center"),
    "punctate": (
        "vesicles",
        "vesicles and punctate cytosolic patterns",
        "peroxisomes",
        "endosomes",
        "lysosomes",
        "lipid droplets",
        "cytoplasmic bodies",
    ),
}
PATTERNS = tuple(ATLAS_LOCATIONS_BY_PATTERN)

_PATTERN_BY_NAME = {
    name: pattern for pattern, names in ATLAS_LOCATIONS_BY_PATTERN.items() for name in (pattern, *names)
}


def pattern_of(location: str) -> str | None:
    """The pattern that an Atlas location (or a pattern's own name) belongs to; rare locations have none."""
    return _PATTERN_BY_NAME.get(location.strip().lower())
