"""What each job's view needs from a result, beyond its rows, its model and its report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from rarebird.reports.page import Block, Page, Section
from rarebird.workbench.findings import findings_table


@dataclass(frozen=True)
class ResultExtras:
    """What is stored beside a result's rows and model. The keys here are part of the format.

    `n_added` counts the columns at the end of the rows that the job added to the input.
    """

    n_added: int = 0
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class JobView:
    """A job's page. It leaves out the report's blocks whose roles it `replaces` with live ones."""

    extras: Callable[[Any], ResultExtras] = lambda result: ResultExtras()
    replaces: tuple[str, ...] = ()

    def sections(self, result: Any, page: Page) -> list[Section]:
        sections = []
        for section in page.sections:
            blocks = [block for block in section.blocks if block.role not in self.replaces]
            if blocks:
                sections.append(Section(section.title, _with_folding_tree(result, blocks)))
        return sections


def view_of(kind: str) -> JobView:
    return _VIEWS.get(kind, JobView())


def _detection_extras(result: Any) -> ResultExtras:
    tables = {
        "features": result.scored.features,
        "findings": findings_table(result),
        "cells": result.score_summary.suspects.cells,
    }
    details = {"learns": result.model.estimator.learns_from_verdicts}
    if result.source and (label := result.source.label):
        tables["labels"] = pl.DataFrame({"is_anomaly": label.is_anomaly, "known": label.known})
        details["normal_weight"] = label.normal_weight
    return ResultExtras(result.scored.added.width, tables, details)


def _prediction_extras(result: Any) -> ResultExtras:
    from rarebird.model.classifier import PREDICTED

    return ResultExtras(result.rows.width - result.rows.columns.index(PREDICTED))


def _applied_extras(result: Any) -> ResultExtras:
    return replace(_prediction_extras(result), tables={"findings": findings_table(result)})


def _with_folding_tree(result: Any, blocks: list[Block]) -> list[Block]:
    """The report only draws a small tree. Here every tree can be folded too, above its rules."""
    if blocks[-1].role != "rules":
        return blocks
    from rarebird.reports.tree import folding_tree

    folding = folding_tree(result.model.tree.estimator, result.model.tree.decision)
    return blocks if folding in blocks else [*blocks[:-1], folding, blocks[-1]]


def _forecast_extras(result: Any) -> ResultExtras:
    from rarebird.workbench.outlooks import outlook_details

    tables = {name: getattr(result, name) for name in ("backtest", "alarms", "total")}
    return ResultExtras(0, tables | {"history": result.channel()}, outlook_details(result))


_VIEWS = {
    "detect": JobView(_detection_extras, ("flag-count", "findings", "rows")),
    "classify": JobView(_prediction_extras),
    "apply": JobView(_applied_extras, ("findings", "rows")),
    "forecast": JobView(_forecast_extras, ("map", "bulletin")),
}
