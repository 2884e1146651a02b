"""Write a classifier's tree as rules, text, DOT or SQL."""

import os
from dataclasses import dataclass
from pathlib import Path

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike, atomic_write
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.core.words import counted
from rarebird.jobs.export.cells import cell_expressions, reading_notes
from rarebird.jobs.export.options import FORMATS, ExportOptions
from rarebird.jobs.result import Result
from rarebird.model.base import Model
from rarebird.model.classifier import ClassifierModel
from rarebird.model.file import read_model
from rarebird.tables.text import quoted


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ExportResult(Result):
    """`text` is the export, which `str` gives too. `rows` lists the tree's rules."""

    job = "export"

    text: str

    def __str__(self) -> str:
        return self.text


def export(
    model: Model | PathLike, *, options: ExportOptions, progress: Progress, executor: Executor
) -> ExportResult:
    """Export the C4.5 tree of a model from `classify`, under that model's own decision rule.

    Where another method predicts, this is its companion tree, and the first line says so. SQL is
    one SELECT from `table` that adds `predicted` and `probability_<class>`.
    """
    to, table, out = options.to, options.table, options.out
    name = "the model"
    if isinstance(model, str | os.PathLike):
        name, model = Path(model).name, read_model(model)
    if not isinstance(model, ClassifierModel):
        raise InputError(f"Only a model from classify has rules to export, and {name} is not one.")
    progress("Exporting the tree", 0)
    tree, text, notes = model.tree, _text(model, to, table), model.notes()
    if tree.is_companion:
        caveat = (
            f"This is the model's companion C4.5 tree. The model itself predicts with "
            f"{quoted(model.method)}, so the two can disagree. To export the tree that "
            'predicts, classify with the method "c45".'
        )
        notes.append(Note("companion-tree", caveat, "warning"))
        text = f"{FORMATS[to]} {caveat}\n{text}"
    if out is not None:
        with atomic_write(out) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
    leaves = tree.estimator.n_leaves_
    which = "companion tree" if tree.is_companion else "tree"
    return ExportResult(
        source_name=name,
        summary=f"The {which} of {name} has {counted(leaves, 'leaf', 'leaves')}.",
        rows=tree.estimator.rule_table(tree.decision),
        metrics={"format": to, "leaves": leaves, "companion": tree.is_companion},
        notes=notes + (reading_notes(model) if to == "sql" else []),
        text=text,
    )


def _text(model: ClassifierModel, to: str, table: str) -> str:
    estimator, decision = model.tree.estimator, model.tree.decision
    if to == "sql":
        return estimator.to_sql(
            table, decision, True, cell_expressions(model), model.tree.calibrator
        )
    write = {"rules": estimator.to_rules, "text": estimator.to_text, "dot": estimator.to_dot}[to]
    return write(decision)
