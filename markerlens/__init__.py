"""Settings, URLs and the console script."""

__version__ = "0.1.0"
