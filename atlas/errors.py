"""The one family of domain errors. Commands print them, and the API maps them to HTTP."""


class MarkerlensError(Exception):
    """A failure that the user can act on. The message names the cause."""


class InputError(MarkerlensError):
    """A file, row or option is wrong or ambiguous."""


class LimitError(InputError):
    """Input is past a stated limit."""


class ConflictError(MarkerlensError):
    """Someone else changed the same thing first."""


class AtlasUnavailableError(MarkerlensError):
    """The sync cannot continue for now. `seconds` is the pause that the server asked for, or 0."""

    def __init__(self, reason: str, *, seconds: float = 0) -> None:
        super().__init__(f"{reason}. What was fetched is kept, and the next sync goes on from there")
        self.seconds = seconds
