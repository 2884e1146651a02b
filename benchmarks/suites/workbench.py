"""The workbench with a million rows loaded, timed over HTTP as its pages ask."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.harness import Bench, seconds

N_ROWS = 1_000_000
BUDGET = 0.2

# Columns by position in the table: four that the job adds, and then the file's.
REFERENCE, DAY, TOWN, MEMO, AMOUNT, QUANTITY = range(4, 10)
QUERIES = {
    "a page": [{"page": page} for page in (1, 2, 20_000, 40_000)],
    "a sort": [
        {"sort": column, "descending": descending, "page": page}
        for column in (REFERENCE, DAY, TOWN, MEMO, AMOUNT, QUANTITY)
        for descending, page in ((False, 1), (True, 20_000))
    ],
    "a filter": [
        *({"search": text} for text in ("e", "town 12", "ref-00123", "17")),
        {"search": "> 20", "column": AMOUNT},
        {"search": ">= 2024-06-01", "column": DAY},
        {"show": "flagged"},
    ],
    "a filter and a sort": [{"search": "e", "sort": MEMO}, {"search": "1", "sort": AMOUNT}],
}


def run(bench: Bench) -> None:
    path = bench.scratch / "ledger.csv"
    ledger(N_ROWS).write_csv(path)
    case = f"{N_ROWS:,} x 10, {path.stat().st_size / 1e6:.0f} MB"
    with workbench(bench.scratch / "workspace") as client:
        start = time.perf_counter()
        file = upload(client, path)
        bench.row("workbench", f"upload and inspect, {case}", seconds(time.perf_counter() - start))
        start = time.perf_counter()
        address = finished_run(client, "detect", {"file": file, "method": "iforest"})
        bench.row("workbench", f"detect, iforest, {case}", seconds(time.perf_counter() - start))

        for name, queries in QUERIES.items():
            report_slowest(bench, client, address, name, queries)
        other = client.post("/jobs/detect", json={"file": file, "method": "lof"}).json()["location"]
        everything = [query for queries in QUERIES.values() for query in queries]
        report_slowest(bench, client, address, "any of these while a job runs", everything)
        assert client.get(f"{other}/progress").json()["state"] == "running"


def upload(client: httpx.Client, path: Path) -> str:
    """Upload a file, open the page that shows how it was read, and return its id."""
    file = client.post(f"/files?name={path.name}", content=path.read_bytes()).json()["id"]
    client.get(f"/files/{file}").raise_for_status()
    return file


def finished_run(client: httpx.Client, job: str, form: dict) -> str:
    """Run a job to its end, and return the address of its page."""
    address = client.post(f"/jobs/{job}", json=form).raise_for_status().json()["location"]
    while (state := client.get(f"{address}/progress").json()["state"]) == "running":
        time.sleep(0.05)
    assert state == "done", state
    return address


def report_slowest(
    bench: Bench, client: httpx.Client, address: str, name: str, queries: list[dict]
) -> None:
    """Ask each query once, so that no answer can come from a cache."""
    slowest = max(
        client.get(f"{address}/table", params=query).raise_for_status().elapsed.total_seconds()
        for query in queries
    )
    case = f"{name}, {N_ROWS:,} rows, slowest of {len(queries)}"
    bench.row("workbench", case, seconds(slowest), f"budget: {seconds(BUDGET)}")


def ledger(n_rows: int) -> pl.DataFrame:
    """Two columns of text that hardly repeat, a date, a category and six numbers."""
    rng = np.random.default_rng(0)
    numbers = pl.Series(rng.permutation(n_rows)).cast(pl.String)
    return pl.DataFrame(
        {
            "reference": "REF-" + numbers.str.zfill(7),
            "day": pl.Series(rng.integers(19_000, 20_000, n_rows), dtype=pl.Int32).cast(pl.Date),
            "town": "Town " + pl.Series(rng.integers(200, size=n_rows)).cast(pl.String),
            "memo": "Payment received for the invoice numbered " + numbers.shuffle(1),
            "amount": rng.lognormal(3, 1, n_rows).round(2),
            "quantity": rng.poisson(3, n_rows),
            **{f"x{i}": rng.normal(size=n_rows).round(4) for i in range(4)},
        }
    )


@contextmanager
def workbench(workspace: Path) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "rarebird", "ui", "--no-browser", "--workspace", workspace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = re.search(r"http\S+", server.stdout.readline())[0]
            with httpx.Client(timeout=300, trust_env=False) as client:
                client.base_url = client.get(link).next_request.url
                yield client
        finally:
            server.terminate()
