"""Commands meet bad files while the system caps their memory and processor time."""

import gzip
import io
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from tests.imaging.io.test_bad_files import FILES, with_size
from tests.support.installation import Installation

CAPS = {resource.RLIMIT_DATA: 1200 << 20, resource.RLIMIT_CPU: 240}
MEGABYTE = gzip.compress(bytes(1 << 20))


def capped(home, *arguments):
    def cap():
        for kind, limit in CAPS.items():
            resource.setrlimit(kind, (limit, limit))

    command = [sys.executable, "-m", "markerlens", *map(str, arguments)]
    done = subprocess.run(
        command, env=Installation(home).environment, capture_output=True, text=True, preexec_fn=cap
    )
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert "MemoryError" not in done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("kind", ["fields", "tissue"])
def test_each_bad_image_gets_its_reason(tmp_path, kind):
    not_numbers, noise = io.BytesIO(), io.BytesIO()
    tifffile.imwrite(not_numbers, np.full((128, 128, 3), np.nan, np.float32), photometric="rgb")
    Image.effect_noise((256, 256), 64).convert("RGB").save(noise, "JPEG")
    files = {
        "empty.png": (b"", "empty"),
        "cut.jpg": (noise.getvalue()[:9000], "cut off"),
        "text.tif": (b"gene,antibody", "not a"),
        "vast.png": (with_size(FILES["colour PNG"], 60_000), "limit"),
        "wide.jpg": (with_size(FILES["JPEG"], 60_000), "limit"),
        "tall.tif": (with_size(FILES["TIFF"], 60_000), "limit"),
        "packed.tif.gz": (gzip.compress(FILES["TIFF"]) + MEGABYTE * 4000, "over 512 MB"),
        "unknown.tif": (not_numbers.getvalue(), ""),
    }
    (folder := tmp_path / "images").mkdir()
    for name, (data, _) in files.items():
        (folder / name).write_bytes(data)
    capped(tmp_path / "home", "analyze", kind, folder, "--out", tmp_path / "out", "--jobs", 1)
    table = pd.read_csv(tmp_path / "out" / f"{kind}.csv", index_col=0)
    table.index = table.index.str.split(".").str[0]
    for name, (_, cause) in files.items():
        status, reason = table.loc[name.split(".")[0], ["status", "reason"]]
        assert status in ("failed", "unusable")
        assert cause in reason


def test_tables_and_xml_that_would_fill_the_memory_are_refused(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (xml := tmp_path / "gene.xml").write_text(
        f'<?xml version="1.0"?><!DOCTYPE proteinAtlas [<!ENTITY e0 "text">{entities}]>'
        "<proteinAtlas><entry><name>&e10;</name></entry></proteinAtlas>"
    )
    (table := tmp_path / "scores.csv.gz").write_bytes(gzip.compress(b"gene,antibody\n") + MEGABYTE * 4000)
    assert "entit" in capped(tmp_path / "home", "ingest", xml).lower()
    assert "limit of 500 MB" in capped(
        tmp_path / "home", "screen", "--scores", table, "--out", tmp_path / "out"
    )
