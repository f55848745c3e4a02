"""The Python interface, the console script, the settings and the URLs of every app."""

from imaging.versions import RELEASE

__version__ = RELEASE
