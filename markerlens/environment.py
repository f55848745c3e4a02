"""What each of Markerlens's own processes sets before it imports Django or a numerical library."""

import os
from pathlib import Path

from atlas.files.processes import use_one_thread
from atlas.storage.home import home_folder


def configure_process() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "markerlens.settings")
    use_one_thread()
    # Numba caches beside the code or in the user's folder, and fails at import if it can do neither.
    if not os.access(Path.home(), os.W_OK):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(home_folder() / "compiled"))
