import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def samples():
    """The folder of real sample data."""
    folder = Path(os.environ.get("MARKERLENS_SAMPLES", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no sample data: set MARKERLENS_SAMPLES to its folder")
    return folder
