"""What moves a classifier's predictions, found by changing cells and predicting again.

That treats every method alike, and sees the calibration, bins and blend as `apply` does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.words import cell_text
from rarebird.tables.baseline import Baseline, ColumnBaseline
from rarebird.tables.encode import Encoder, Feature
from rarebird.tables.table import Table

Predict = Callable[[Floats], Floats]

REASONS = "reasons"
MOVES = {
    "row": pl.Int64,
    "column": pl.String,
    "value": pl.String,
    "usual": pl.String,
    "probability": pl.Float64,
    "probability_without": pl.Float64,
}

_N_TYPICAL = 7
# More columns than this are tried in as many groups, and only the telling groups are opened.
_MOST_TRIED, _OPENED = 48, 8
# Rows predicted, and cells copied, in one pass over the columns.
_PASS_ROWS, _PASS_CELLS, _FEWEST_ROWS, _MOST_ROWS = 8_000, 4_000_000, 16, 600
_MOST_REASONS = 3
# A reason moves the log odds by this much, and by this share of what the strongest does.
_LEAST_SHIFT, _LEAST_SHARE = 0.05, 0.15
_FLOOR = 1e-9


def importance(
    predict: Predict, encoder: Encoder, matrix: Floats, codes: Ints, rng: np.random.Generator
) -> pl.DataFrame:
    """Return each column's share of how far the probabilities move when it is shuffled.

    Classes are drawn equally often, or a rare one would have no say.
    """
    features = _features_by_column(encoder)
    n_tried = min(len(features), _MOST_TRIED)
    size = min(_PASS_ROWS, _PASS_CELLS // matrix.shape[1]) // n_tried
    chances = 1 / np.bincount(codes)[codes]
    drawn = rng.choice(
        len(codes), (2, min(max(size, _FEWEST_ROWS), _MOST_ROWS)), p=chances / chances.sum()
    )
    rows, donors = matrix[drawn]
    before = predict(rows)

    def measure(groups: list[Ints]) -> Floats:
        moved: Floats = np.abs(_replaced(predict, rows, donors, groups) - before).sum(axis=(1, 2))
        return moved

    moved = _screened(measure, list(features.values()))
    # Equal rows may differ in the last bit with their place in a batch.
    moved[moved < _FLOOR] = 0
    frame = pl.DataFrame({"column": list(features), "importance": moved / (moved.sum() or 1)})
    return frame.sort("importance", descending=True, maintain_order=True)


@dataclass(frozen=True)
class Explainer:
    """Finds the cells without which a class would be less likely.

    `typical` has rows of each feature's values at evenly spaced quantiles, and `usual` its median
    or commonest value in words, by column.
    """

    predict: Predict
    encoder: Encoder
    typical: Floats
    usual: dict[str, str]

    @classmethod
    def of(
        cls,
        predict: Predict,
        encoder: Encoder,
        baseline: Baseline | None,
        generalise: Callable[[pl.DataFrame], pl.DataFrame],
    ) -> Self:
        known = {} if baseline is None else baseline.columns
        typical = [_typical(each, known.get(each.column), generalise) for each in encoder.features]
        usual = {name: text for name, column in known.items() if (text := _usual(column))}
        return cls(predict, encoder, np.column_stack(typical), usual)

    def moves(self, matrix: Floats, cells: pl.DataFrame, codes: Ints) -> pl.DataFrame:
        """Return the `MOVES` toward each row's class in `codes`. `cells` are from `cell_texts`."""
        features = _features_by_column(self.encoder)
        names, lines = list(features), []
        for number, (row, code) in enumerate(zip(matrix, codes.tolist(), strict=True)):
            probability = float(self.predict(row[None])[0, code])
            own = _logit(np.array(probability))
            shifts = _screened(partial(self._shifts, row, code, own), list(features.values()))
            least = max(_LEAST_SHIFT, _LEAST_SHARE * shifts.max())
            for column in np.argsort(-shifts.round(9), kind="stable")[:_MOST_REASONS].tolist():
                if shifts[column] >= least:
                    name, without = names[column], 1 / (1 + np.exp(shifts[column] - own))
                    value = cells.get_column(name)[number]
                    lines.append((number, name, value, self.usual.get(name), probability, without))
        return pl.DataFrame(lines, MOVES, orient="row")

    def _shifts(self, row: Floats, code: int, own: Floats, groups: list[Ints]) -> Floats:
        rows = np.tile(row, (len(self.typical), 1))
        without = _replaced(self.predict, rows, self.typical, groups)[:, :, code]
        shifts: Floats = own - _logit(without).mean(axis=1)
        return shifts


