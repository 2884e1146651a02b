"""Reading files as people save them, beside a bare `polars.read_csv` of the clean form."""

import numpy as np
import polars as pl

import rarebird as rb
from benchmarks.harness import Bench, best_time, run_process, seconds

_ROWS = 265_000
_READ = "import sys, rarebird; rarebird.read_table(sys.argv[1])"


def run(bench: Bench) -> None:
    clean, european = bench.scratch / "clean.csv", bench.scratch / "european.csv"
    frame = _numbers(_ROWS)
    frame.write_csv(clean)
    frame.write_csv(european, separator=";", decimal_comma=True)
    size = f"{clean.stat().st_size / 1e6:.0f} MB"
    bare = best_time(lambda: pl.read_csv(clean), budget=2)
    for case, path in (("numbers", clean), ("semicolons, decimal commas", european)):
        own = best_time(lambda path=path: rb.read_table(path), budget=2)
        _row(bench, f"{size}, {case}", own, bare)
    _mixed(bench)
    _growth(bench, frame, clean)


def _row(bench: Bench, case: str, own: float, bare: float) -> None:
    peer = f"polars.read_csv: {seconds(bare)}"
    bench.row("reading", case, seconds(own), peer, f"{own / bare:.2f}x its time")


def _numbers(n_rows: int) -> pl.DataFrame:
    """Make a table shaped like a card log: seconds, 28 long floats, an amount and a class."""
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {"time": np.sort(rng.integers(172_800, size=n_rows))}
        | {f"v{number}": rng.normal(size=n_rows) for number in range(1, 29)}
        | {"amount": rng.lognormal(3, size=n_rows).round(2), "class": rng.integers(2, size=n_rows)}
    )


def _mixed(bench: Bench) -> None:
    rng, n_rows, path = np.random.default_rng(0), 1_000_000, bench.scratch / "mixed.csv"
    pl.DataFrame(
        {
            "id": np.arange(n_rows) + 4 * 10**15,
            "date": np.datetime64("2026-01-01") + rng.integers(365, size=n_rows),
            "city": pl.Series(["Hà Nội", "София", "Lyon"]).gather(rng.integers(3, size=n_rows)),
            "quantity": rng.integers(9, size=n_rows),
            "amount": rng.lognormal(3, size=n_rows).round(2),
        }
    ).write_csv(path)
    own = best_time(lambda: rb.read_table(path))
    bare = best_time(lambda: pl.read_csv(path, try_parse_dates=True))
    _row(bench, f"{path.stat().st_size / 1e6:.0f} MB, ids, dates and categories", own, bare)


def _growth(bench: Bench, frame: pl.DataFrame, clean) -> None:
    """Time and peak memory should grow no faster than the file."""
    tenfold = bench.scratch / "tenfold.csv"
    with tenfold.open("wb") as stream:
        frame.clear().write_csv(stream)
        for _ in range(10):
            frame.write_csv(stream, include_header=False)
    times = [best_time(lambda path=path: rb.read_table(path)) for path in (clean, tenfold)]
    peaks = [run_process("-c", _READ, path) for path in (clean, tenfold)]
    tenfold.unlink()
    bench.row(
        "reading", "ten times the size: time", seconds(times[1]), "", f"{times[1] / times[0]:.1f}x"
    )
    bench.row(
        "reading",
        "ten times the size: peak memory",
        f"{peaks[1]:,.0f} MB",
        "",
        f"{peaks[1] / peaks[0]:.1f}x",
    )
