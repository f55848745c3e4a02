from imaging.fluorescence.loading import LoadedField, load_field

__all__ = ["SEGMENTER_VERSION", "LoadedField", "load_field"]

SEGMENTER_VERSION = 1
