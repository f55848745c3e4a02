"""Tests keep their state in a temporary home, whatever the environment names."""

import atexit
import os
import shutil
import tempfile

from markerlens.environment import configure_process

for name in [*os.environ]:
    is_for_tests = name.startswith(("MARKERLENS_TEST", "MARKERLENS_SAMPLES"))
    if name in ("DATABASE_URL", "REDIS_URL") or (name.startswith("MARKERLENS_") and not is_for_tests):
        del os.environ[name]
os.environ["MARKERLENS_HOME"] = tempfile.mkdtemp(prefix="markerlens-tests-")
atexit.register(shutil.rmtree, os.environ["MARKERLENS_HOME"], ignore_errors=True)
os.environ["MARKERLENS_ATLAS_URL"] = "unset"  # No address, so a test that forgets its mirror reaches nothing.
configure_process()

if os.environ.get("MARKERLENS_TEST_DATABASE") == "postgresql":
    from tests.support.servers import Postgres

    _postgres = Postgres().start()
    atexit.register(_postgres.remove)
    os.environ["DATABASE_URL"] = _postgres.url("postgres")

from markerlens.settings import *  # noqa: E402, F403
from markerlens.settings import DATABASES  # noqa: E402

if "DATABASE_URL" not in os.environ:
    DATABASES["default"]["TEST"] = {"NAME": DATABASES["default"]["NAME"]}  # A file, which workers can share.
