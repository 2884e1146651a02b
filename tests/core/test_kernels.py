import gc
import os
import subprocess
import sys

import numpy as np
import pytest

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


def test_a_cached_kernel_lasts_until_a_source_that_it_depends_on_changes(tmp_path):
    package = tmp_path / "shop"
    package.mkdir()
    for name, source in SOURCES.items():
        (package / f"{name}.py").write_text(source)

    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", RUN], cwd=tmp_path, env=env).split()

    assert run() == [b"21", b"compiled"]
    (package / "unrelated.py").write_text("FACTOR = 5\n")
    assert run() == [b"21", b"loaded"]
    (package / "constants.py").write_text("FACTOR = 30\n")
    assert run() == [b"301", b"compiled"]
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
    def fail(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "fsync", fail)
    assert entry(lambda value: value + 1)(1) == 2
    assert not list(tmp_path.rglob("*.nbc"))
