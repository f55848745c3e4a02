"""Named measurements of where a protein lies, per cell and per field. docs/field-features.md lists them."""

from imaging.fluorescence.features.measure import CELL_FAMILY, FEATURE_VERSION, FIELD_FAMILY, measure_field

__all__ = ["CELL_FAMILY", "FEATURE_VERSION", "FIELD_FAMILY", "measure_field"]
