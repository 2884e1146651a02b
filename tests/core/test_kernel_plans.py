import json
import subprocess
import sys
from importlib import import_module
from pkgutil import resolve_name

import numpy as np
import pytest

from rarebird.compute.isolation.byte_vectors import HAS_SHUFFLE
from rarebird.core import kernel_plans
from rarebird.core.kernel_worker import parse_type
from tests.core.record_plans import JOBS

SOURCE = """from rarebird.core.kernels import entry

@entry
def first(value):
    return value + 1

@entry
def second(values):
    return 2 * values[0]
"""


@pytest.fixture
def workers():
    return []


@pytest.fixture
def shop(workers, tmp_path, monkeypatch):
    """A module of two kernels, with a plan for them and an empty cache."""
    name = "planned_shop"
    (tmp_path / f"{name}.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    plan = {f"{name}:gone": [], f"{name}:first": ["int64"], f"{name}:second": ["float64 1 C"]}
    monkeypatch.setattr(kernel_plans, "_plans", lambda: {"sell auto": plan})
    monkeypatch.setattr(kernel_plans, "thread_count", lambda: 2)
    start = subprocess.Popen

    def start_and_note(*arguments, **options):
        workers.append(start(*arguments, **options))
        return workers[-1]

    monkeypatch.setattr(subprocess, "Popen", start_and_note)
    yield import_module(name)
    del sys.modules[name]


def test_on_a_first_run_a_worker_starts_before_any_kernel_is_called(shop, workers):
    with kernel_plans.compiling_ahead("sell", "auto"):
        assert workers[0].wait(60) == 0
        assert shop.first(1) == 2
    assert (len(workers), shop.first.stats.cache_hits.total()) == (1, 1)


def test_a_folder_that_only_seems_writable_is_no_sign_of_a_first_run(
    shop, workers, tmp_path, monkeypatch
):
    (tmp_path / "taken").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "taken"))
    with kernel_plans.compiling_ahead("sell", "auto"):
        assert not workers


def test_a_worker_compiles_the_rest_of_a_plan_and_then_ends(shop, workers):
    assert shop.first(0.5) == 1.5
    with kernel_plans.compiling_ahead("sell", "auto"):
        assert not workers
        assert shop.first(1) == 2
        [worker] = workers
        assert worker.wait(60) == 0
        assert shop.second(np.array([2.5])) == 5
    assert (shop.first.stats.cache_hits.total(), shop.second.stats.cache_hits.total()) == (0, 1)


def test_no_worker_outlives_a_job_that_fails_and_none_starts_for_a_cached_kernel(shop, workers):
    with pytest.raises(KeyboardInterrupt), kernel_plans.compiling_ahead("sell", "auto"):
        shop.first(1)
        raise KeyboardInterrupt
    assert [worker.returncode is None for worker in workers] == [False]
    del sys.modules[shop.__name__]
    with kernel_plans.compiling_ahead("sell", "auto"):
        assert import_module(shop.__name__).first(1) == 2
    assert len(workers) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rarebird.core.kernel_plans._WORKER", "print(flush=True); input(); exit(1)"),
        ("sys.executable", "/nowhere/python"),
        ("sys.executable", None),
    ],
)
def test_a_job_needs_no_worker(name, value, shop, monkeypatch):
    monkeypatch.setattr(name, value)
    with kernel_plans.compiling_ahead("sell", "auto"):
        assert (shop.first(1), shop.second(np.array([2.5]))) == (2, 5)


@pytest.mark.skipif(not HAS_SHUFFLE, reason="the plans are for CPUs with a byte shuffle")
@pytest.mark.parametrize("job", JOBS)
def test_a_plan_lists_kernels_as_its_job_calls_them(job):
    JOBS[job]()
    for name, signature in json.loads(kernel_plans.PLANS.read_bytes())[job].items():
        is_called = tuple(map(parse_type, signature)) in resolve_name(name).signatures
        assert is_called, f"{name} has changed: run python -m tests.core.record_plans"
