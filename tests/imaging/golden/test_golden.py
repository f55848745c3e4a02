"""Stored images are analysed again only when a version rises, so no output may change without one."""

import gzip
import json

import pytest

from tests.imaging.golden.record import METHODS, RECORDS, outputs

RECORD = "run `python -m tests.imaging.golden.record`"


def to_rounding(value):
    return pytest.approx(value, rel=1e-3, abs=1e-4, nan_ok=True) if isinstance(value, float) else value


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", RECORDS)
def test_an_analysis_changes_only_with_its_version(kind, method):
    assert RECORDS[kind].exists(), f"The version has changed: {RECORD}"
    recorded, now = json.loads(gzip.decompress(RECORDS[kind].read_bytes()))[method], outputs(kind, method)
    changed = {
        name: (values, now.get(name))
        for name, values in recorded.items()
        if now.get(name) != [to_rounding(value) for value in values]
    }
    assert not changed, f"The output has changed: raise the version in imaging/versions.py, and {RECORD}"
