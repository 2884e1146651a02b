"""The look that all charts share, and the charts that several reports use."""

from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.reports.page import Chart

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#9aa5b1"
PALETTE = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#52606d", "#c9b800"]

_INK, _FAINT = "#52606d", "#e9edf1"
_CONFIG = {
    "font": "system-ui, sans-serif",
    "background": "transparent",
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "range": {"category": PALETTE},
    "axis": {
        "labelColor": _INK,
        "titleColor": _INK,
        "titleFontWeight": 500,
        "labelFontSize": 11,
        "titleFontSize": 12,
        "gridColor": _FAINT,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "legend": {"orient": "top", "labelColor": _INK, "titleColor": _INK, "labelFontSize": 12},
}


def data(frame: pl.DataFrame) -> dict[str, Any]:
    """Wrap an aggregated frame for `alt.Chart`. Give each channel its type, as in "score:Q".

    Name the columns yourself: Vega reads dots and brackets in a user's column name as a path.
    """
    finite = [
        pl.when(pl.nth(i).is_finite()).then(pl.nth(i)) if dtype.is_float() else pl.nth(i)
        for i, dtype in enumerate(frame.dtypes)
    ]
    plain = frame.select(finite).with_columns(pl.selectors.temporal().cast(pl.String))
    return inline(plain.to_dicts())


def inline(records: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Wrap records in a tuple: Altair would copy all of a list at each step of a chart."""
    return {"values": tuple(records)}


def either(channel: Any, test: str, value: object, otherwise: object) -> Any:
    """Do what `alt.condition` does, without its search for the class of the `channel`."""
    return channel(otherwise, condition={"test": test, "value": value})


def chart(
    title: str, drawn: Any, caption: str = "", *, wide: bool = False, height: int = 260
) -> Chart:
    """Turn an Altair chart into a block. A single or layered chart fills the width it is given."""
    spec = drawn.to_dict(validate=False)
    if "datasets" in spec:
        spec["datasets"] = {name: list(records) for name, records in spec["datasets"].items()}
    if "mark" in spec or "layer" in spec:
        spec = {"width": "container", "height": height} | spec
    return Chart(title, spec | {"config": _CONFIG}, caption, wide)


def roc_chart(curves: Mapping[str, tuple[Floats, Floats]], title: str = "ROC curve") -> Chart:
    """Draw named (false positive rate, true positive rate) curves beside the chance diagonal."""
    chance = pl.DataFrame({"x": [0, 1], "y": [0, 1]})
    drawn = _curves(curves, "False positive rate", "True positive rate", chance)
    return chart(title, drawn, "Nearer the top left is better. The dashed line is chance.")


def precision_recall_chart(curves: Mapping[str, tuple[Floats, Floats]], prevalence: float) -> Chart:
    """Draw named (recall, precision) curves beside the precision of picking at random."""
    chance = pl.DataFrame({"x": [0, 1], "y": [prevalence, prevalence]})
    drawn = _curves(curves, "Recall", "Precision", chance)
    caption = "Nearer the top right is better. The dashed line is chance."
    return chart("Precision and recall", drawn, caption)


def _curves(
    curves: Mapping[str, tuple[Floats, Floats]], x_title: str, y_title: str, chance: pl.DataFrame
) -> Any:
    points = pl.concat(
        pl.DataFrame({"x": x, "y": y}).with_row_index("step").with_columns(curve=pl.lit(name))
        for name, (x, y) in curves.items()
    )
    unit = alt.Scale(domain=[0, 1])
    x, y = alt.X("x:Q", title=x_title, scale=unit), alt.Y("y:Q", title=y_title, scale=unit)
    legend = alt.Legend(title=None, columns=3, labelLimit=260) if len(curves) > 1 else None
    lines = (
        alt.Chart(data(points))
        .mark_line()
        .encode(x, y, order="step:Q", color=alt.Color("curve:N", legend=legend, sort=list(curves)))
    )
    return alt.Chart(data(chance)).mark_line(color=GREY, strokeDash=[4, 4]).encode(x, y) + lines
