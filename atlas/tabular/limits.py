from atlas.errors import LimitError

MAX_ROWS = 2_000_000
MAX_BYTES = 500_000_000


def check_size(name: str, *, size: int = 0, rows: int = 0) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{name} holds more than the limit of {MAX_BYTES // 1_000_000} MB")
    if rows > MAX_ROWS:
        raise LimitError(f"{name} has more than the limit of {MAX_ROWS:,} rows")
