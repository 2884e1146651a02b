"""Time and peak memory of a forecast with a year's backtest, as the number of areas grows."""

import time

from benchmarks.harness import Bench, run_process, seconds
from benchmarks.panels import generated


def run(bench: Bench) -> None:
    cases, pairs = bench.scratch / "cases.csv", bench.scratch / "pairs.csv"
    # The first, smallest run also compiles the kernels.
    for n_areas in (100, 500, 5_000):
        for table, path in zip(generated(n_areas, 520), (cases, pairs), strict=True):
            table.write_csv(path)
        start = time.perf_counter()
        peak = run_process("-m", "rarebird", "forecast", cases, "--neighbours", pairs)
        took = seconds(time.perf_counter() - start)
        bench.row("forecast command", f"{n_areas:,} areas x 520 weeks", f"{took}, {peak:,.0f} MB")
