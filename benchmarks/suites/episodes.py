"""Episodes against the labelled windows of NAB's logs, and findings in logs of pure noise."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import rarebird as rb
from benchmarks.logs import NOISES, judged, precision_recall_f1
from rarebird.findings.finders import Context
from rarebird.jobs.findings import find_in_table
from rarebird.tables.read import load_table

NOISE_ROWS, NOISE_TABLES = (100, 500, 3_000), 40


def log_counts(path, windows):
    found = rb.detect(path)
    episodes = [each for each in found.ranked_findings if each.kind == "episode"]
    spans = []
    for _, start, end in windows.filter(file=path.name).iter_rows():
        inside = found.rows["timestamp"].is_between(start, end).arg_true() + 1
        spans.append((inside.min(), inside.max()))
    return judged([row for each in episodes for row in each.rows], spans, found.rows.height)


def has_findings(values):
    start = datetime(2024, 5, 1)
    times = pl.datetime_range(start, start + timedelta(hours=len(values) - 1), "1h", eager=True)
    table = load_table(pl.DataFrame({"timestamp": times, "value": values}))
    context = Context(finders=("series",), schema=table.schema, n_rows=len(values))
    return bool(find_in_table(table, context))


def run(bench):
    for name, noise in NOISES.items():
        rng = np.random.default_rng(1)
        found = [has_findings(noise(rng, n)) for n in NOISE_ROWS for _ in range(NOISE_TABLES)]
        bench.row("Noise with an episode or gap", name, f"{sum(found)} of {len(found)} logs")
    if bench.data is None:
        return
    folder = bench.data / "series"
    windows = pl.read_csv(folder / "windows.csv", try_parse_dates=True)
    paths = [folder / name for name in sorted(set(windows["file"]))]
    counts = np.array([log_counts(path, windows) for path in paths])
    for part, chosen in (("odd", counts[::2]), ("even", counts[1::2]), ("all", counts)):
        figures = "precision {:.2f}, recall {:.2f}, F1 {:.2f}"
        text = figures.format(*precision_recall_f1(chosen.sum(axis=0)))
        bench.row("Episodes", f"{len(chosen)} logs, {part}", text)
