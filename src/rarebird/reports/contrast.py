"""The top rows beside the bottom rows, from `jobs.contrast`."""

import altair as alt
import polars as pl

from rarebird.reports.charts import BLUE, GREY, ORANGE, chart, data
from rarebird.reports.page import Block, Grid

_CHARTED = 15


def contrast_blocks(contrast: pl.DataFrame, k: int) -> list[Block]:
    """Chart the columns that differ most, beside a table of every column's means."""
    if contrast.is_empty():
        return []
    share = pl.format("share of {} = {}", "column", "category")
    named = contrast.with_columns(name=pl.coalesce(share, "column"))
    top, bottom = f"Top {k:,} rows", f"Bottom {k:,} rows"
    charted = named.head(_CHARTED).select("name", "top_shift", "bottom_shift")
    points = charted.rename({"top_shift": top, "bottom_shift": bottom}).unpivot(index="name")
    y = alt.Y("name:N", sort=charted["name"].to_list(), title=None)
    x_title = "Standard deviations from the mean of all rows"
    links = alt.Chart(data(charted)).mark_rule(color=GREY)
    colour = alt.Color(
        "variable:N", title=None, scale=alt.Scale(domain=[top, bottom], range=[ORANGE, BLUE])
    )
    dots = alt.Chart(data(points)).mark_circle(size=90, opacity=1)
    drawn = links.encode(
        y, alt.X("top_shift:Q", title=x_title), alt.X2("bottom_shift:Q")
    ) + dots.encode(y, alt.X("value:Q", title=x_title), colour)
    means = named.select(
        pl.col("name").alias("Column"), pl.col("top").alias(top), pl.col("bottom").alias(bottom)
    )
    return [
        chart("Columns that differ most", drawn, height=26 * charted.height + 70),
        Grid(means, "Mean of each column", wide=False),
    ]
