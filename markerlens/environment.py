"""What every process sets before it imports Django or a numerical library."""

import os
from pathlib import Path

from atlas.storage.home import home_folder

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def configure_process() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "markerlens.settings")
    # Work is spread over processes; threads on top oversubscribe the cores and do not survive a fork.
    for variable in THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")
    # Numba caches beside the code or in the user's folder, and fails at import if it can do neither.
    if not os.access(Path.home(), os.W_OK):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(home_folder() / "compiled"))
