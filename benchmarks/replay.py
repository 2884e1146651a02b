"""Forecasts made again from what was known at the time, with histories cut short."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import polars as pl

import rarebird as rb
from rarebird.evaluation.forecast_scores import QUANTILE_COLUMNS, interval_scores

_HUB = "outbreak/flusight"
_HUB_HORIZON = 4
_OBSERVED = pl.col("observed")


def hub_forecasts(data: Path) -> pl.DataFrame:
    """Return the hub's ensemble and baseline. Its horizon 0 is the first week not yet observed."""
    reference = pl.col("reference_date")
    return pl.read_parquet(data / _HUB / "hub_forecasts.parquet").select(
        "model",
        *QUANTILE_COLUMNS,
        origin=reference.dt.offset_by("-1w"),
        area="location",
        period=reference + pl.duration(weeks="horizon"),
    )


def hub_truth(data: Path) -> pl.DataFrame:
    """Return the counts as they were last revised."""
    table = pl.read_csv(
        data / _HUB / "target-hospital-admissions.csv",
        null_values="NA",
        schema_overrides={"date": pl.Date, "location": pl.String},
    )
    return table.filter(pl.col("location") != "US").select(
        period="date", area="location", observed="value"
    )


def hub_versions(data: Path, months: int | None) -> Iterator[pl.DataFrame]:
    """Yield the last `months` of the counts that teams had, in each round that has an archive."""
    versions = pl.read_parquet(data / _HUB / "versions.parquet").sort("as_of")
    origins = set(hub_forecasts(data)["origin"])
    for (as_of,), version in versions.group_by("as_of", maintain_order=True):
        if as_of - timedelta(4) in origins:
            table = version.select(period="target_end_date", area="location", cases="observation")
            yield table if months is None else last_months(table, months)


def replay_hub(data: Path, months: int | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the states' forecasts beside the hub's, and the total's, with what was observed."""
    outlooks = [
        rb.forecast(version, horizon=_HUB_HORIZON, backtest=0)
        for version in hub_versions(data, months)
    ]
    own = pl.concat(outlook.rows for outlook in outlooks).with_columns(model=pl.lit("rarebird"))
    hub, truth = hub_forecasts(data), hub_truth(data)
    hub = hub.join(own, ["origin", "area", "period"], "semi")
    rows = pl.concat([own.select(hub.columns), hub]).join(truth, ["area", "period"])
    totals = pl.concat(outlook.total for outlook in outlooks)
    sums = truth.group_by("period").agg(_OBSERVED.sum())
    return rows.drop_nulls("observed"), totals.join(sums, "period")


def replay_panel(
    panel: pl.DataFrame, pairs: pl.DataFrame, months: int, n_origins: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Forecast from `months` of history at evenly spaced origins, beside the last count."""
    periods = panel["period"].unique().sort()
    usable = periods.filter(periods > periods.dt.offset_by(f"{months}mo")[0]).head(-3)
    outlooks = [
        rb.forecast(
            last_months(panel.filter(pl.col("period") <= origin), months),
            neighbours=pairs,
            backtest=0,
        )
        for origin in usable.gather([len(usable) * at // n_origins for at in range(n_origins)])
    ]
    own = pl.concat(outlook.rows for outlook in outlooks)
    truth = panel.select("period", pl.col("area").cast(own["area"].dtype), observed="cases")
    last = truth.rename({"period": "origin", "observed": "last"})
    rows = own.join(truth, ["area", "period"]).join(last, ["area", "origin"])
    totals = pl.concat(outlook.total for outlook in outlooks)
    sums = truth.group_by("period").agg(_OBSERVED.sum())
    return rows.drop_nulls(["observed", "last"]), totals.join(sums, "period")


def last_months(table: pl.DataFrame, months: int) -> pl.DataFrame:
    return table.filter(pl.col("period") > pl.col("period").max().dt.offset_by(f"-{months}mo"))


def mean_wis(rows: pl.DataFrame) -> float:
    return rows.select(interval_scores()[0].mean()).item()


def coverage(rows: pl.DataFrame) -> str:
    ranges = (("q0.1", "q0.9"), ("q0.025", "q0.975"))
    shares = (rows.select(_OBSERVED.is_between(*ends).mean()).item() for ends in ranges)
    return " and ".join(f"{share:.1%}" for share in shares)
