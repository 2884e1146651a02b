"""The evidence of a slip in a row, and its place in the row's score."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.compute.hashing import row_hashes
from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.core.threads import map_ranges
from rarebird.detectors.auto.components import Component, ComponentScores
from rarebird.detectors.cell_checks import CellChecks
from rarebird.detectors.cells.model import CellModel
from rarebird.detectors.cells.rows import CellRows
from rarebird.detectors.constants import ComponentConstants, SlipConstants

# A cell is listed this far short of the evidence that flags its row.
LISTED_SHORT = 1.0
# Past this many cells, the rules screen rows for the cell model, and pass about this share.
_SCREENED_CELLS, _PASSED = 2_000_000, 0.02
# Tables where this share of the rows have sure slips are taken to be full of less sure ones.
_FULL_SHARE = 0.001
_SURE = 10.0
# Each column has a fixed cost in each chunk, and threads gain nothing on short ones.
_CHUNK_CELLS = 1 << 21
_CHUNK_ROWS = (1_024, 32_768)


@dataclass(frozen=True)
class SlipScorer:
    """Turns the log likelihood ratio of a slip into a surprise.

    Empirical Bayes: the fewer sure slips the training rows have, the nearer `scarcity` is to 1, and
    the more evidence a row needs. `flag_line` is about the surprise at which rows are flagged.
    The sum of a row's evidence `joins_consensus` only if the training rows were normal: otherwise
    the model learns a group of anomalies as readily as the rest. Cells are judged only in rows
    whose strongest rule's surprise reaches `screen`, which is 0 but in long tables without keys.
    """

    cells: CellModel
    checks: CellChecks
    flag_line: float
    joins_consensus: bool
    screen: float
    scarcity: float = 1.0
    constants: SlipConstants = field(default_factory=SlipConstants)

    @classmethod
    def of(cls, cells: CellModel, checks: CellChecks, n_rules: int, *, clean: bool) -> Self:
        is_long = cells.n_rows * len(cells.columns) > _SCREENED_CELLS
        screen = math.log(n_rules / _PASSED) if is_long and not (clean or cells.has_keys) else 0.0
        return cls(cells, checks, min(math.log(cells.n_rows) + 4, 12.0), clean, screen)

    def calibrated(self, sample: ComponentScores) -> Self:
        """Measure `scarcity` on a sample of rows. One sure slip says nothing of others."""
        tails, evidence = sample.values[Component.TAILS], sample.evidence
        # A row that is odd beyond its oddest cell is of another kind, and not merely mistyped.
        is_mistyped = tails - ComponentConstants.max_cell_surprise < np.quantile(tails, 0.9)
        n_sure = (is_mistyped / (1 + np.exp(_SURE - evidence))).sum() - 1
        fullness = max(n_sure / len(evidence) / _FULL_SHARE, 1e-9)
        return replace(self, scarcity=float(np.clip(-math.log(fullness) / 3, 0, 1)))

    @property
    def line(self) -> float:
        """The evidence at which a row is flagged."""
        return self.constants.least_evidence + self.constants.scarce_evidence * self.scarcity

    @cached_property
    def least_listed(self) -> float:
        """A score that every row exceeds in which the cell model has a cell worth listing."""
        others = np.arange(-3, 16, 0.25)
        return (
            float(self.scores(others, np.full(len(others), self.line - LISTED_SHORT)).min()) - 0.5
        )

    @property
    def least_threshold(self) -> float:
        """Among many slips, scores rise so slowly that a lower line would flag ordinary rows.

        Nor may it fall to where the consensus stops, for rows whose cells don't bear it out.
        """
        highest = self.flag_line - self.constants.slope / 2
        unsupported = math.log(self.cells.n_rows) + self.constants.unsupported_margin
        return max(highest - self.constants.scarce_slope * self.scarcity, min(unsupported, highest))

    def excused(
        self, scored: ComponentScores, matrix: Floats, rescore: Callable[[Floats], ComponentScores]
    ) -> ComponentScores:
        """Score an amount that is usual for its entity as if it ended the table's usual range.

        The components read no codes, so to them all of a large vendor's payments are extreme.
        """
        cells = self.cells
        highs = {
            each.column: cells.layout.marginals[each.column].usual[2] for each in cells.records
        }
        at = np.flatnonzero((matrix[:, list(highs)] > list(highs.values())).any(axis=1))
        rows, tamed = CellRows(cells.layout, matrix[at]), matrix[at]
        for records in cells.records if len(at) else ():
            tamed[records.vouches(rows), records.column] = highs[records.column]
        if (changed := (tamed < matrix[at]).any(axis=1)).any():
            at, values = at[changed], rescore(tamed[changed]).values
            scored.values[:, at] = np.minimum(scored.values[:, at], values)
        return scored

    def added_to(
        self, scored: ComponentScores, matrix: Floats, checked: Floats | None
    ) -> ComponentScores:
        """Complete some rows' component scores, given what `checked` returned for them."""
        tuned, evidence = self.constants, np.full(len(matrix), -self.constants.screened_out)
        passed = np.flatnonzero(scored.values[Component.STRONGEST_RULE] >= self.screen)

        def judge(start: int, stop: int) -> None:
            at = passed[start:stop]
            ratios = self.cells.evidence(CellRows(self.cells.layout, matrix[at])).ratios
            # A slip is as likely in one column as in another.
            evidence[at] = np.log(ratios.mean(axis=0) + 1e-9)
            if self.joins_consensus:
                total = np.minimum(np.log1p(ratios), tuned.max_cell_evidence).sum(axis=0)
                total = scored.values[Component.TAILS, at] + tuned.consensus_weight * total
                scored.values[Component.CONDITIONAL, at] = np.log1p(total)

        most = int(np.clip(_CHUNK_CELLS // matrix.shape[1], *_CHUNK_ROWS))
        n_chunks = max(math.ceil(len(passed) / most), 1)
        with one_blas_thread():
            map_ranges(judge, len(passed), len(passed) // n_chunks + 1)
        if matrix.shape[1] > self.cells.layout.n_measured:
            # A verdict on a payment is not one on the same amount paid to someone else.
            scored = scored._replace(hashes=row_hashes(matrix))
        return scored._replace(
            evidence=evidence if checked is None else np.logaddexp(evidence, checked)
        )

    def checked(self, rows: pl.DataFrame) -> Floats | None:
        """Return each row's evidence from the checks of its text and dates, if there are any."""
        if not self.checks.columns:
            return None
        return self.check_evidence(self.checks.suspects(rows), len(rows))

    def check_evidence(self, lines: pl.DataFrame, n_rows: int) -> Floats:
        evidence = np.full(n_rows, -np.inf)
        np.maximum.at(evidence, lines["row"].to_numpy(), lines["strength"].to_numpy())
        return np.asarray(evidence + np.maximum(evidence, 0) + self.constants.even_check)

    def scores(self, others: Floats, evidence: Floats) -> Floats:
        """Merge the `evidence` with the surprises that the `others` components give."""
        tuned, scarcity = self.constants, self.scarcity
        evidence = evidence + tuned.support * (
            np.minimum(others, 2 * tuned.neutral) - tuned.neutral
        )
        excess = evidence - self.line
        slips = self.flag_line + tuned.sure_scale * np.log1p(
            np.maximum(excess, 0) / tuned.sure_scale
        )
        slips += tuned.fade_rate * np.minimum(evidence, 0)
        slips += (tuned.slope + tuned.scarce_slope * scarcity) * np.minimum(excess, 0)
        # Among many slips, a row that is only strange is flagged, but ranked after the sure ones.
        beyond = np.maximum(others - self.flag_line, 0)
        scale = tuned.compress_scale + tuned.scarce_scale * scarcity
        scores = np.logaddexp(others - beyond + scale * np.log1p(beyond / scale), slips)
        beyond = np.maximum(scores - tuned.compress_above, 0)
        return np.asarray(scores - beyond + tuned.neutral * np.log1p(beyond / tuned.neutral))

    def check(self) -> None:
        require(0 <= self.scarcity <= 1 and 0 < self.flag_line < 100, "the rate of slips")
        require(0 <= self.screen < 100 and not (self.screen and self.joins_consensus), "the screen")
