"""Measure AUC over a grid of forest sizes, and compare protocols, files and methods."""

from collections.abc import Sequence
from itertools import islice, product
from typing import Any

import numpy as np
import polars as pl

from rarebird.compute.isolation.forest import MAX_TREES
from rarebird.core.checks import check_choice, check_number
from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.core.words import counted, figure_text, listed
from rarebird.jobs.detect.sampling import choose_features
from rarebird.jobs.labels import read_label
from rarebird.jobs.sweep.options import PROTOCOLS, SweepOptions
from rarebird.jobs.sweep.result import StudyResult, SweepResult
from rarebird.jobs.sweep.runs import Study, SweepData, SweepRun, run_aucs, run_scores
from rarebird.jobs.sweep.studies import at_best, make_grid, summarise_study
from rarebird.model.registry import DETECTORS, make_method
from rarebird.tables.read import Source, load_table
from rarebird.tables.write import check_format, write_table

_SWEPT = {"n_estimators": "trees", "max_samples": "sample_size", "random_state": "seed"}


def sweep(
    source: Source | Sequence[Source],
    *,
    options: SweepOptions,
    progress: Progress,
    executor: Executor,
) -> SweepResult:
    """Measure how well detectors rank a labelled table, for each size of forest."""
    _check(options)
    notes: list[Note] = []
    progress("Reading the table", 0)
    data = _read(source, options, notes)
    names = product(data.features, options.values("methods"), options.values("protocol"))
    studies = [Study(*each) for each in names]
    runs = [data.runs(study) for study in studies]
    notes += dict.fromkeys(note for own in runs for note in _notes(data, own[0]))
    results = _run_studies(data, runs, progress, executor)
    rows = pl.concat(result.grid for result in results)
    if options.out is not None:
        notes += write_table(rows, options.out)
    best = [
        {**one.best, "runs": one.n_runs, "hindsight": one.is_forest, "roc": one.deciles.to_dicts()}
        for one in results
    ]
    return SweepResult(
        source_name=listed(list(data.features)),
        summary=_summary(results),
        rows=rows,
        metrics={"best": best, "grid": rows.to_dicts()},
        notes=notes,
        findings=results,
    )


def _check(options: SweepOptions) -> None:
    for protocol in options.values("protocol"):
        check_choice("protocol", protocol, PROTOCOLS)
    for name, low, high in (("trees", 1, MAX_TREES), ("sample_size", 2, float("inf"))):
        for count in options.values(name):
            check_number(f"Each value of {option(name)}", count, low, high, whole=True)
    detectors = [make_method(method, DETECTORS, 0) for method in options.values("methods")]
    for name, value in (options.params or {}).items():
        if name in _SWEPT:
            raise InputError(f"A sweep sets {name} itself. Use {option(_SWEPT[name])}.")
        if not any(name in detector.get_params() for detector in detectors):
            # Raises the error that lists the method's parameters.
            detectors[0].set_params(**{name: value})
    check_format(options.out)


def _read(source: Any, options: SweepOptions, notes: list[Note]) -> SweepData:
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("A sweep takes at least one table.")
    data = SweepData(options, {}, {})
    for number, one in enumerate(sources, 1):
        table = load_table(one, options.reading, required=[options.label])
        name = f"{table.name} ({number})" if table.name in data.features else table.name
        own = list(table.notes)
        data.labels[name] = found = read_label(table, options.label, options.positive, own)
        data.features[name] = choose_features(table, found.column, own)
        notes += own if len(sources) == 1 else [n.reworded(f"{name}: {n.template}") for n in own]
    return data


def _notes(data: SweepData, run: SweepRun) -> list[Note]:
    """Note where a study departs from the options, or raise `InputError` if it cannot run."""
    study, notes = run.study, []
    n_fitted, limit = len(data.split(study, 0)[0]), data.new_detector(study).job_fit_rows
    where = f'The protocol "{study.protocol}" fits {counted(n_fitted, "row")} of {study.file}'
    if max(run.sample_sizes, default=0) > n_fitted:
        text = f"{where}, so a larger sample size takes just those."
        notes.append(Note("sample-size-capped", text, "warning", ["sample_size"]))
    if limit is not None and limit < n_fitted:
        text = f"{where}; {study.method} learns from a seeded sample of {limit:,} of them."
        notes.append(Note("fitted-on-sample", text))
    return notes


def _run_studies(
    data: SweepData, runs: list[list[SweepRun]], progress: Progress, executor: Executor
) -> list[StudyResult]:
    """Run every study's grid, and then its best setting again, this time keeping the scores."""
    tasks = [run for own in runs for run in own]
    aucs = executor.map(run_aucs, data, tasks, progress, "Sweeping the grid")
    grids = [make_grid(own[0], np.array(list(islice(aucs, len(own))))) for own in runs]
    tasks = [at_best(run, grid) for own, grid in zip(runs, grids, strict=True) for run in own]
    scores = executor.map(run_scores, data, tasks, progress, "Tracing the best settings")
    studies = [own[0].study for own in runs]
    return [
        summarise_study(data, study, _name(study, studies), grid, list(islice(scores, len(own))))
        for study, grid, own in zip(studies, grids, runs, strict=True)
    ]


def _name(study: Study, studies: list[Study]) -> str:
    """Name a study by what sets it apart from the others."""
    differing = [part for at, part in enumerate(study) if any(s[at] != part for s in studies)]
    return ", ".join(differing or study[1:])


def _summary(results: list[StudyResult]) -> str:
    top = max(results, key=lambda result: result.best["auc"])
    file, method, protocol = top.study
    auc = f"an AUC of {figure_text(top.best['auc'])}"
    if top.n_runs > 1:
        auc += f" ± {top.best['auc_sd']:.3f} over {top.n_runs} runs"
    lead = f"Best of {len(results)} studies: on" if len(results) > 1 else "On"
    setting = f", with {top.setting} (chosen with hindsight)" if top.is_forest else ""
    return f'{lead} {file}, under the protocol "{protocol}", {method} reaches {auc}{setting}.'
