"""Keep a workspace as a release wrote it: run this file with that release's tests on the path.

The archive also holds what the release showed after further changes to the reviewed detection.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl

from tests.workbench.support import ORDERS, Server


def record(folder: Path) -> None:
    table = pl.read_csv(ORDERS)[:150].with_columns(late=pl.col("delivery_days") > 4.5)
    table.write_csv(folder / "orders.csv")
    cases = [
        (area, f"{2019 + month // 12}-{month % 12 + 1:02}", 5 + 4 * (month % 12) + month * n % 7)
        for n, area in enumerate(["North", "South", "East"], 1)
        for month in range(48)
    ]
    pl.DataFrame(cases, ["area", "month", "cases"], orient="row").write_csv(folder / "cases.csv")
    with Server(folder / "workspace") as server:
        file = server.upload(folder / "orders.csv")
        server.post(f"/files/{file}/roles", column="warehouse", role="ignore")
        runs = {
            "detect": server.finish("detect", file, label="late", seed="3"),
            "unsettled": server.finish("detect", file, method="iforest"),
            "classify": server.finish("classify", file, target="product", method="c45", folds="2"),
            "forecast": server.finish("forecast", server.upload(folder / "cases.csv")),
        }
        reviewed = runs["detect"]
        server.post(f"{reviewed}/verdicts", row=141, verdict="anomaly")
        server.post(f"{reviewed}/verdicts", row=7, verdict="fine")
        server.post(f"{reviewed}/threshold", value=2.5)
        runs["apply"] = server.post(f"{reviewed}/apply", file=file).json()["location"]
        for name, run in runs.items():
            while server.state(run) == "running":
                pass
            server.rows(run).write_parquet(folder / f"{name}.parquet")
        server.post(f"{runs['unsettled']}/threshold", value=0.55)
    shutil.copytree(folder / "workspace", folder / "later")
    with Server(folder / "later") as server:
        server.rows(runs["unsettled"]).write_parquet(folder / "unsettled.parquet")
        server.post(f"{reviewed}/verdicts", row=20, verdict="anomaly")
        server.rows(reviewed).write_parquet(folder / "marked.parquet")
        server.post(f"{reviewed}/threshold", value=None)
        for row in (141, 7, 20):
            server.post(f"{reviewed}/verdicts", row=row)
        server.rows(reviewed).write_parquet(folder / "undone.parquet")
    shutil.rmtree(folder / "later")
    (folder / "runs.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
        shutil.make_archive(sys.argv[1], "xztar", scratch)
