"""Detection in two passes over a file of any size: draw the sample, then score and write."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.progress import Progress
from rarebird.core.sampling import likely_lowest_hashed, lowest_hashed
from rarebird.jobs.detect.digest import Digest, Judgement, score_chunk, with_ranks
from rarebird.jobs.detect.fitting import Sample, Trained, choose_features, make_model, train
from rarebird.jobs.detect.result import DetectResult, make_result
from rarebird.jobs.detect.settings import Settings
from rarebird.jobs.detect.splits import sample_size
from rarebird.jobs.detect.verdicts import Found, VerdictList, Verdicts, read_verdicts
from rarebird.jobs.labels import LabelCounts, choose_positive, count_labels, mark_label
from rarebird.jobs.result import detached
from rarebird.jobs.streaming.chunks import Chunk, Chunks
from rarebird.jobs.streaming.scoring import all_rows, score_chunks
from rarebird.model.detector import FLAG, SCORE
from rarebird.model.ranks import Ranks
from rarebird.tables.parts import read_part
from rarebird.tables.read import Source, load_table
from rarebird.tables.widen import stacked

ESTIMATED_METRICS = (
    "AUROC, average precision and precision at k are estimates, from scores rounded to about four "
    "digits. The confusion matrix is exact."
)


@dataclass(frozen=True)
class _Request:
    """What the first pass wants from every chunk."""

    features: list[str]
    label: str | None
    verdicts: VerdictList | None
    size: int
    seed: int
    n_rows: int
    positive: object


@dataclass(frozen=True)
class _Drawn:
    """`labels` has each of the label's values once: the rarest may be in no sampled row."""

    positions: Ints
    values: pl.DataFrame
    labels: LabelCounts
    found: Found | None


def detect_streamed(
    chunks: Chunks,
    settings: Settings,
    verdicts: Source,
    out: PathLike | None,
    executor: Executor,
    progress: Progress,
) -> DetectResult:
    """Give the scores and flags that `detect_in_memory` would, in bounded memory."""
    notes: list[str] = []
    sample, marked = _first_pass(chunks, settings, verdicts, notes, executor, progress)
    trained = train(sample, settings, notes, progress)
    notes = list(trained.notes)
    model, scores = make_model(trained, marked, notes, progress)
    label, is_whole = sample.label, len(scores) == chunks.n_rows
    judgement = None
    if label and (is_whole or trained.split.test is not None):
        # Every row that is to be judged is in the sample, so the metrics can be exact.
        judged = label if trained.split.test is None else label.known_only_at(trained.split.test)
        judgement = Judgement.of(pl.DataFrame({SCORE: scores, FLAG: model.flags(scores)}), judged)
    elif label:
        notes.append(ESTIMATED_METRICS)
    # Scoring has no use for the sample, which is the largest thing in memory.
    trained = _without_sample(trained)
    del sample, scores

    chunk_label = None if label is None or judgement else label.at(np.arange(0))
    scorer = partial(score_chunk, model, settings.top, chunk_label)
    finish_for = None if is_whole else lambda digest: partial(with_ranks, _estimated_ranks(digest))
    totals = score_chunks(scorer, chunks, out, executor, progress, finish_for)
    digest: Digest = totals.digest
    if not is_whole:
        model = replace(model, ranks=_estimated_ranks(digest))
        notes.append(
            f"Ranks below the top {digest.kept:,} are estimates, as the file was streamed."
        )
    digest = replace(
        digest,
        notable=digest.notable.ranked(model.ranks),
        judgement=judgement or digest.judgement,
    )
    rows = partial(all_rows, partial(score_chunk, model, settings.top, None), chunks)
    notes = totals.notes + notes
    return make_result(chunks.name, model, digest, notes, settings.top, rows, label, trained)


def _first_pass(
    chunks: Chunks,
    settings: Settings,
    verdicts: Source,
    notes: list[str],
    executor: Executor,
    progress: Progress,
) -> tuple[Sample, Verdicts | None]:
    first = read_part(chunks.items[0].parts[0])
    column = None if settings.label is None else first.find(settings.label)
    features = choose_features(first, column, notes).columns
    listed = None if verdicts is None else read_verdicts(verdicts, chunks.schema)
    size = sample_size(len(features))
    request = _Request(
        features, column, listed, size, settings.seed, chunks.n_rows, settings.positive
    )
    drawn = list(executor.stream(_draw, request, chunks.items, progress, "Drawing a sample"))

    positions = np.concatenate([part.positions for part in drawn])
    picked = lowest_hashed(positions, size, settings.seed)
    values = stacked([part.values for part in drawn])[picked]
    label = None
    if column is not None:
        seen = sum((part.labels for part in drawn), LabelCounts())
        label = mark_label(values[column], choose_positive(seen, column, settings.positive, notes))
    marked = listed.settle([part.found for part in drawn if part.found]) if listed else None
    sampled = _with_one_spelling(values[features], chunks)
    return Sample(chunks.schema, sampled, positions[picked], label, chunks.n_rows), marked


def _draw(request: _Request, chunk: Chunk) -> _Drawn:
    values = chunk.read().values
    positions = np.arange(chunk.first_row, chunk.first_row + values.height)
    kept = likely_lowest_hashed(positions, request.size, request.seed, request.n_rows)
    label = [] if request.label is None else [request.label]
    found = None
    if request.verdicts is not None:
        found = request.verdicts.find(values, values[request.features], chunk.first_row)
        found = replace(found, features=detached(found.features))
    return _Drawn(
        positions[kept],
        detached(values[[*request.features, *label]][kept]),
        count_labels(values[label[0]], request.positive) if label else LabelCounts(),
        found,
    )


def _with_one_spelling(features: pl.DataFrame, chunks: Chunks) -> pl.DataFrame:
    """Merge categories that first appear late in the file, spelt differently in two chunks."""
    text = [name for name, dtype in features.schema.items() if dtype == pl.String]
    if not text:
        return features
    return features.with_columns(load_table(features[text], schema=chunks.schema).values)


def _without_sample(trained: Trained) -> Trained:
    return replace(trained, sample=replace(trained.sample, features=pl.DataFrame()))


def _estimated_ranks(digest: Digest) -> Ranks:
    """Rank the top rows by their exact scores, and the rest by the coarse tally."""
    top, tally = digest.top.scores, digest.tally
    below_top = np.diff(np.maximum(np.cumsum(tally.rows) - len(top), 0), prepend=0)
    rest = np.minimum(tally.scores, top[-1])[below_top > 0]
    counts = np.append(np.ones(len(top), np.int64), below_top[below_top > 0])
    return Ranks.of(np.append(top, rest), counts)
