"""Raise a number whenever masks, scores or features change: stored images are then analysed again."""

FIELD_ANALYSIS_VERSION = 1
CORE_ANALYSIS_VERSION = 1
