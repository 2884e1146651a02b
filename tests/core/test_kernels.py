import gc
import os
import signal
import subprocess
import sys
import threading
from itertools import product

import numpy as np
import pytest

from rarebird.core.kernel_compiler import KernelCompiler
from rarebird.core.kernels import entry, inlined, inner

SOURCES = {
    "__init__": "",
    "unrelated": "",
    "constants": "FACTOR = 2\n",
    "callee": """from rarebird.core.kernels import inner
from shop import constants

@inner
def scaled(x):
    return x * constants.FACTOR
""",
    "caller": """from rarebird.core.kernels import entry
from shop.callee import (
    scaled,
)

@entry
def price(x):
    return scaled(x) + 1
""",
}
RUN = """from shop import unrelated
from shop.caller import price
print(price(10), "loaded" if price.stats.cache_hits else "compiled")
"""
# A later release, without the internals that our compiler and cache import.
UNTRIED = """import sys, numba
numba.version_info = numba.version_info._replace(short=(0, 999))
sys.modules["rarebird.core.kernel_cache"] = sys.modules["rarebird.core.kernel_compiler"] = None
"""


@pytest.mark.parametrize("prelude", ["", UNTRIED], ids=["tried", "untried"])
def test_a_cached_kernel_lasts_until_a_source_that_it_depends_on_changes(prelude, tmp_path):
    package = tmp_path / "shop"
    package.mkdir()
    for name, source in SOURCES.items():
        (package / f"{name}.py").write_text(source)

    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", prelude + RUN]
        return subprocess.check_output(command, cwd=tmp_path, env=env).split()

    assert run() == [b"21", b"compiled"]
    (package / "unrelated.py").write_text("FACTOR = 5\n")
    assert run() == [b"21", b"loaded"]
    (package / "constants.py").write_text("FACTOR = 30\n")
    assert run() == [b"301", b"compiled"]
    if not prelude:
        assert len(list((tmp_path / "cache").rglob("caller.price*"))) == 1


def test_two_writers_that_interleave_keep_each_signature_with_its_own_code(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def double(value):
        return 2 * value

    first, second, later = entry(double), entry(double), entry(double)
    replace = os.replace

    def let_the_other_go_first(*paths):
        monkeypatch.setattr(os, "replace", replace)
        second(1.5)
        replace(*paths)

    monkeypatch.setattr(os, "replace", let_the_other_go_first)
    first(2)
    assert second.signatures
    assert (later(2), later(1.5)) == (4, 3.0)
    assert later.stats.cache_hits.total() == 2


@inlined
def halved(value):
    return value / 2


@inner
def first_halved(values):
    return halved(values[0])


def test_parts_serve_kernels_for_each_type_and_refuse_python():
    @entry
    def total(whole, fractions):
        return first_halved(whole) + first_halved(fractions)

    assert total(np.array([3]), np.array([0.5])) == 1.75
    assert gc.isenabled()
    with pytest.raises(TypeError):
        first_halved(np.array([3]))


def test_a_cache_that_cannot_be_written_costs_no_result(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "replace", fail)
    assert entry(lambda value: value + 1)(1) == 2
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.skipif(sys.platform == "win32", reason="it can't signal a thread")
def test_ctrl_c_ends_the_wait_for_a_kernel_and_leaves_numba_to_finish(tmp_path, monkeypatch):
    define, passed, caught = KernelCompiler.define_pipelines, [], threading.Event()

    def interrupt(compiler):
        passed.append(compiler)
        while not caught.wait(0.05):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return define(compiler)

    def raise_once(*_):
        if not caught.is_set():
            caught.set()
            raise KeyboardInterrupt

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(KernelCompiler, "define_pipelines", interrupt)
    compiled, handler = entry(lambda value: value + 1), signal.signal(signal.SIGINT, raise_once)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled(1)
        assert (compiled(1), len(passed)) == (2, 1)
    finally:
        signal.signal(signal.SIGINT, handler)


def flip_a_byte_of_machine_code(content):
    position = content.index(b"\x7fELF") + 80 if b"\x7fELF" in content else len(content) // 2
    return content[:position] + bytes([content[position] ^ 0xFF]) + content[position + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda content: content[:-99], lambda _: b"junk", flip_a_byte_of_machine_code],
)
def test_a_damaged_kernel_is_compiled_again_and_replaced(damage, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def triple(value):
        return 3 * value

    entry(triple)(1)
    [path] = tmp_path.rglob("*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    for n_hits in (0, 1):
        compiled = entry(triple)
        assert (compiled(2), compiled.stats.cache_hits.total()) == (6, n_hits)


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
@pytest.mark.parametrize("kept", [0, -99])
def test_numbas_own_cache_is_replaced_if_it_is_cut_short(suffix, kept, tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("rarebird.core.kernels.IS_TRIED", False)

    def tripler():
        return entry(lambda value: 3 * value)

    tripler()(1)
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    for n_hits in (0, 1):
        compiled = tripler()
        assert (compiled(2), compiled.stats.cache_hits.total()) == (6, n_hits)


def test_min_and_max_are_pythons(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def extremes(first, second, whole):
        return min(first, second), max(first, second), min(first, whole, second), max(whole, 2)

    compiled = entry(extremes)
    for numbers in product([np.nan, -1.5, np.inf], [np.nan, 0.5], [-3, 7]):
        np.testing.assert_equal(compiled(*numbers), extremes(*numbers))


@pytest.mark.parametrize("is_tried", [True, False])
def test_with_no_folder_to_write_to_kernels_are_compiled_each_time(is_tried, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError("Read-only file system")

    monkeypatch.setattr(os, "makedirs", refuse)
    monkeypatch.setattr("rarebird.core.kernels.IS_TRIED", is_tried)
    assert entry(lambda value: value + 1)(1) == 2
