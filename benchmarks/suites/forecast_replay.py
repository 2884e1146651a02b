"""The default forecaster in real time beside the CDC's influenza hub, and with little history."""

from pathlib import Path

import polars as pl

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.panels import is_monthly, tidy_panels
from benchmarks.replay import coverage, mean_wis, replay_hub, replay_panel

_SEASON = pl.col("origin").dt.offset_by("-8mo").dt.year()


def run(bench: Bench) -> None:
    if bench.data is not None:
        for months in (None, 18, 12, 6, 3):
            _hub(bench, bench.data, months)
        _daily(bench, bench.data)
    for name, panel, pairs in tidy_panels(bench.data):
        months = 12 if is_monthly(panel) else 6
        rows, totals = replay_panel(panel, pairs, months, 20)
        flat = (rows["last"] - rows["observed"]).abs().mean()
        told = f"coverage {coverage(rows)}; of the total {coverage(totals)}"
        ratio = f"{mean_wis(rows) / flat:.3f}"
        bench.row(f"{months} months of history", name, told, "WIS of the last count: 1", ratio)


def _hub(bench: Bench, data: Path, months: int | None) -> None:
    rows, totals = replay_hub(data, months)
    history = "whole history" if months is None else f"{months} months of history"
    seasons = {
        f"{year}-{year % 100 + 1}": rows.filter(year == _SEASON)
        for year in rows.select(_SEASON.unique().sort()).to_series()
    }
    for name, part in ({"all seasons": rows} | seasons).items():
        own, ensemble, baseline = (
            part.filter(model=model) for model in ("rarebird", "ensemble", "baseline")
        )
        told = f"coverage {coverage(own)}" + f"; of the total {coverage(totals)}" * (part is rows)
        peers = f"WIS of the ensemble: 1, baseline: {mean_wis(baseline) / mean_wis(ensemble):.3f}"
        ratio = f"{mean_wis(own) / mean_wis(ensemble):.3f}"
        bench.row(history, f"FluSight, {name}", told, peers, ratio)


def _daily(bench: Bench, data: Path) -> None:
    """Dengue onsets through Taiwan's 2023 epidemic, beside the same weekday of the week before."""
    path = data / "outbreak/linelists/dengue_taiwan_1998_2024.csv.gz"
    onsets = pl.read_csv(path, infer_schema=False).filter(
        pl.col("Date_Onset").str.starts_with("2023")
    )
    onsets = onsets.drop("Date_Notification")
    outlook = rb.forecast(onsets, area="County_living", period="day", horizon=7, backtest=180)
    earlier = outlook.history.with_columns(pl.col("period").dt.offset_by("1w"))
    rows = outlook.backtest.join(earlier, ["area", "period"])
    own, naive = ((rows[name] - rows["observed"]).abs().mean() for name in ("q0.5", "count"))
    busy = rows.filter(pl.col("q0.5") >= 5)
    told = f"coverage {coverage(rows)}; from a median of 5, {coverage(busy)}"
    bench.row("days", "Taiwan dengue, 2023", told, "MAE of last week: 1", f"{own / naive:.3f}")
