"""The columns that describe a core, a field and a cell, in every table that has them."""

from imaging.vocabulary import LEVELS, PATTERNS, TISSUE_LOCATIONS

LEVEL_COLUMNS = [f"p_{level}" for level in LEVELS]
LOCATION_COLUMNS = [f"p_{location}" for location in TISSUE_LOCATIONS]
# What a screen reads from a core, and the whole of the core's score.
NUMBER_COLUMNS = ["level_score", *LEVEL_COLUMNS, *LOCATION_COLUMNS]
CORE_SCORE_COLUMNS = ["level", "level_score", "h_score", "location", *LEVEL_COLUMNS, *LOCATION_COLUMNS]
# What pathologists report of the counted cells. Each is an attribute of CoreScore.
CELL_SCORE_COLUMNS = [
    *("compartment", "counted_cells", "positive_percent", "weak_percent", "moderate_percent"),
    *("strong_percent", "allred", "membrane_grade", "epithelium_share"),
]
# What follows from the cells' grades, and so describes no level but the built-in scorer's.
GRADE_COLUMNS = [
    *("h_score", "stained_share", "positive_percent", "weak_percent", "moderate_percent", "strong_percent"),
    *("allred", "membrane_grade"),
]
TISSUE_CELL_COLUMNS = [
    *("cell", "x", "y", "tissue_type", "counted", "grade", "nucleus_dab", "cytoplasm_dab", "membrane_dab"),
]

PATTERN_COLUMNS = [f"p_{pattern}" for pattern in PATTERNS]
VARIATION_COLUMNS = [f"sd_{pattern}" for pattern in PATTERNS]
PATTERN_CALL_COLUMNS = ["patterns", "confidence", "uncertain", *PATTERN_COLUMNS]
FIELD_CELL_COLUMNS = ["cell", "x", "y", "area", "on_border", "patterns", *PATTERN_COLUMNS]

# The tables that `analyze` writes.
TISSUE_CSV = [
    *("image", "status", "reason", *CORE_SCORE_COLUMNS),
    *("intensity", "quantity", "stained_share", "cells", "flags", "pixel_size", "pixel_size_source"),
    *("target", *CELL_SCORE_COLUMNS),
]
FIELDS_CSV = [
    *("field", "status", "reason", "cells", *PATTERN_CALL_COLUMNS),
    *("flags", "pixel_size", "pixel_size_source", "channels", "projected_planes", *VARIATION_COLUMNS),
]
PROTEINS_CSV = [
    *("gene", "cell_line", "fields", "cells", "patterns", "confidence", "uncertain"),
    *("differs_between_cell_lines", *PATTERN_COLUMNS, *VARIATION_COLUMNS),
]
# Those of their columns that hold text, even where a value looks like a number or all are empty.
TEXT_RESULT_COLUMNS = {
    *("image", "field", "status", "reason", "flags", "pixel_size_source", "channels", "gene", "cell_line"),
    *("level", "location", "intensity", "quantity", "patterns", "locations", "differs_between_cell_lines"),
    *("target", "compartment", "tissue_type"),
}
