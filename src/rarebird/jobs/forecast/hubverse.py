"""The long table of quantiles that forecast hubs take."""

import polars as pl

from rarebird.evaluation.forecast_scores import LEVELS, QUANTILE_COLUMNS
from rarebird.forecasting.calendar import Calendar


def hubverse_table(rows: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Hubs date a period by its last day, so `reference_date` is the origin's."""
    starts, ends = pl.Series(calendar.starts[:-1]), pl.Series(calendar.last_days())
    return rows.select(
        reference_date=pl.col("origin").replace_strict(starts, ends),
        target=pl.lit("inc case"),
        horizon="horizon",
        target_end_date=pl.col("period").replace_strict(starts, ends),
        location=pl.col("area").cast(pl.String),
        output_type=pl.lit("quantile"),
        output_type_id=pl.lit(list(LEVELS)),
        value=pl.concat_list(QUANTILE_COLUMNS),
    ).explode("output_type_id", "value")
