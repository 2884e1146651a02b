"""What a sweep found."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.words import counted
from rarebird.jobs.result import Result
from rarebird.jobs.sweep.runs import Study


@dataclass(frozen=True)
class StudyResult:
    """One study's `grid`, and a closer look at its `best` row, which is chosen with hindsight.

    `roc` (false and true positive rates) and `deciles` are means over the runs, at equal shares of
    the ranking. `contrast` sets the `k` rows with the highest mean score beside the `k` lowest.
    """

    name: str
    study: Study
    n_runs: int
    grid: pl.DataFrame
    best: dict[str, Any]
    roc: tuple[Floats, Floats]
    deciles: pl.DataFrame
    contrast: pl.DataFrame
    k: int

    @property
    def is_forest(self) -> bool:
        return self.best["trees"] is not None

    @property
    def setting(self) -> str:
        """The best pair in words; empty for a method that has none."""
        if not self.is_forest:
            return ""
        return f"{counted(self.best['trees'], 'tree')} of {self.best['sample_size']:,} rows"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SweepResult(Result):
    """`rows` has a line per file, method, protocol, `trees` and `sample_size`.

    Each gives the mean `auc` over the runs, with `auc_sd`, `auc_min` and `auc_max`. `findings` has
    each study's result.
    """

    job = "sweep"

    findings: list[StudyResult]

    def preview(self) -> pl.DataFrame:
        """Return each study's best row."""
        return pl.DataFrame([one.best for one in self.findings], self.findings[0].grid.schema)
