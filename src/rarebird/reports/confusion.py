"""The confusion matrix, as a table and as a chart."""

from collections.abc import Sequence

import polars as pl

from rarebird.core.arrays import Ints
from rarebird.reports.page import Chart, Grid


def confusion_grid(counts: Ints, labels: Sequence[str]) -> Grid:
    """Tabulate `counts`, whose rows are the actual classes and columns the predicted ones."""
    columns = {f"predicted {label}": counts[:, i] for i, label in enumerate(labels)}
    return Grid(pl.DataFrame({"actual": list(labels)} | columns), "Confusion matrix", wide=False)


def confusion_chart(counts: Ints, labels: Sequence[str]) -> Chart:
    """Draw `counts`, shading each cell by its share of the actual class."""
    # The terminal uses this module too, and must not wait for Altair.
    import altair as alt

    from rarebird.reports.charts import BLUE, chart, data, either

    cells = pl.DataFrame(
        {"actual": actual, "predicted": predicted, "rows": count, "share": count / (sum(line) or 1)}
        for actual, line in zip(labels, counts.tolist(), strict=True)
        for predicted, count in zip(labels, line, strict=True)
    )
    axis = alt.Axis(labelAngle=0 if len(labels) <= 5 else -45, ticks=False, domain=False)
    base = alt.Chart(data(cells)).encode(
        alt.X("predicted:N", title="Predicted", sort=list(labels), axis=axis),
        alt.Y(
            "actual:N", title="Actual", sort=list(labels), axis={"ticks": False, "domain": False}
        ),
    )
    shade = alt.Scale(domain=[0, 1], range=["#f3f7fa", BLUE], interpolate="rgb")
    tiles = base.mark_rect(stroke="white").encode(alt.Color("share:Q", scale=shade, legend=None))
    numbers = base.mark_text(fontSize=15 if len(labels) <= 8 else 10).encode(
        alt.Text("rows:Q", format=","),
        color=either(alt.ColorValue, "datum.share > 0.6", "white", "#1f2933"),
    )
    caption = "Counts of rows. Darker cells hold more of their actual class."
    height = max(220, 24 * len(labels) + 120)
    return chart("Confusion matrix", tiles + numbers, caption, wide=len(labels) > 8, height=height)
