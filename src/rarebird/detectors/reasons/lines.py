"""Rows in, a frame of reasons out."""

from collections import defaultdict
from functools import cache
from itertools import chain

import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.threads import map_ranges
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.reasons.repair import Repair, Repairer, Scorer, UsualScores
from rarebird.detectors.reasons.wording import ReasonLine, ReasonWriter
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import Rows, as_frame
from rarebird.tables.text import as_text, match_names

# Each row is tried in about ten forms at once.
_BLOCK_CELLS = 24_000
_BLOCK_ROWS = 32


def explain_rows(
    rows: Rows, encoder: Encoder, expectations: Expectations, score: Scorer, usual: UsualScores
) -> pl.DataFrame:
    """Return at least one line for each row, in row order and then strongest first."""
    matrix = encoder.transform(rows)

    @cache
    def texts(name: str) -> pl.Series:
        frame = as_frame(rows)
        found = match_names(encoder.columns, frame.columns).get(name)
        return as_text(frame[found] if found else frame.to_series(encoder.columns.index(name)))

    writer = ReasonWriter(
        expectations,
        encoder,
        matrix,
        expectations.cells(matrix).in_training,
        spelling=lambda row, column: str(texts(encoder.features[column].column)[row]),
    )
    repairer = Repairer(expectations, score, usual)

    def repair_block(start: int, stop: int) -> list[Repair]:
        return [
            made._replace(row=start + made.row) for made in repairer.repairs(matrix[start:stop])
        ]

    with one_blas_thread():
        blocks = map_ranges(
            repair_block, len(matrix), max(_BLOCK_CELLS // matrix.shape[1], _BLOCK_ROWS)
        )
    found: dict[int, list[ReasonLine]] = defaultdict(list)
    for repair in chain.from_iterable(blocks):
        found[repair.row].append(writer.line(repair))
    lines = [
        line for row in range(len(matrix)) for line in _weighed(found[row]) or [writer.nothing(row)]
    ]
    return pl.DataFrame(lines, schema=ReasonLine.__annotations__, orient="row")


def _weighed(lines: list[ReasonLine]) -> list[ReasonLine]:
    """Pool adjacent violators, so that a repair shares its gain with weaker ones before it."""
    weights: list[float] = []
    for line in lines:
        pooled = [line.weight]
        while weights and weights[-1] < sum(pooled) / len(pooled):
            pooled.append(weights.pop())
        weights += [sum(pooled) / len(pooled)] * len(pooled)
    return [line._replace(weight=weight) for line, weight in zip(lines, weights, strict=True)]
