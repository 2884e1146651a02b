"""LOF on long tables, and its peak memory at a size where it is usually run on a sample."""

import time

from benchmarks.harness import run_process, seconds
from benchmarks.inputs import adbench, clusters, noise
from benchmarks.suites.neighbours import compare, compile_kernels

SCRIPT = """
import numpy as np
import rarebird as rb
rb.LocalOutlierFactor().fit(np.random.default_rng(0).normal(size=(285_000, 30)))
"""


def run(bench):
    compile_kernels()
    for labelled in (noise(100_000, 12), clusters(100_000, 30), noise(100_000, 100)):
        compare(bench, "LOF, long", labelled, ["faiss"])
    for labelled in adbench(bench.data, ["cover", "smtp"]):
        compare(bench, "LOF, long", labelled, ["scikit-learn"])
    start = time.perf_counter()
    megabytes = run_process("-c", SCRIPT)
    taken = seconds(time.perf_counter() - start)
    bench.row("LOF, whole process", "noise, 285,000 x 30", f"{taken}, {megabytes:.0f} MB at peak")
