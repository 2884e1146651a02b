"""Scoring files a chunk at a time: in one pass, unless drift has to be known before the flags."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from rarebird.core.executor import Executor
from rarebird.core.files import PathLike
from rarebird.core.progress import Progress
from rarebird.findings.drift import ColumnDrift, set_aside
from rarebird.findings.finders import Context
from rarebird.jobs.findings import find_in_table
from rarebird.jobs.streaming.chunks import ChunkPlan
from rarebird.jobs.streaming.findings import FindingsSpool
from rarebird.jobs.streaming.scoring import RunningTotal, Scorer, score_chunks
from rarebird.model.detector import DetectorModel
from rarebird.tables.parts import read_part


class _LateDrift(Exception):
    """Discards an output whose flags took no account of drift."""


def score_and_find(
    scorer: Callable[[Mapping[str, ColumnDrift]], Scorer],
    plan: ChunkPlan,
    spool: FindingsSpool,
    out: PathLike | None,
    executor: Executor,
    progress: Progress,
    check: Callable[[RunningTotal], None],
) -> RunningTotal:
    """Score all chunks, and fill the `spool` with its findings."""
    heeds_drift = isinstance(spool.context.model, DetectorModel)

    def check_drift(total: RunningTotal) -> None:
        if heeds_drift and set_aside(spool.findings, [])[1]:
            raise _LateDrift
        check(total)

    if heeds_drift and _starts_with_drift(plan, spool.context):
        spool.fill(plan, executor, progress)
        spool.find()
    else:
        try:
            return score_chunks(
                scorer({}), plan, out, executor, progress, check=check_drift, findings=spool
            )
        except _LateDrift:
            pass
    _, drifts = set_aside(spool.findings, [])
    return score_chunks(scorer(drifts), plan, out, executor, progress, check=check)


def _starts_with_drift(plan: ChunkPlan, context: Context) -> bool:
    """Guess from the first rows. A wrong guess costs only time."""
    first = plan.chunks[0].parts[0]
    context = replace(context, finders=("drift",), n_rows=first.n_rows, notes=[])
    return bool(set_aside(find_in_table(read_part(first), context), [])[1])
