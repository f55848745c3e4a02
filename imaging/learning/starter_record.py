"""The fields that the starter model was trained on, so that it is never scored on them.

`python -m imaging.learning.starter_record SAMPLES/fields` writes the record again.
"""

import csv
import hashlib
import json
import sys
from pathlib import Path

from imaging.learning.model_file import SEEN_DIGITS

RECORD = Path(__file__).with_suffix(".json")


def starter_record() -> dict[str, list[str]]:
    return json.loads(RECORD.read_text())


def record_of_samples(root: Path) -> dict[str, list[str]]:
    """The name of every labelled field under `root`, and the hashes of its files."""
    fields = [
        (labels.parent, row["field"])
        for labels in root.glob("*/labels.csv")
        for row in csv.DictReader(labels.read_text().splitlines())
    ]
    files = (path for folder, name in fields for path in folder.glob(f"{name}[._]*"))
    return {
        "names": sorted({name for _, name in fields}),
        "files": sorted({hashlib.sha256(path.read_bytes()).hexdigest()[:SEEN_DIGITS] for path in files}),
    }


if __name__ == "__main__":
    RECORD.write_text(json.dumps(record_of_samples(Path(sys.argv[1]))) + "\n")
