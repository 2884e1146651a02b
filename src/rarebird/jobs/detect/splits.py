"""Which rows a detector learns from, and which are held out to set or judge its threshold."""

import math
from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.detectors.base import MIN_ROWS
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.labels import Label

# Held-out rows expected beyond the threshold. With 50, the false alarm rate of any one model is
# within about 14% of the stated one.
_TAIL_ROWS = 50


@dataclass(frozen=True)
class DetectorSplit:
    """Positions among the rows that the job may learn from."""

    train: Ints
    held_out: Ints | None = None
    validation: Ints | None = None
    test: Ints | None = None


def split_rows(
    n_rows: int, label: Label | None, options: DetectOptions, notes: list[Note]
) -> DetectorSplit:
    """Split the rows as the options ask. By default the detector learns from all of them."""
    rng = np.random.default_rng(options.seed)
    if options.tune:
        assert label is not None
        return _for_tuning(label, rng, notes)
    if not options.clean:
        return DetectorSplit(np.arange(n_rows))
    normal = np.arange(n_rows) if label is None else np.flatnonzero(~label.is_anomaly)
    if label is not None:
        text = "the rows labelled as anomalies are scored but not learned from."
        notes.append(Note("anomalies-not-fitted", f"With {option('clean')}, {text}"))
    n_held = _held_out_size(len(normal), options.false_alarms)
    text = (
        f"{counted(n_held, 'normal row')} were held out of fitting, and anomaly_p_value compares "
        "each score with theirs."
    )
    notes.append(Note("rows-held-out", text, options=["clean"]))
    held_out, train = np.split(rng.permutation(normal), [n_held])
    return DetectorSplit(np.sort(train), held_out=held_out)


def _held_out_size(n_rows: int, rate: float | None) -> int:
    needed = 2 * max(MIN_ROWS, math.ceil(1 / rate) if rate else 0)
    if n_rows < needed:
        asked = f"A false alarm rate of {rate:g}" if rate else option("clean")
        raise InputError(f"{asked} takes at least {needed:,} normal rows; there are {n_rows:,}.")
    return max(n_rows // 4, min(n_rows // 2, math.ceil(_TAIL_ROWS / rate)) if rate else 0)


def _for_tuning(label: Label, rng: np.random.Generator, notes: list[Note]) -> DetectorSplit:
    normal = rng.permutation(np.flatnonzero(label.known & ~label.is_anomaly))
    anomalies = rng.permutation(np.flatnonzero(label.is_anomaly))
    if len(normal) < 10 or len(anomalies) < 2:
        raise InputError(
            f"{option('tune')} takes at least 10 normal rows and 2 anomalies; "
            f"there are {len(normal):,} and {len(anomalies):,}."
        )
    train, spare = np.split(normal, [round(0.8 * len(normal))])
    halves = zip(np.array_split(spare, 2), np.array_split(anomalies, 2), strict=True)
    validation, test = (np.append(*half) for half in halves)
    weight = label.known_only_at(test).normal_weight
    text = (
        f"The detector learned from {len(train):,} normal rows, and the threshold was chosen on "
        f"{len(validation):,} validation rows. The metrics describe {len(test):,} test rows alone. "
        f"In both parts each normal row counts about {weight:.0f} times, in the confusion matrix "
        "too, so that anomalies are as rare as in the file."
    )
    notes.append(Note("tuning-split", text, options=["tune"]))
    return DetectorSplit(np.sort(train), validation=validation, test=test)
