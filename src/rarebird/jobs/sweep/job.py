"""Measure AUC over a grid of forest sizes, and compare protocols, files and methods."""

from collections.abc import Sequence
from itertools import islice, product
from typing import Any

import numpy as np
import polars as pl

from rarebird.compute.isolation.forest import MAX_TREES
from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.mentions import option
from rarebird.core.progress import Progress
from rarebird.core.words import counted, listed
from rarebird.jobs.detect.fitting import choose_features
from rarebird.jobs.labels import read_label
from rarebird.jobs.sweep.findings import at_best, make_finding, make_grid
from rarebird.jobs.sweep.options import SweepOptions
from rarebird.jobs.sweep.plan import Plan, read_choices, read_counts
from rarebird.jobs.sweep.result import Finding, SweepResult
from rarebird.jobs.sweep.runs import Inputs, Run, Study, run_aucs, run_scores
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import Source, load_table
from rarebird.tables.write import check_format, write_table


def sweep(
    source: Source | Sequence[Source],
    *,
    options: SweepOptions,
    progress: Progress,
    executor: Executor,
) -> SweepResult:
    """Measure how well detectors rank a labelled table, for each size of forest."""
    plan = Plan(
        methods=read_choices(option("methods"), options.methods),
        protocols=read_choices(option("protocol"), options.protocol),
        trees=read_counts(option("trees"), options.trees, 1, MAX_TREES),
        sample_sizes=read_counts(option("sample_size"), options.sample_size, 2, float("inf")),
        repeats=options.repeats,
        holdout=options.holdout,
        top=options.top,
        params=dict(options.params or {}),
        seed=options.seed,
    )
    label, positive, out, reading = options.label, options.positive, options.out, options.reading
    check_format(out)
    notes: list[str] = []
    progress("Reading the table", 0)
    inputs = _read(source, label, positive, plan, reading, notes)
    studies = [Study(*names) for names in product(inputs.features, plan.methods, plan.protocols)]
    runs = [inputs.runs(study) for study in studies]
    notes += dict.fromkeys(note for own in runs for note in _notes(inputs, own[0]))
    findings = _find(inputs, runs, progress, executor)
    rows = pl.concat(finding.grid for finding in findings)
    if out is not None:
        notes += write_table(rows, out)
    best = [
        {**one.best, "runs": one.n_runs, "hindsight": one.is_forest, "roc": one.tenths.to_dicts()}
        for one in findings
    ]
    return SweepResult(
        source_name=listed(list(inputs.features)),
        summary=_summary(findings),
        rows=rows,
        metrics={"best": best, "grid": rows.to_dicts()},
        notes=notes,
        findings=findings,
    )


def _read(
    source: Any, label: str, positive: object, plan: Plan, reading: ReadOptions, notes: list[str]
) -> Inputs:
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("A sweep takes at least one table.")
    inputs = Inputs(plan, {}, {})
    for number, one in enumerate(sources, 1):
        table = load_table(one, reading, required=[label])
        name = f"{table.name} ({number})" if table.name in inputs.features else table.name
        own = list(table.notes)
        inputs.labels[name] = found = read_label(table, label, positive, own)
        inputs.features[name] = choose_features(table, found.column, own)
        notes += own if len(sources) == 1 else [f"{name}: {note}" for note in own]
    return inputs


def _notes(inputs: Inputs, run: Run) -> list[str]:
    """Say where a study departs from what was asked, or raise `InputError` if it cannot run."""
    study, notes = run.study, []
    n_fitted, most = len(inputs.split(study, 0)[0]), inputs.most_rows(study)
    where = f'The protocol "{study.protocol}" fits {counted(n_fitted, "row")} of {study.file}'
    if max(run.sample_sizes, default=0) > n_fitted:
        notes.append(f"{where}, so a larger sample size takes just those.")
    if most is not None and most < n_fitted:
        notes.append(f"{where}; {study.method} learns from a seeded sample of {most:,} of them.")
    return notes


def _find(
    inputs: Inputs, runs: list[list[Run]], progress: Progress, executor: Executor
) -> list[Finding]:
    """Run every study's grid, and then its best setting again, this time keeping the scores."""
    tasks = [run for own in runs for run in own]
    aucs = executor.map(run_aucs, inputs, tasks, progress, "Sweeping the grid")
    grids = [make_grid(own[0], np.array(list(islice(aucs, len(own))))) for own in runs]
    tasks = [at_best(run, grid) for own, grid in zip(runs, grids, strict=True) for run in own]
    scores = executor.map(run_scores, inputs, tasks, progress, "Tracing the best settings")
    studies = [own[0].study for own in runs]
    return [
        make_finding(inputs, study, _name(study, studies), grid, list(islice(scores, len(own))))
        for study, grid, own in zip(studies, grids, runs, strict=True)
    ]


def _name(study: Study, studies: list[Study]) -> str:
    """Name a study by what sets it apart from the others."""
    differing = [part for at, part in enumerate(study) if any(s[at] != part for s in studies)]
    return ", ".join(differing or study[1:])


def _summary(findings: list[Finding]) -> str:
    top = max(findings, key=lambda finding: finding.best["auc"])
    file, method, protocol = top.study
    auc = f"an AUC of {top.best['auc']:.3f}"
    if top.n_runs > 1:
        auc += f" ± {top.best['auc_sd']:.3f} over {top.n_runs} runs"
    lead = f"Best of {len(findings)} studies: on" if len(findings) > 1 else "On"
    setting = f", with {top.setting} (chosen with hindsight)" if top.is_forest else ""
    return f'{lead} {file}, under the protocol "{protocol}", {method} reaches {auc}{setting}.'
