"""Why `auto` scored a row as it did: a check, a slip, a verdict, or else what makes it strange."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats, Ints
from rarebird.core.threads import map_ranges
from rarebird.detectors.auto.components import ComponentScores
from rarebird.detectors.auto.feedback import Feedback
from rarebird.detectors.auto.slips import LISTED_SHORT, SlipScorer
from rarebird.detectors.auto.space import DistanceSpace
from rarebird.detectors.cell_checks.suspect import SUSPECT_CELLS
from rarebird.detectors.cells.blame import Blame, Blamer
from rarebird.detectors.reasons.pruning import MAX_CLAUSES
from rarebird.detectors.reasons.slips import SlipWriter
from rarebird.detectors.reasons.texts import CellTexts, ReasonLine

_BLOCK_CELLS = 1 << 17
# Each block has a fixed cost for each column, so past this width blocks keep their rows.
_BLOCK_COLUMNS, _MAX_BLOCK_CELLS = 128, 1 << 19
# A verdict is given as a reason where it raises a score by this much.
_LEAST_RISE = 2.0
# A check's line is given as a reason from this strength, and a scarce slip from this evidence.
_LEAST_STRENGTH, _LEAST_EVIDENCE = -1.5, 1.5
_SCHEMA = pl.Schema({**SUSPECT_CELLS, "cause": pl.String(), "secondary": pl.Boolean()})


class WrongCell(NamedTuple):
    """`strength` is about the log odds that the cell is wrong."""

    line: ReasonLine
    suggestion: str | None
    strength: float
    cause: str | None


@dataclass(frozen=True)
class SlipReasons:
    """Finds the wrong cells of the rows that `texts` holds."""

    scorer: SlipScorer
    texts: CellTexts

    def reasons(self) -> dict[int, list[ReasonLine]]:
        """Return the lines of each row that has a wrong cell, strongest first."""
        least = _LEAST_EVIDENCE * self.scorer.scarcity
        found = self._wrong_cells(_LEAST_STRENGTH, least, of_aliens=True)
        return {row: [cell.line for cell in cells[:MAX_CLAUSES]] for row, cells in found.items()}

    def suspects(self, positions: Ints) -> pl.DataFrame:
        """Return the cells that are likelier wrong than right, in rows that have `positions`."""
        if not len(positions):
            return _SCHEMA.to_frame()
        lines = []
        for row, cells in sorted(
            self._wrong_cells(0, self.scorer.line - LISTED_SHORT, of_aliens=False).items()
        ):
            for place, (line, suggestion, strength, cause) in enumerate(cells):
                # The two cells of a swap are one finding.
                is_second = line.kind == "swapped" == cells[place - 1].line.kind and place > 0
                start = int(positions[row]), line.column, line.kind, line.value
                lines.append((*start, suggestion, line.reason, strength, cause, is_second))
        return pl.DataFrame(lines, _SCHEMA, orient="row")

    def _wrong_cells(
        self, least_strength: float, least: float, *, of_aliens: bool
    ) -> dict[int, list[WrongCell]]:
        found: dict[int, list[WrongCell]] = defaultdict(list)
        scorer, texts, matrix = self.scorer, self.texts, self.texts.matrix
        features, even = texts.encoder.features, scorer.line - LISTED_SHORT
        if isinstance(texts.rows, pl.DataFrame):
            lines = scorer.checks.suspects(texts.rows).filter(pl.col("strength") > least_strength)
            for row, name, kind, value, suggestion, reason, strength in lines[
                SUSPECT_CELLS.names()
            ].rows():
                weight = strength + max(strength, 0) + scorer.constants.even_check
                line = ReasonLine(row, name, kind, value, suggestion or "", weight, reason)
                found[row].append(WrongCell(line, suggestion, strength, None))
        checked = {row: {cell.line.column for cell in cells} for row, cells in found.items()}
        writer = SlipWriter(texts, scorer.cells, scorer.line)
        for blame in self._blames(
            Blamer(scorer.cells, least, max(least, scorer.line), of_aliens), matrix
        ):
            involved = {features[at].column for at in (blame.column, *blame.context)}
            if blame.row in checked and (involved & checked[blame.row] or blame.evidence < even):
                continue
            if worded := writer.line(blame):
                cause = blame.cause.value or ", ".join(texts.name(at) for at in blame.context[:1])
                strength = max(blame.evidence - even, 0.01)
                found[blame.row].append(WrongCell(*worded, strength, cause or None))
        return {row: sorted(own, key=lambda cell: -cell.line.weight) for row, own in found.items()}

    @staticmethod
    def _blames(blamer: Blamer, matrix: Floats) -> list[Blame]:
        def block(start: int, stop: int) -> list[Blame]:
            return [b._replace(row=b.row + start) for b in blamer.blames(matrix[start:stop])]

        width = matrix.shape[1]
        step = min(_BLOCK_CELLS // min(width, _BLOCK_COLUMNS), _MAX_BLOCK_CELLS // width)
        with one_blas_thread():
            blocks = map_ranges(block, len(matrix), max(step, 32))
        return list(chain.from_iterable(blocks))


def verdict_reasons(
    texts: CellTexts,
    feedback: Feedback,
    scored: ComponentScores,
    unrefined: Floats,
    space: DistanceSpace,
) -> list[ReasonLine]:
    """Say which marked row each row resembles, where verdicts raised it and it needed raising."""
    rises = feedback.corrected(unrefined, scored) - unrefined
    numbers, shared = feedback.resemblances(scored)
    columns, lines = np.append(space.numeric, space.categorical)[shared], []
    for row in np.flatnonzero((rises > _LEAST_RISE) & (unrefined < feedback.threshold)).tolist():
        if shared[row] < 0:
            lines.append(ReasonLine(row, "", "verdict", "", "", rises[row], "marked as an anomaly"))
            continue
        column, marked = int(columns[row]), f"row {numbers[row]:,}, which was marked as an anomaly"
        name, value = texts.encoder.features[column].column, texts.own(row, column)
        reason = f"{texts.stated(row, column)}; this row resembles {marked}"
        lines.append(ReasonLine(row, name, "verdict", value, "", rises[row], reason))
    return lines


def with_verdict(verdict: ReasonLine, lines: list[ReasonLine]) -> list[ReasonLine]:
    """Put a verdict's line first, as it is why the row is flagged."""
    others = [line for line in lines if line.column != verdict.column][: MAX_CLAUSES - 1]
    weight = max([verdict.weight, *(line.weight for line in others)])
    return [verdict._replace(weight=weight), *others]
