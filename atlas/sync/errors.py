from atlas.errors import MarkerlensError


class AtlasUnavailableError(MarkerlensError):
    """The sync cannot continue for now. `seconds` is the pause that the server asked for, or 0."""

    def __init__(self, reason: str, *, seconds: float = 0) -> None:
        super().__init__(f"{reason}. What was fetched is kept, and the next sync goes on from there")
        self.seconds = seconds
