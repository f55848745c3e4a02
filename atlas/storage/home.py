"""The folder that holds an installation's state."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

DEMO_FOLDER = "demo"
SERVER_VARIABLES = ("DATABASE_URL", "REDIS_URL", "MARKERLENS_S3_BUCKET")


def home_folder() -> Path:
    return Path(os.environ.get("MARKERLENS_HOME") or "~/.markerlens").expanduser().resolve()


def create_home() -> Path:
    home = home_folder()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key() -> str:
    """The key that signs sessions, generated once per home."""
    path = create_home() / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            with suppress(FileExistsError):  # Another process won the race, so its key is used.
                os.link(draft.name, path)
    return path.read_text()


def switch_to_demo_home() -> None:
    """Point this process and its children at the demo's own database, broker and files."""
    os.environ["MARKERLENS_HOME"] = str(home_folder() / DEMO_FOLDER)
    for variable in SERVER_VARIABLES:
        os.environ.pop(variable, None)
