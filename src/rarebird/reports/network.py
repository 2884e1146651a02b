"""A network's loss curve and its shape."""

from html import escape
from itertools import pairwise, product

import altair as alt
import numpy as np
import polars as pl

from rarebird.classifiers.backprop import BackpropClassifier
from rarebird.core.words import counted
from rarebird.reports.charts import BLUE, GREY, ORANGE, chart, data
from rarebird.reports.page import Chart, Drawing

_MOST_POINTS = 500
_MOST_UNITS, _LONGEST = 12, 30
_LINE, _GAP, _MARGIN, _TOP = 24, 220, 220, 44


def loss_chart(estimator: BackpropClassifier) -> Chart:
    """Draw the loss after each epoch, on the training rows and on any that were held back."""
    curves = {"training": estimator.loss_curve_, "held back": estimator.validation_loss_curve_}
    points = pl.concat(
        pl.DataFrame({"loss": losses, "rows": name})
        .with_row_index("epoch", 1)
        .gather_every((len(losses) - 1) // _MOST_POINTS + 1)
        for name, losses in curves.items()
        if losses
    )
    legend = alt.Legend(title=None) if estimator.validation_loss_curve_ else None
    drawn = (
        alt.Chart(data(points))
        .mark_line(point=estimator.n_iter_ < 20)
        .encode(
            alt.X("epoch:Q", title="Epoch", axis=alt.Axis(tickMinStep=1)),
            alt.Y("loss:Q", title="Cross-entropy"),
            alt.Color("rows:N", legend=legend, sort=list(curves)),
        )
    )
    caption = "Lower is better. A curve that still falls steeply at its end wants more epochs."
    return chart("The network's loss", drawn, caption, wide=True)


def network_drawing(estimator: BackpropClassifier) -> Drawing:
    """Draw the layers, with the most strongly connected units of a large one."""
    network = estimator.network_
    sizes = network.sizes
    strengths = [np.abs(weights).sum(axis=1) for weights in network.weights]
    strengths.append(np.abs(network.weights[-1]).sum(axis=0))
    shown = [np.sort(np.argsort(-strength)[:_MOST_UNITS]).tolist() for strength in strengths]
    tallest = max(map(len, shown))
    places = [
        {
            unit: (_MARGIN + depth * _GAP, _TOP + _LINE * (line + (tallest - len(units)) / 2))
            for line, unit in enumerate(units)
        }
        for depth, units in enumerate(shown)
    ]
    shapes = []
    for weights, (sources, targets) in zip(network.weights, pairwise(places), strict=True):
        largest = np.abs(weights).max(initial=1e-9)
        for source, target in product(sources, targets):
            shapes.append(
                _line(sources[source], targets[target], weights[source, target] / largest)
            )
    names = {0: _input_names(estimator), len(sizes) - 1: list(map(str, estimator.classes_))}
    titles = [counted(sizes[0], "input"), *(counted(size, "hidden unit") for size in sizes[1:-1])]
    titles.append(counted(sizes[-1], "class", "classes"))
    for depth, (units, title) in enumerate(zip(places, titles, strict=True)):
        shapes.append(_text(_MARGIN + depth * _GAP, 16, "middle", title))
        for unit, (x, y) in units.items():
            shapes.append(f'<circle cx="{x}" cy="{y}" r="7" fill="#fff" stroke="{GREY}"/>')
            if depth in names:
                side, anchor = (14, "start") if depth else (-14, "end")
                shapes.append(_text(x + side, y + 4, anchor, names[depth][unit]))
    markup = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * _MARGIN + _GAP * (len(sizes) - 1)}" '
        f'height="{_TOP + _LINE * tallest}" role="img" aria-label="The network\'s layers" '
        f'font-family="system-ui, sans-serif" font-size="12" fill="#1f2933">{"".join(shapes)}</svg>'
    )
    caption = "Blue weights are positive and orange ones negative; darker is larger."
    if max(sizes) > _MOST_UNITS:
        caption += f" A layer shows its {_MOST_UNITS} most strongly connected units at most."
    return Drawing(f"The network's shape: {' → '.join(map(str, sizes))}", markup, caption)


def _input_names(estimator: BackpropClassifier) -> list[str]:
    features, inputs = estimator.encoder_.features, estimator.inputs_
    names = [features[column].name for column in inputs.numbers]
    names += [f"{features[column].name} is blank" for column in inputs.flagged]
    for column, slots in zip(inputs.categorical, inputs.slots, strict=True):
        feature = features[column]
        kept = np.flatnonzero(slots[:-1] != slots[-1])
        names += [f"{feature.name} = {(feature.categories or ())[code]}" for code in kept]
        names.append(f"{feature.name}: blank or other")
    return names


def _line(start: tuple[float, float], end: tuple[float, float], weight: float) -> str:
    colour = BLUE if weight > 0 else ORANGE
    return (
        f'<path d="M{start[0]} {start[1]}L{end[0]} {end[1]}" stroke="{colour}" '
        f'stroke-width="1.4" stroke-opacity="{0.06 + 0.8 * abs(weight):.2f}"/>'
    )


def _text(x: float, y: float, anchor: str, text: str) -> str:
    clipped = text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(clipped)}</text>'
