from atlas.errors import MarkerlensError


class FetchError(MarkerlensError):
    """One file could not be fetched. The sync goes on with the next."""


class AbsentError(FetchError):
    """The server has no such file."""


class WebPageError(FetchError):
    """A web page came in place of the file, whatever its status said."""


class AtlasUnavailableError(MarkerlensError):
    """The sync cannot go on for now. `seconds` is how long the server asked to be left alone, if it did."""

    def __init__(self, reason: str, *, seconds: float = 0) -> None:
        super().__init__(f"{reason}. What was fetched is kept, and the next sync goes on from there")
        self.seconds = seconds
