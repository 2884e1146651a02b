"""The table of the rows likeliest to be of the class of interest, for `classify` and `apply`."""

import polars as pl

from rarebird.model.classifier import PREDICTED, PROBABILITY, ClassifierModel
from rarebird.model.explanation import REASONS
from rarebird.reports.page import Grid
from rarebird.tables.text import quoted


def likeliest_grid(
    rows: pl.DataFrame, model: ClassifierModel, code: int, lines: pl.Series | None, aside: str = ""
) -> Grid:
    """Tabulate the rows from `Likeliest.explained`, named by the file's `lines` if known."""
    label, key = model.labels[code], model.schema.structure.key
    chances = rows.get_column(PROBABILITY.format(label)).alias("probability")
    places = rows["row"] if lines is None else lines.gather(rows["row"] - 1)
    shown = [places, rows[PREDICTED], chances, rows[REASONS]]
    if key in rows.columns and key not in [cells.name for cells in shown]:
        shown.insert(1, rows.get_column(key))
    caption = "Reasons are the cells that most raise the probability, against typical values."
    return Grid(pl.DataFrame(shown), f"Likeliest to be {quoted(str(label))}", caption + aside)
