import os
import signal
from functools import partial
from multiprocessing import get_context
from operator import call

from atlas.files.processes import map_in_order


def test_an_input_that_kills_its_process_costs_only_itself():
    inputs = [partial(abs, -1), partial(signal.raise_signal, signal.SIGKILL), partial(abs, -3)]
    assert list(map_in_order(call, inputs, jobs=2, if_killed="killed")) == [1, "killed", 3]


def test_workers_use_one_thread_and_the_caller_keeps_its_own(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert list(map_in_order(os.getenv, ["OMP_NUM_THREADS"] * 2, jobs=2, if_killed=None)) == ["1", "1"]
    assert "OMP_NUM_THREADS" not in os.environ


def test_it_works_inside_the_callers_own_pool():
    source = "list(map_in_order(abs, [-1, -2], jobs=2, if_killed=None))"
    with get_context("spawn").Pool(1) as pool:
        assert pool.apply(eval, (source, {"map_in_order": map_in_order})) == [1, 2]
