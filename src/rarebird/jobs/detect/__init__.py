"""Rank unusual rows and say why."""

from collections.abc import Mapping
from typing import Any, Unpack

from rarebird.core.executor import LOCAL, Executor
from rarebird.core.files import PathLike
from rarebird.core.options import ReadOptions
from rarebird.core.progress import Progress, silent
from rarebird.jobs.detect.in_memory import detect_in_memory, review
from rarebird.jobs.detect.result import DetectResult
from rarebird.jobs.detect.settings import Settings
from rarebird.jobs.detect.streamed import detect_streamed
from rarebird.jobs.detect.verdicts import check_refinable
from rarebird.jobs.streaming.chunks import list_sources, plan_chunks, should_stream
from rarebird.jobs.streaming.output import check_output
from rarebird.model.detector import EXPLAINED_ROWS
from rarebird.model.file import write_model
from rarebird.tables.read import Source, load_table
from rarebird.tables.write import write_table

__all__ = ["DetectResult", "detect", "review"]


def detect(
    source: Source,
    *,
    method: str = "auto",
    top: int = EXPLAINED_ROWS,
    label: str | None = None,
    positive: object = None,
    clean: bool = False,
    contamination: float | str = "auto",
    threshold: float | None = None,
    false_alarms: float | None = None,
    tune: bool = False,
    recall: float | None = None,
    verdicts: Source = None,
    reduce: str | None = None,
    reduce_to: int | None = None,
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    save: PathLike | None = None,
    stream: bool | None = None,
    progress: Progress = silent,
    executor: Executor = LOCAL,
    **reading: Unpack[ReadOptions],
) -> DetectResult:
    """Rank the rows of a table from the strangest down, flag those that stand apart, and say why.

    Parameters
    ----------
    source : a path (a file or a folder of them), a pandas or Polars frame, or an array.
    method, params : the detector, and parameters for its estimator.
    top : how many rows to show and explain, flagged or not.
    label, positive : a column that says which rows are anomalies, and its value for them (by
        default the rarest). It judges the result and is never a feature.
    clean : the rows are known to be normal. Adds `anomaly_p_value`.
    contamination : flag this share of rows, rather than those that stand apart.
    threshold : flag the rows that score above this.
    false_alarms : with `clean`, flag this share of new normal rows.
    tune, recall : with `label`, choose the threshold with the best F1, or with this recall, on
        validation rows, and report on test rows alone.
    verdicts : a table of rows marked "anomaly" or "fine", or a mapping from row numbers (from 1)
        to whether each is an anomaly. The ranking learns from them.
    reduce, reduce_to : "kurtosis", "kurtosis-weights" or "pca", and how many columns to keep.
    out, save : where to write the rows, and the model.
    stream : read the file a part at a time. By default only a large file is.
    """
    settings = Settings(
        method=method,
        params=params,
        seed=seed,
        top=top,
        label=label,
        positive=positive,
        clean=clean,
        contamination=contamination,
        threshold=threshold,
        false_alarms=false_alarms,
        tune=tune,
        recall=recall,
        reduce=reduce,
        reduce_to=reduce_to,
    )
    if verdicts is not None:
        check_refinable(settings.new_detector())
    check_output(out, executor)
    sources, required = list_sources([source]), [] if label is None else [label]
    progress("Reading the table", 0)
    if should_stream(sources, stream, executor):
        chunks = plan_chunks(sources, reading, None, required)
        check_output(out, executor, chunks.n_rows)
        result = detect_streamed(chunks, settings, verdicts, out, executor, progress)
    else:
        table = load_table(sources[0], reading, required=required)
        check_output(out, executor, table.rows.height)
        result = detect_in_memory(table, settings, verdicts, progress)
        if out is not None:
            progress("Writing the rows", 0)
            result.notes.extend(write_table(result.rows, out))
    if save is not None:
        result.notes.extend(write_model(result.model, save))
    return result
