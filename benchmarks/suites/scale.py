"""Files larger than memory, and workers. Needs about 9 GB of scratch space."""

import os
import shutil
from functools import partial
from pathlib import Path
from unittest import mock

from distributed import Client, LocalCluster

import rarebird as rb
from benchmarks.harness import Bench, best_time, measure_process, seconds, times_x
from benchmarks.shapes import COMMAND, numbers

COPY = "import sys, polars as pl; pl.scan_csv(sys.argv[1]).sink_parquet(sys.argv[2])"
METHODS = ("iforest", "auto")
BLOCK_ROWS = 100_000
CAP_BYTES = 2 * 10**9
CAPPED = f"""
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, ({CAP_BYTES}, {CAP_BYTES}))
runpy.run_module("rarebird", run_name="__main__")
"""


def run(bench: Bench) -> None:
    source, out, model = (bench.scratch / name for name in ("in.csv", "out.parquet", "iforest.rbm"))
    for method in METHODS:
        rb.detect(numbers(BLOCK_ROWS, 29), method=method, save=bench.scratch / f"{method}.rbm")
    n_blocks = 0
    for gigabytes in (0.3, 1, 3):
        with source.open("ab") as stream:
            while stream.tell() < gigabytes * 1e9:
                block = numbers(BLOCK_ROWS, 29, seed=n_blocks + 1)
                text = block.write_csv(include_header=not n_blocks, float_precision=15)
                stream.write(text.encode())
                n_blocks += 1
        os.sync()
        case = f"{source.stat().st_size / 1e9:.1f} GB, {n_blocks * BLOCK_ROWS:,} x {block.width}"
        if gigabytes == 1:
            # Dask sets thread limits in this process's environment, which later runs would inherit.
            with mock.patch.dict(os.environ):
                _workers(bench, source, case)
            continue
        apply = [*COMMAND, "apply", model, source, "--out", out]
        copy = ["-c", COPY, source, bench.scratch / "copy.parquet"]
        bench.compare_processes("apply a forest", case, apply, copy, "Polars copy to Parquet", 2)
        bench.row("detect", case, str(measure_process(*COMMAND, "detect", source, "--out", out)))
    capped = measure_process("-c", CAPPED, "detect", source, "--method", "iforest", "--out", out)
    bench.row("detect, iforest, under a 2 GB cap", case, str(capped))


def _workers(bench: Bench, source: Path, case: str) -> None:
    times: dict[str, list[float]] = {method: [] for method in METHODS}
    out, options = bench.scratch / "dataset", {"host": "127.0.0.1", "dashboard_address": None}
    for n_workers in (1, 2):
        with (
            LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
            Client(cluster) as client,
        ):
            for method, taken in times.items():
                apply = partial(rb.apply, bench.scratch / f"{method}.rbm", client=client, out=out)
                apply(*[numbers(100, 29)] * 8)
                taken.append(best_time(partial(apply, source), budget=0))
    shutil.rmtree(out)
    for method, (one, two) in times.items():
        feature, baseline = f"apply {method}, two one-thread workers", f"one: {seconds(one)}"
        bench.row(feature, case, seconds(two), baseline, times_x(one / two))
