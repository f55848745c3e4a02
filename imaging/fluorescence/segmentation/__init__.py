"""Finds the nuclei and cells of a field."""

from imaging.fluorescence.segmentation.field import segment_field

__all__ = ["segment_field"]
