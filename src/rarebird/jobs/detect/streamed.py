"""Detection in two passes over a file of any size: draw the sample, then score and write."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.findings.finders import select_all
from rarebird.jobs.detect.fitting import fit_detector, make_model, with_final_ranks
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.detect.result import DetectResult, detect_result
from rarebird.jobs.detect.sampling import ChunkSample, RowSampler
from rarebird.jobs.detect.scoring import ESTIMATED_METRICS, DetectorScorer
from rarebird.jobs.detect.summary import LabelEvaluation, ScoreSummary
from rarebird.jobs.detect.verdicts import marks_at, overruled, unresolved
from rarebird.jobs.findings import finished
from rarebird.jobs.result import detached, on_demand
from rarebird.jobs.streaming.chunks import Chunk, ChunkPlan
from rarebird.jobs.streaming.findings import findings_spool
from rarebird.jobs.streaming.scoring import all_rows, score_chunks
from rarebird.model.detector import FLAG, RANK, SCORE
from rarebird.model.ranks import Ranks
from rarebird.tables.parts import Part, PartPlan, read_part


class EarlyDraw:
    """Draws the sample as planning looks through a file, which saves a pass if the draft holds."""

    def __init__(self, options: DetectOptions) -> None:
        self._options = options
        self._first: Part | None = None
        self._drawn: list[ChunkSample] = []

    def __call__(self, draft: PartPlan) -> Callable[[pl.DataFrame], None]:
        self._first, self._drawn = draft.parts[0], []
        sampler, parts = _sampler(self._first, draft.n_rows, self._options, []), iter(draft.parts)
        return lambda values: self._drawn.append(_drawn(sampler, values, next(parts).first_row))

    def take(self, plan: ChunkPlan) -> list[ChunkSample]:
        drawn, self._drawn = self._drawn, []
        return drawn if self._first is plan.chunks[0].parts[0] else []


def detect_streamed(
    plan: ChunkPlan,
    early: EarlyDraw,
    options: DetectOptions,
    out: PathLike | None,
    executor: Executor,
    progress: Progress,
) -> DetectResult:
    """Give the scores and flags that `detect_in_memory` would, in bounded memory."""
    notes: list[Note] = []
    sampler = _sampler(plan.chunks[0].parts[0], plan.n_rows, options, notes)
    sample, marked = sampler.join(
        early.take(plan)
        or list(executor.stream(_draw, sampler, plan.chunks, progress, "Drawing a sample")),
        notes,
    )
    fit = fit_detector(sample, options, notes, progress)
    notes = list(fit.notes)
    model, scores = make_model(fit, marked, notes, progress)
    label, has_all = sample.label, len(scores) == plan.n_rows
    scorer, evaluation = DetectorScorer(model, options.top, verdicts=model.verdicts), None
    if label and (has_all or fit.split.test is not None):
        # Every row that the metrics describe is in the sample, so they can be exact.
        label = label if fit.split.test is None else label.known_only_at(fit.split.test)
        flags = overruled(model.flags(scores), marks_at(model.verdicts, sample.positions))
        added = pl.DataFrame({SCORE: scores, FLAG: flags})
        evaluation = LabelEvaluation.of(added, label)
    elif label:
        scorer = replace(scorer, label=label.column, positive=label.positive)
        notes.append(ESTIMATED_METRICS)
    # Scoring has no use for the sample, which is the largest thing in memory.
    fit = replace(fit, sample=replace(sample, features=pl.DataFrame()))
    del sample, scores

    rerank = None if has_all else lambda summary: partial(_with_ranks, _estimated_ranks(summary))
    with findings_spool(sampler.context([]), out) as spool:
        total = score_chunks(
            scorer, plan, out, executor, progress, finish_for=rerank, findings=spool
        )
        summary: ScoreSummary = total.summary
        found = unresolved([*spool.findings, *summary.suspects.findings()], model.verdicts)
        findings = finished(found, model.schema.structure.key, spool.names)
    if not has_all:
        model = with_final_ranks(model, fit, _estimated_ranks(summary))
        text = f"Ranks below the top {summary.k:,} are estimates, as the file was streamed."
        notes.append(Note("ranks-estimated", text, options=["stream", "top"]))
    kept = replace(summary.kept, added=_with_ranks(model.ranks, summary.kept.added))
    summary = replace(summary, kept=kept, evaluation=evaluation or summary.evaluation)
    rows = on_demand(partial(all_rows, replace(scorer, model=model, label=None), plan))
    notes = total.notes + notes + spool.context.notes
    return detect_result(
        plan.name, model, summary, notes, rows, options.top, findings, fit, plan=plan
    )


def _sampler(first: Part, n_rows: int, options: DetectOptions, notes: list[Note]) -> RowSampler:
    head = read_part(first)
    sampler = RowSampler.of(head, n_rows, options, notes)
    # A finder may refuse an option, and should before the long work.
    select_all(head, sampler.context([]))
    return sampler


def _draw(sampler: RowSampler, chunk: Chunk) -> ChunkSample:
    return _drawn(sampler, chunk.read().values, chunk.first_row)


def _drawn(sampler: RowSampler, values: pl.DataFrame, first_row: int) -> ChunkSample:
    drawn = sampler.draw(values, first_row)
    matches = drawn.matches and replace(drawn.matches, features=detached(drawn.matches.features))
    return drawn._replace(values=detached(drawn.values), matches=matches)


def _with_ranks(ranks: Ranks, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.Series(RANK, ranks.place(rows[SCORE].to_numpy())))


def _estimated_ranks(summary: ScoreSummary) -> Ranks:
    """Rank the top rows by their exact scores, and the rest by the histogram of rounded scores."""
    top, tally = summary.top_scores, summary.tally
    below_top = np.diff(np.maximum(np.cumsum(tally.rows) - len(top), 0), prepend=0)
    rest = np.minimum(tally.scores, top[-1])[below_top > 0]
    counts = np.append(np.ones(len(top), np.int64), below_top[below_top > 0])
    return Ranks.of(np.append(top, rest), counts)
