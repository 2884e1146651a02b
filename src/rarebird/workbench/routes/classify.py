"""A classifier's reasons: for a row of the table, and for one that is typed in."""

from datetime import datetime
from typing import Any

import polars as pl
from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from rarebird.core.errors import InputError
from rarebird.jobs.export.sql import unwritable
from rarebird.model.classifier import ClassifierModel
from rarebird.tables.read import load_table
from rarebird.tables.schema import Role
from rarebird.workbench.context import Bench, DoneRun, render
from rarebird.workbench.predictions import Explained, stored_row
from rarebird.workbench.results import Results
from rarebird.workbench.workspace import Missing

router = APIRouter()

_MOST_CHOICES = 300
# Browsers send these in one form whatever the file's was, so they reach the model typed.
_TYPED: dict[Role, Any] = {Role.NUMBER: float, Role.DATE: datetime.fromisoformat}


@router.post("/runs/{run_id}/try")
def try_row(bench: Bench, run: DoneRun, cells: dict[str, str]) -> HTMLResponse:
    """Predict a row whose cells are keyed by their columns' positions."""
    results = bench.results(run)
    model = _classifier(results)
    row = pl.DataFrame(
        _cell(column.name, column.role, cells.get(str(position), ""))
        for position, column in enumerate(results.model_columns)
    )
    table = load_table(row, schema=model.schema)
    return render("prediction.html", run=run, explained=Explained.of(model, table))


@router.get("/runs/{run_id}/reasons/{row}")
def show_reasons(bench: Bench, run: DoneRun, row: int) -> HTMLResponse:
    results = bench.results(run)
    model = _classifier(results)
    if not 1 <= row <= results.frame.height:
        raise Missing
    explained = Explained.of(model, stored_row(results, row - 1), results.frame.slice(row - 1, 1))
    return render("prediction.html", run=run, explained=explained)


def classify_values(results: Results) -> dict[str, Any]:
    """Describe the form's fields: a name, a role and, where there are few, the categories."""
    model = _classifier(results)
    categories = {
        feature.column: feature.categories
        for feature in model.estimator.encoder_.features
        if not feature.part and len(feature.categories or ()) <= _MOST_CHOICES
    }
    columns = results.model_columns
    return {
        "inputs": [(each.name, each.role, categories.get(each.name)) for each in columns],
        "without_sql": unwritable(model.estimator, model.method),
    }


def _classifier(results: Results) -> ClassifierModel:
    if not results.has_model or not isinstance(results.model, ClassifierModel):
        raise Missing
    return results.model


def _cell(name: str, role: Role, text: str) -> pl.Series:
    if not text:
        return pl.Series(name, [None], pl.String)
    try:
        return pl.Series(name, [_TYPED.get(role, str)(text)])
    except ValueError as error:
        raise InputError(f'{name} takes a {role}, not "{text}".') from error