def reason_texts(moves: pl.DataFrame, n_rows: int) -> pl.Series:
    """Word each row's moves, the strongest first."""
    clauses: list[list[str]] = [[] for _ in range(n_rows)]
    for row, column, value, usual in moves.select("row", "column", "value", "usual").iter_rows():
        aside = f" (typically {usual})" if usual not in (None, value) else ""
        clauses[row].append(f"{column} is {value or 'blank'}{aside}")
    texts = [" | ".join(own) or "no one cell stands out" for own in clauses]
    return pl.Series(REASONS, texts, pl.String)


def cell_texts(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """Return some columns of a few rows in the file's own words."""
    as_read = dict(zip(table.values.columns, table.rows.get_columns(), strict=True))
    return pl.DataFrame([pl.Series(n, list(map(_text, as_read[n])), pl.String) for n in columns])


def _features_by_column(encoder: Encoder) -> dict[str, Ints]:
    positions: dict[str, list[int]] = {}
    for position, feature in enumerate(encoder.features):
        positions.setdefault(feature.column, []).append(position)
    return {name: np.array(own) for name, own in positions.items()}


def _replaced(predict: Predict, rows: Floats, donors: Floats, groups: list[Ints]) -> Floats:
    """Return probabilities as [group, row, class], with that group's features from `donors`."""
    changed = np.tile(rows, (len(groups), 1, 1))
    for block, features in zip(changed, groups, strict=True):
        block[:, features] = donors[:, features]
    return predict(changed.reshape(-1, rows.shape[1])).reshape(len(groups), len(rows), -1)


def _screened(measure: Callable[[list[Ints]], Floats], columns: Sequence[Ints]) -> Floats:
    """Measure each column. Those in a group that is not opened share its figure equally."""
    figures, open_ = np.zeros(len(columns)), np.arange(len(columns))
    while True:
        n_groups = len(open_) if len(open_) <= 2 * _MOST_TRIED else _MOST_TRIED
        groups = np.array_split(open_, n_groups)
        found = measure([np.concatenate([columns[c] for c in group]) for group in groups])
        for group, figure in zip(groups, found, strict=True):
            figures[group] = figure / len(group)
        if n_groups == len(open_):
            return figures
        n_opened = max(_OPENED, 2 * _MOST_TRIED // len(groups[0]))
        best = np.argsort(-found.round(9), kind="stable")[:n_opened]
        open_ = np.concatenate([groups[group] for group in best])


def _typical(
    feature: Feature,
    column: ColumnBaseline | None,
    generalise: Callable[[pl.DataFrame], pl.DataFrame],
) -> Floats:
    levels = (np.arange(_N_TYPICAL) + 0.5) / _N_TYPICAL
    if feature.part or (column is None and feature.categories):
        codes: Floats = np.floor(levels * (len(feature.categories or ()) or 24))
        return codes
    typical = np.full(_N_TYPICAL, np.nan)
    if column is None:
        return typical
    n_filled = round(_N_TYPICAL * (1 - column.blank_share))
    levels = (np.arange(n_filled) + 0.5) / max(n_filled, 1)
    if len(column.quantiles):
        typical[:n_filled] = column.quantiles[(levels * len(column.quantiles)).astype(np.int64)]
    elif column.shares and n_filled and feature.categories:
        reached = np.cumsum(list(column.shares.values()))
        names = pl.Series(feature.column, list(column.shares))
        drawn = names.gather(reached.searchsorted(levels * reached[-1])).to_frame()
        typical[:n_filled] = feature.encode(generalise(drawn).to_series())
    return typical


def _usual(column: ColumnBaseline) -> str:
    if column.blank_share > 0.5:
        return "blank"
    if len(column.quantiles):
        return cell_text(float(column.quantiles[len(column.quantiles) // 2]))
    return next((name for name, share in column.shares.items() if share > 0.5), "")


def _text(cell: object) -> str:
    if isinstance(cell, float) and len(repr(cell)) <= 12 and cell == cell:
        return repr(cell).removesuffix(".0")
    return str(cell).lower() if isinstance(cell, bool) else cell_text(cell)


def _logit(probabilities: Floats) -> Floats:
    logits: Floats = np.log(probabilities + _FLOOR) - np.log(1 - probabilities + _FLOOR)
    return logits
