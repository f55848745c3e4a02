"""Finds the nuclei and cells of a field."""

from imaging.fluorescence.segmentation.field import METHODS, segment_field

__all__ = ["METHODS", "segment_field"]
