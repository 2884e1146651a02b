"""Write a classifier as SQL, or its tree as rules, text or DOT."""

import os
from dataclasses import dataclass
from pathlib import Path

from rarebird.core.errors import InputError
from rarebird.core.executor import Executor
from rarebird.core.files import PathLike, atomic_write
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.core.words import counted, listed
from rarebird.jobs.export.options import FORMATS, ExportOptions
from rarebird.jobs.export.sql import as_its_tree, model_sql, reading_notes, unwritable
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
    """Export a model from `classify` as SQL, or its tree in words, under its own decision rule.

    SQL is one SELECT from `table` that adds `predicted` and `probability_<class>`. Where the export
    is the companion tree and not the model that predicts, its first line says so.
    """
    to, table, out = options.to, options.table, options.out
    name = "the model"
    if isinstance(model, str | os.PathLike):
        name, model = Path(model).name, read_model(model)
    if not isinstance(model, ClassifierModel):
        raise InputError(f"Only a model from classify has rules to export, and {name} is not one.")
    progress("Exporting", 0)
    tree, notes = model.tree, model.notes()
    without_sql = unwritable(model.estimator, model.method)
    is_whole = to == "sql" and not without_sql
    text = _text(model if is_whole else as_its_tree(model), to, table)
    if is_companion := tree.is_companion and not is_whole:
        caveat = (
            "This is the model's companion tree. The model itself predicts with "
            f"{quoted(model.method)}, so the two can disagree."
        )
        if to == "sql":
            caveat += (
                f" It can't be written as SQL, because {listed(list(map(quoted, without_sql)))} "
                "can't. Trees, forests, boosting, logistic and additive models can."
            )
        notes.append(Note("companion-tree", caveat, "warning"))
        text = f"{FORMATS[to]} {caveat}\n{text}"
    if out is not None:
        with atomic_write(out) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
    leaves = tree.estimator.n_leaves_
    which = "companion tree" if tree.is_companion else "tree"
    summary = f"The {which} of {name} has {counted(leaves, 'leaf', 'leaves')}."
    if tree.is_companion and is_whole:
        summary = f"The SQL repeats {name} itself ({model.method})."
    return ExportResult(
        source_name=name,
        summary=summary,
        rows=tree.estimator.rule_table(tree.decision),
        metrics={"format": to, "leaves": leaves, "companion": is_companion},
        notes=notes + (reading_notes(model) if to == "sql" else []),
        text=text,
    )


def _text(model: ClassifierModel, to: str, table: str) -> str:
    estimator, decision = model.tree.estimator, model.tree.decision
    if to == "sql":
        return model_sql(model, table)
    write = {"rules": estimator.to_rules, "text": estimator.to_text, "dot": estimator.to_dot}[to]
    return write(decision)
