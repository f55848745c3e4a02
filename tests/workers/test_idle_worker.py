from tests.support.installation import Installation

SWEEP_AND_LIST_MODULES = """
import sys
import workers.management.commands.worker
from workers.tasks import sweep
sweep()
print(*sys.modules)
"""


def test_an_idle_worker_holds_no_numerical_library(tmp_path):
    modules = set(Installation(tmp_path).run("shell", "-c", SWEEP_AND_LIST_MODULES).stdout.split())
    assert "workers.jobs" in modules
    assert not modules & {"numpy", "pandas", "scipy", "onnxruntime"}
