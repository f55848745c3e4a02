import pytest

from tests.support.cohorts import write_cohort


@pytest.fixture(scope="session")
def small_sheet(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), {"UP": (0, 3), "SAME": (2, 2)})
