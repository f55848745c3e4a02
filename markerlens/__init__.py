"""Settings, URLs and the console script."""

from imaging.versions import RELEASE

__version__ = RELEASE
