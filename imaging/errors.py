"""The error for an input that cannot be analysed."""


class ImageError(Exception):
    """An input cannot be analysed as given. The message names the cause and, where there is one, the fix."""
