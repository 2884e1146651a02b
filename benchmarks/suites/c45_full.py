"""C4.5 on a million rows."""

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.labelled import overlapping
from benchmarks.suites.c45 import compare_fit


def run(bench: Bench) -> None:
    rb.C45Classifier().fit(*overlapping(5_000)[1:])
    compare_fit(bench, "C4.5 fit", overlapping(1_000_000))
