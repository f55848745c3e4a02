"""Times `markerlens screen` on a simulated database the size of the Atlas, up to the finished report.

python -m benchmarks.screen_database
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from benchmarks.command_timing import time_command
from benchmarks.machine import describe_machine
from tests.support.installation import Installation
from tests.support.servers import Postgres

FILL = "from benchmarks.large_database import fill_images; fill_images({proteins})"


def main() -> None:
    parser = argparse.ArgumentParser(description="Times a screen of a simulated database.")
    parser.add_argument("--proteins", type=int, default=16_000, help="each has 25 cores")
    proteins, postgres = parser.parse_args().proteins, Postgres().start()
    print(f"{describe_machine()}. {proteins:,} proteins of 25 cores.\n")
    print("| Database | Run | Seconds | Peak MB |\n|---|---|---|---|")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            server = Installation(Path(scratch, "server"), DATABASE_URL=postgres.new_database())
            server.run("shell", "-c", FILL.format(proteins=proteins))
            embedded = Installation(Path(scratch, "embedded"))
            server.run("backup", embedded.home)
            for name, installation in (("SQLite", embedded), ("PostgreSQL", server)):
                os.environ.update(installation.environment)
                for run in ("First", "Second, compared with the first"):
                    started = time.monotonic()
                    peak = time_command(["screen", "--out", Path(scratch, "out")]).peak_megabytes
                    print(f"| {name} | {run} | {time.monotonic() - started:.1f} | {peak:.0f} |", flush=True)
    finally:
        postgres.remove()


if __name__ == "__main__":
    main()
