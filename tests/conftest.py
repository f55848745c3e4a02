import os
import signal
from pathlib import Path

import pytest
from django.db import connection

from tests.support.cohorts import write_cohort
from tests.support.installation import CHECKOUT, Installation
from tests.support.loopback_atlas import LoopbackAtlas
from tests.support.servers import Postgres, Redis

NO_SAMPLES = "no sample data: set MARKERLENS_SAMPLES to its folder"


def pytest_sessionstart():
    """A shell ignores Ctrl-C in background jobs, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
            item.add_marker("database")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if (
        report.skipped
        and os.environ.get("MARKERLENS_TEST_NO_SKIPS")
        and NO_SAMPLES not in str(report.longrepr)
    ):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def samples():
    """The folder of real sample data."""
    folder = Path(os.environ.get("MARKERLENS_SAMPLES", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(NO_SAMPLES)
    return folder


@pytest.fixture(scope="session")
def postgres():
    server = Postgres().start()
    yield server
    server.remove()


@pytest.fixture
def redis():
    server = Redis().start()
    yield server
    server.stop()


@pytest.fixture
def atlas(settings, monkeypatch):
    """A loopback mirror, which this process and the installations made after it sync from."""
    mirror = LoopbackAtlas()
    settings.ATLAS_URL, settings.ATLAS_RATE = mirror.url, 1000
    monkeypatch.setenv("MARKERLENS_ATLAS_URL", mirror.url)
    monkeypatch.setenv("MARKERLENS_ATLAS_RATE", "1000")
    monkeypatch.setattr("atlas.sync.client.FIRST_BACKOFF_SECONDS", 0.002)
    yield mirror
    mirror.stop()


@pytest.fixture
def embedded(tmp_path):
    """A new installation on SQLite and the folder broker."""
    installation = Installation(tmp_path / "home")
    yield installation
    installation.stop()


@pytest.fixture
def on_servers(tmp_path, postgres, redis):
    """A new installation on PostgreSQL and Redis."""
    installation = Installation(tmp_path / "home", DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url)
    yield installation
    installation.stop()


@pytest.fixture
def alongside(transactional_db, settings):
    """Runs commands, such as workers, on the database and files that the test itself uses."""
    variables = {"DATABASE_URL": "sqlite:///{NAME}".format(**connection.settings_dict)}
    if connection.vendor == "postgresql":
        variables["DATABASE_URL"] = "postgresql://{USER}@{HOST}:{PORT}/{NAME}".format(
            **connection.settings_dict
        )
    installation = Installation(settings.HOME, **variables)
    yield installation
    installation.stop()


@pytest.fixture(scope="session")
def small_sheet(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), {"UP": (0, 3), "SAME": (2, 2)})
