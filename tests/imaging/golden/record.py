"""Records what each analysis makes of the simulated images here: `python -m tests.imaging.golden.record`.

A record is named by its version in imaging/versions.py, and is never written again under the same one.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from imaging.versions import CORE_ANALYSIS_VERSION, FIELD_ANALYSIS_VERSION

HERE = Path(__file__).parent
RECORDS = {
    "fields": HERE / f"fields-{FIELD_ANALYSIS_VERSION}.json.gz",
    "tissue": HERE / f"tissue-{CORE_ANALYSIS_VERSION}.json.gz",
}
METHODS = {"default": ["--features"], "paper": []}


def outputs(kind, method):
    """Each column of each table that `analyze` writes, and the area of each label in each mask."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--method", method, "--jobs", "1", "--out", folder, *METHODS[method]]
        command = [sys.executable, "-m", "markerlens", "analyze", kind, HERE / kind / "sheet.csv", *options]
        subprocess.run(command, check=True, cwd=HERE.parents[2])
        columns = {
            f"{table.name}: {name}": values.tolist()
            for table in Path(folder).glob("*.csv")
            for name, values in pd.read_csv(table).items()
        }
        return columns | {
            mask.name: np.bincount(np.ravel(Image.open(mask))).tolist()
            for mask in Path(folder).glob("masks/*.png")
        }


if __name__ == "__main__":
    for kind, path in RECORDS.items():
        if path.exists():
            print(f"{path.name} stays. If the output has changed, raise its number in imaging/versions.py.")
            continue
        record = json.dumps({method: outputs(kind, method) for method in METHODS}, sort_keys=True)
        for outdated in HERE.glob(f"{kind}-*.json.gz"):
            outdated.unlink()
        path.write_bytes(gzip.compress(record.encode()))
        print(f"Wrote {path.name}")
