"""What an upload may hold. The limits on pixels and rows are those of the image and sheet readers."""

MAX_FILE_BYTES = 1 << 30
MAX_SHEET_BYTES = 32 << 20
MAX_REQUEST_BYTES = 4 << 30
MAX_REQUEST_FILES = 10_000
MAX_ARCHIVE_FILES = 100_000
MAX_UNPACKED_BYTES = 8 << 30
# Past its first 256 MB, an archive may unpack to this many times its own size.
MAX_PACKING_RATIO = 200
ANY_RATIO_BYTES = 256 << 20
MAX_PATH_LENGTH = 500


def size_text(size: int) -> str:
    return f"{size / (1 << 30):.3g} GB" if size >= 1 << 30 else f"{size / (1 << 20):.3g} MB"
