"""Files larger than memory, and workers. Needs about 8 GB of scratch space."""

from pathlib import Path

from distributed import Client, LocalCluster

import rarebird as rb
from benchmarks.harness import Bench, best_time, measure_process, seconds, times_x
from benchmarks.shapes import COMMAND, numbers

COPY = "import sys, polars as pl; pl.scan_csv(sys.argv[1]).sink_parquet(sys.argv[2])"
CAP_BYTES = 2 * 10**9
CAPPED = f"""
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, ({CAP_BYTES}, {CAP_BYTES}))
runpy.run_module("rarebird", run_name="__main__")
"""


def run(bench: Bench) -> None:
    source, out, model = (bench.scratch / name for name in ("in.csv", "out.parquet", "model.rbm"))
    block = numbers(100_000, 29)
    rb.detect(block, method="iforest", save=model)
    rb.detect(block.head(1_000))
    header, _, body = block.write_csv(float_precision=15).encode().partition(b"\n")
    for gigabytes in (0.3, 3):
        copies = round(gigabytes * 1e9 / len(body))
        with source.open("wb") as stream:
            stream.writelines([header + b"\n", *[body] * copies])
        case = f"{source.stat().st_size / 1e9:.1f} GB, {copies * block.height:,} x {block.width}"
        apply = [*COMMAND, "apply", model, source, "--out", out]
        runs = 3 if gigabytes < 1 else 1
        copy = ["-c", COPY, source, out]
        bench.compare_processes("apply a forest", case, apply, copy, "Polars copy to Parquet", runs)
        usage = measure_process(*COMMAND, "detect", source, "--out", out)
        bench.row("detect", case, str(usage))
    capped = measure_process("-c", CAPPED, "detect", source, "--method", "iforest", "--out", out)
    bench.row("detect, iforest, under a 2 GB cap", case, str(capped))
    with source.open("r+b") as stream:
        stream.truncate(len(header) + 1 + len(body) * (copies // 3))
    _workers(bench, model, source, f"1 GB, {copies // 3 * block.height:,} x {block.width}")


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
