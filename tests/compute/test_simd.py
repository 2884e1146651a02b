import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding
from numba import njit

from rarebird.compute.isolation import byte_vectors as simd
from rarebird.compute.isolation.byte_vectors import LANES
from rarebird.compute.simd import native_shuffle
from tests.support import ROOT

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")


@njit
def apply_all(keys, table, results, totals):
    first, second = simd.load_top_bytes(keys)
    simd.store(results, 0, simd.look_up(table, 3, simd.window(first, 32)))
    tie_wins = simd.greater(second, simd.broadcast(0))
    simd.store(results, LANES, simd.greater_or_tied(first, simd.broadcast(40), tie_wins))
    simd.accumulate(totals, second, first)


@pytest.mark.skipif(not simd.HAS_SHUFFLE, reason="this CPU has no byte shuffle")
def test_operations_match_numpy():
    rng = np.random.default_rng(0)
    table = rng.integers(-128, 128, 19, dtype=np.int8)
    for tops in rng.permutation(2**16).astype(np.uint16).reshape(-1, LANES):
        keys = tops.view(np.int16).astype(np.int64) << 48 | rng.integers(2**48, size=LANES)
        first, second = (keys >> 56).astype(np.int8), (keys >> 48).astype(np.int8)
        results, totals = np.empty((2, LANES), np.int8), np.full(LANES, 70_000, np.uint32)
        apply_all(keys, table, results.ravel(), totals)
        assert (results[0] == np.where(first >> 4 == 2, table[3 + first % 16], 0)).all()
        assert (results[1] == -1 * ((first > 40) | ((first == 40) & (second > 0)))).all()
        assert (totals - 70_000 == tops).all()


@on_x86
def test_operations_match_numpy_in_narrow_registers():
    check = "from tests.compute.test_simd import *; test_operations_match_numpy()"
    env = os.environ | {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", check], env=env, cwd=ROOT, check=True)


@on_x86
@pytest.mark.parametrize(
    ("cpu", "features", "width", "has_shuffle"),
    [
        ("generic", "", 16, False),
        ("sandybridge", "", 16, True),
        ("haswell", "", 32, True),
        ("generic", "+avx2", 32, True),
        ("znver4", "", 64, True),
        ("znver4", "+avx512bw,-avx512f", 32, True),
    ],
)
def test_the_shuffle_suits_the_cpu(cpu, features, width, has_shuffle):
    found = native_shuffle(binding.get_process_triple(), cpu, features)
    assert (found[0], bool(found[1])) == (width, has_shuffle)
