"""The release's number, and the versions of the two analyses."""

RELEASE = "0.2.0"

# Raise a number whenever masks, scores or features change: stored images are then analysed again.
FIELD_ANALYSIS_VERSION = 1
CORE_ANALYSIS_VERSION = 2
