"""Why `auto` scored a row as it did: a check, a slip, a verdict, or else what makes it strange."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats, Ints
from rarebird.core.cached import cached
from rarebird.core.threads import map_ranges
from rarebird.detectors.auto.components import Component, ComponentScores
from rarebird.detectors.auto.feedback import Feedback
from rarebird.detectors.auto.slips import LISTED_SHORT, SlipScorer
from rarebird.detectors.auto.space import DistanceSpace
from rarebird.detectors.cell_checks.suspect import NO_CELLS, SUSPECT_CELLS
from rarebird.detectors.cells.blame import Blame, Blamer
from rarebird.detectors.reasons.pruning import MAX_CLAUSES
from rarebird.detectors.reasons.slips import SlipWriter
from rarebird.detectors.reasons.texts import CellTexts, ReasonLine
from rarebird.tables.frames import Rows

_BLOCK_CELLS = 1 << 17
# Each block has a fixed cost for each column, so past this width blocks keep their rows.
_BLOCK_COLUMNS, _MAX_BLOCK_CELLS = 128, 1 << 19
# A verdict is given as a reason where it raises a score by this much.
_LEAST_RISE = 2.0
# A check's line is given as a reason from this strength, and a scarce slip from this evidence.
_LEAST_STRENGTH, _LEAST_EVIDENCE = -1.5, 1.5
_SCHEMA = pl.Schema({**SUSPECT_CELLS, "cause": pl.String(), "secondary": pl.Boolean()})
NO_SUSPECTS = _SCHEMA.to_frame()


class WrongCell(NamedTuple):
    """`strength` is about the log odds that the cell is wrong."""

    line: ReasonLine
    suggestion: str | None
    strength: float
    cause: str | None


class SlipReasons:
    """Finds the wrong cells among `rows`. No row is checked or blamed twice.

    Its methods take distinct, rising positions `at`, and the `texts` of just those rows.
    """

    def __init__(self, scorer: SlipScorer, rows: Rows) -> None:
        self.scorer, self.rows = scorer, rows
        self._blamed: dict[int, list[Blame]] = {}

    @cached
    def checked(self) -> Floats | None:
        """Each row's evidence from the checks of its text and dates, if there are any."""
        if not (self.scorer.checks.columns and isinstance(self.rows, pl.DataFrame)):
            return None
        return self.scorer.check_evidence(self._checks, len(self.rows))

    def reasons(
        self, texts: CellTexts, at: Ints, scored: ComponentScores | None
    ) -> dict[int, list[ReasonLine]]:
        """Return the lines of each row that has a wrong cell, by its place in `at`.

        The rows' components, if they are `scored` already, tell which need no second look.
        """
        scorer, tried = self.scorer, np.arange(len(at))
        least = min(_LEAST_EVIDENCE * scorer.scarcity, scorer.line - LISTED_SHORT)
        blamer = Blamer(scorer.cells, least, scorer.line, of_aliens=True)
        if scored:
            is_screened_out = scored.values[Component.STRONGEST_RULE] < scorer.screen
            tried = np.flatnonzero(is_screened_out | blamer.may_blame(scored.evidence))
        blames = _blames(blamer, texts.matrix, tried)
        self._blamed |= {position: [] for position in at.tolist()}
        for blame in blames:
            self._blamed[at[blame.row]].append(blame)
        found = self._wrong_cells(texts, at, _LEAST_STRENGTH, blames)
        return {row: [cell.line for cell in cells[:MAX_CLAUSES]] for row, cells in found.items()}

    def suspects(self, texts: CellTexts, at: Ints) -> pl.DataFrame:
        """Return the cells that are likelier wrong than right."""
        scorer, even = self.scorer, self.scorer.line - LISTED_SHORT
        known = [self._blamed.get(position) for position in at.tolist()]
        blames = [
            blame._replace(row=row)
            for row, own in enumerate(known)
            for blame in own or ()
            if blame.row_evidence > even
        ]
        tried = np.flatnonzero([own is None for own in known])
        blamer = Blamer(scorer.cells, even, scorer.line, of_aliens=False)
        blames += _blames(blamer, texts.matrix, tried)
        lines = []
        for row, cells in sorted(self._wrong_cells(texts, at, 0, blames).items()):
            for place, (line, suggestion, strength, cause) in enumerate(cells):
                # The two cells of a swap are one finding.
                is_second = line.kind == "swapped" == cells[place - 1].line.kind and place > 0
                start = int(at[row]), line.column, line.kind, line.value
                lines.append((*start, suggestion, line.reason, strength, cause, is_second))
        return pl.DataFrame(lines, _SCHEMA, orient="row")

    @cached
    def _checks(self) -> pl.DataFrame:
        rows = self.rows
        return self.scorer.checks.suspects(rows) if isinstance(rows, pl.DataFrame) else NO_CELLS

    def _wrong_cells(
        self, texts: CellTexts, at: Ints, least_strength: float, blames: list[Blame]
    ) -> dict[int, list[WrongCell]]:
        found: dict[int, list[WrongCell]] = defaultdict(list)
        scorer, lines = self.scorer, self._checks
        features, even = texts.encoder.features, scorer.line - LISTED_SHORT
        if not lines.is_empty():
            lines = lines.filter(np.isin(lines["row"].to_numpy(), at))
        for position, name, kind, value, suggestion, reason, strength in lines.iter_rows():
            if strength > least_strength:
                row = int(at.searchsorted(position))
                weight = strength + max(strength, 0) + scorer.constants.even_check
                line = ReasonLine(row, name, kind, value, suggestion or "", weight, reason)
                found[row].append(WrongCell(line, suggestion, strength, None))
        checked = {row: {cell.line.column for cell in cells} for row, cells in found.items()}
        writer = SlipWriter(texts, scorer.cells, scorer.line)
        for blame in blames:
            involved = {features[each].column for each in (blame.column, *blame.context)}
            if blame.row in checked and (involved & checked[blame.row] or blame.evidence < even):
                continue
            if worded := writer.line(blame):
                cause = blame.cause.value or ", ".join(map(texts.name, blame.context[:1]))
                strength = max(blame.evidence - even, 0.01)
                found[blame.row].append(WrongCell(*worded, strength, cause or None))
        return {row: sorted(own, key=lambda cell: -cell.line.weight) for row, own in found.items()}


def _blames(blamer: Blamer, matrix: Floats, rows: Ints) -> list[Blame]:
    def block(start: int, stop: int) -> list[Blame]:
        at = rows[start:stop]
        return [blame._replace(row=int(at[blame.row])) for blame in blamer.blames(matrix[at])]

    if not len(rows):
        return []
    width = matrix.shape[1]
    step = min(_BLOCK_CELLS // min(width, _BLOCK_COLUMNS), _MAX_BLOCK_CELLS // width)
    with one_blas_thread():
        return list(chain.from_iterable(map_ranges(block, len(rows), max(step, 32))))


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
