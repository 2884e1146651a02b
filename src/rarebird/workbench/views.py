"""What each job's view needs from a result, beyond its rows, its model and its report."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from rarebird.reports.page import Block, Chart, Drawing, Figures, Grid, Page, Section


@dataclass(frozen=True)
class Kept:
    """`n_added` counts the columns at the end of the rows that the job added to the input."""

    n_added: int = 0
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class View:
    """`adapt` gives a section of the report without the blocks that the view has live."""

    keep: Callable[[Any], Kept] = lambda result: Kept()
    adapt: Callable[[Any, list[Block]], list[Block]] = lambda result, blocks: blocks

    def sections(self, result: Any, page: Page) -> list[Section]:
        adapted = [Section(each.title, self.adapt(result, each.blocks)) for each in page.sections]
        return [section for section in adapted if section.blocks]


def view_of(kind: str) -> View:
    return _VIEWS.get(kind, View())


def _keep_detection(result: Any) -> Kept:
    tables = {"features": result.scored.features}
    if result.digest.judgement is not None:
        tables["tally"] = pl.DataFrame(vars(result.digest.judgement.tally))
    details = {"learns": result.model.estimator.learns_from_verdicts}
    return Kept(result.scored.added.width, tables, details)


def _without_rows(result: Any, blocks: list[Block]) -> list[Block]:
    def is_live(block: Block) -> bool:
        is_count = isinstance(block, Figures) and "Flagged" in block.values
        return is_count or isinstance(block, Drawing) or _has_column(block, "rank")

    return [block for block in blocks if not is_live(block)]


def _keep_predictions(result: Any) -> Kept:
    from rarebird.model.classifier import PREDICTED

    return Kept(result.rows.width - result.rows.columns.index(PREDICTED))


def _without_grids(result: Any, blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if not isinstance(block, Grid)]


def _with_folding_tree(result: Any, blocks: list[Block]) -> list[Block]:
    """The report only draws a small tree. Here every tree can be folded too, above its rules."""
    from rarebird.reports.tree import folding_tree

    if not _has_column(blocks[-1], "then"):
        return blocks
    folding = folding_tree(result.model.tree.estimator, result.model.tree.decision)
    return blocks if folding in blocks else [*blocks[:-1], folding, blocks[-1]]


def _keep_outlook(result: Any) -> Kept:
    from rarebird.jobs.forecast.result import by_risk
    from rarebird.reports.forecast.maps import choropleths

    panel, areas = result.panel, by_risk(result.rows)["area"]
    horizons = range(1, result.horizon + 1)
    details = {
        "maps": [asdict(chart) for chart in choropleths(result)],
        "periods": [panel.calendar.label(panel.n_periods - 1 + step) for step in horizons],
        "areas": dict(zip(map(str, areas), panel.labelled(areas), strict=True)),
    }
    return Kept(tables={"history": result.history, "backtest": result.backtest}, details=details)


def _without_maps(result: Any, blocks: list[Block]) -> list[Block]:
    return [each for each in blocks if not (isinstance(each, Chart) and "projection" in each.spec)]


def _has_column(block: Block, name: str) -> bool:
    return isinstance(block, Grid) and name in block.frame.columns


_VIEWS = {
    "detect": View(_keep_detection, _without_rows),
    "classify": View(_keep_predictions, _with_folding_tree),
    "apply": View(_keep_predictions, _without_grids),
    "forecast": View(_keep_outlook, _without_maps),
}
