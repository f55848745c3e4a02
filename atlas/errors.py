"""The one family of domain errors. Commands print them, and the API maps them to HTTP."""


class MarkerlensError(Exception):
    """A failure that the user can act on. The message names the cause."""


class InputError(MarkerlensError):
    """A file, row or option is wrong or ambiguous."""


class LimitError(InputError):
    """Input is past a stated limit."""


class ConflictError(MarkerlensError):
    """Someone else changed the same thing first."""
