"""The table of the forecast for all areas together."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rarebird.evaluation.forecast_scores import LEVELS
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.quantiles import reported
from rarebird.forecasting.total import error_correlation, total_curve


def total_rows(
    panel: Panel, rows: pl.DataFrame, curves: pl.DataFrame | None, levels: Sequence[float] = LEVELS
) -> pl.DataFrame:
    """Return a row for each horizon of the latest `rows`. Levels have no quantiles to add up."""
    keys = rows.select("origin", "horizon", "period").unique(maintain_order=True)
    quantiles = np.full((len(keys), len(levels)), np.nan)
    if curves is not None:
        latest, counts = curves.tail(len(rows)), panel.observed()[:, panel.in_total]
        for row, horizon in enumerate(keys["horizon"]):
            areas = latest.filter(horizon=horizon)["curve"].to_numpy()[panel.in_total]
            quantiles[row] = reported(
                total_curve(areas, error_correlation(counts, horizon)), levels
            )
    names = [f"q{level}" for level in levels]
    return keys.hstack(pl.DataFrame(quantiles, names, orient="row").fill_nan(None))
