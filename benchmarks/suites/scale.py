"""Files larger than memory, and workers. Needs about 9 GB of scratch space."""

import os
from pathlib import Path

from distributed import Client, LocalCluster

import rarebird as rb
from benchmarks.harness import Bench, best_time, measure_process, seconds, times_x
from benchmarks.shapes import COMMAND, numbers

COPY = "import sys, polars as pl; pl.scan_csv(sys.argv[1]).sink_parquet(sys.argv[2])"
BLOCK_ROWS = 100_000
CAP_BYTES = 2 * 10**9
CAPPED = f"""
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, ({CAP_BYTES}, {CAP_BYTES}))
runpy.run_module("rarebird", run_name="__main__")
"""


def run(bench: Bench) -> None:
    source, out, model = (bench.scratch / name for name in ("in.csv", "out.parquet", "model.rbm"))
    rb.detect(numbers(BLOCK_ROWS, 29), method="iforest", save=model)
    rb.detect(numbers(1_000, 29))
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
            _workers(bench, model, source, case)
            continue
        apply = [*COMMAND, "apply", model, source, "--out", out]
        copy = ["-c", COPY, source, bench.scratch / "copy.parquet"]
        bench.compare_processes("apply a forest", case, apply, copy, "Polars copy to Parquet", 2)
        bench.row("detect", case, str(measure_process(*COMMAND, "detect", source, "--out", out)))
    capped = measure_process("-c", CAPPED, "detect", source, "--method", "iforest", "--out", out)
    bench.row("detect, iforest, under a 2 GB cap", case, str(capped))


def _workers(bench: Bench, model: Path, source: Path, case: str) -> None:
    times = []
    for n_workers in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
            out = bench.scratch / "dataset"
            warm_up = [numbers(100, 29)] * 8
            rb.apply(model, *warm_up, client=client, out=out)
            times.append(
                best_time(lambda out=out: rb.apply(model, source, client=client, out=out), 0)
            )
    one, two = times
    baseline = f"one worker: {seconds(one)}"
    bench.row("apply on two one-thread workers", case, seconds(two), baseline, times_x(one / two))
