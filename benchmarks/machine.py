"""The machine and the data that a benchmark runs on."""

import os
import platform
import re
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent


def describe_machine() -> str:
    """One line to print above a benchmark's table."""
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, one thread used; "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def samples_folder() -> Path:
    """The folder of real sample data. Ends the benchmark if there is none."""
    folder = Path(os.environ.get("MARKERLENS_SAMPLES", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        raise SystemExit("No sample data: set MARKERLENS_SAMPLES to its folder.")
    return folder
