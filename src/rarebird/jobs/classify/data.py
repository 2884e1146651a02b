"""Reading what there is to learn from, and what there is to be tested on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.classifiers.preprocessing.discretisation import Cuts
from rarebird.classifiers.preprocessing.targets import BLANK
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.jobs.classify.clustering import with_hidden_entity
from rarebird.jobs.classify.dependence import (
    Dependence,
    dependence_notes,
    find_dependence,
    intraclass_correlation,
)
from rarebird.jobs.classify.groups import Groups, group_notes, read_groups
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.schemes import Scheme, holdouts
from rarebird.jobs.classify.target import TargetColumn, is_measurement
from rarebird.model.classifier import generalised
from rarebird.tables.encode import Encoder
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import Source, load_table
from rarebird.tables.table import Table
from rarebird.tables.text import match_names, quoted

FEWEST_ROWS = 4
_SHARED_CLASS = 0.8


@dataclass(frozen=True)
class ClassifyData:
    """`training` are the rows of `table` at `trained`.

    `output` is the table whose rows get predictions: the test file if there is one, else `table`.
    Its classes are `output_codes`, which index `class_names`; those past the target's own occur
    only in the test file. The figures describe its rows at `evaluated`. `cuts` is keyed by feature.
    `dependence` describes the training rows, and `held_out` has the rows of each kind of holdout.
    """

    table: Table
    target: TargetColumn
    groups: Groups
    cuts: dict[int, Cuts]
    training: TrainingSet
    trained: Ints
    output: Table
    output_codes: Ints
    class_names: list[str]
    evaluated: Ints
    dependence: Dependence
    held_out: dict[Scheme, Ints]
    notes: list[Note]

    def independent_rows(self) -> TrainingSet:
        """Return one training row of each group, if a group's rows nearly all share a class.

        Among all the rows, a patient's date of birth would then seem to give the class away.
        """
        groups = self.dependence.groups
        if groups is None or intraclass_correlation(groups, self.training.codes) < _SHARED_CLASS:
            return self.training
        shuffled = np.random.default_rng(0).permutation(len(groups))
        return self.training[shuffled[np.unique(groups[shuffled], return_index=True)[1]]]


def read_data(source: Source, options: ClassifyOptions) -> ClassifyData:
    """Read the tables, and set aside the rows that training must not see."""
    name, test, groups = options.target, options.test, read_groups(options.generalise)
    reading = replace(options.reading, categorical=[*options.categorical, *groups])
    table = load_table(source, reading, required=[name, *groups])
    groups = {table.find(column): mapping for column, mapping in groups.items()}
    notes = [*table.notes, *group_notes(table.values, groups)]
    cuts = {None if key is None else table.find(key): how for key, how in options.cuts.items()}
    target = _read_target(table, table.find(name), cuts, reading, notes)
    features = table.features(without=target.column)
    if unused := [column for column in groups if column not in features.columns]:
        raise InputError(f"{quoted(unused[0])} is not learned from, so it cannot be generalised.")
    codes, _ = target.codes(table)
    labelled = _labelled(codes, target, options, notes)
    dependence = find_dependence(table, target.column, labelled, codes[labelled], options, notes)
    # A column that the user has generalised or cut into ranges is meant to be learned from.
    markers = tuple(name for name in dependence.markers if name not in {*groups, *cuts})
    dependence = replace(dependence, markers=markers)
    notes += dependence_notes(dependence)
    features = pl.DataFrame([cells for cells in features if cells.name not in markers])
    if not (dependence.entities or options.entity):
        known = features if len(labelled) == len(codes) else features[labelled]
        dependence = with_hidden_entity(dependence, known, codes[labelled], notes)
    trained = evaluated = labelled
    held_out = {}
    if options.holdout is not None:
        rng = np.random.default_rng(options.seed)
        marks = holdouts(dependence, codes[labelled], float(options.holdout), rng, notes)
        held_out = {scheme: labelled[marked] for scheme, marked in marks.items()}
        held = np.any(list(marks.values()), axis=0)
        trained, evaluated, dependence = labelled[~held], labelled[held], dependence[~held]
        _require_rows(len(trained))
    features = generalised(features if len(trained) == len(codes) else features[trained], groups)
    training = TrainingSet.of(features, codes[trained], target.classes, target.declared)
    output, output_codes, new_classes = table, codes, list[str]()
    if test is not None:
        needed = [*features.columns, target.column]
        output = load_table(test, reading, schema=table.schema, required=needed)
        output_codes, new_classes = target.codes(output)
        evaluated = _evaluated_in_test(output, output_codes, new_classes, notes)
    return ClassifyData(
        table=table,
        target=target,
        groups=groups,
        cuts=_feature_cuts(cuts, training.encoder),
        training=training,
        trained=trained,
        output=output,
        output_codes=output_codes,
        class_names=[*target.names, *new_classes],
        evaluated=evaluated,
        dependence=dependence,
        held_out=held_out,
        notes=notes,
    )


def _read_target(
    table: Table, column: str, cuts: dict[str | None, Cuts], reading: ReadOptions, notes: list[Note]
) -> TargetColumn:
    """Read the target, taking out of `cuts` the entry that is meant for it."""
    if column not in cuts and None in cuts and is_measurement(table.values[column]):
        cuts[column] = cuts.pop(None)
    if column not in cuts:
        is_declared = bool(match_names([column], reading.categorical))
        return TargetColumn.of_classes(table, column, checked=not is_declared)
    target = TargetColumn.of_ranges(table, column, cuts.pop(column))
    text = f"The target {quoted(column)} was cut into ranges: {'; '.join(target.names)}."
    notes.append(Note("target-discretised", text))
    return target


def _labelled(
    codes: Ints, target: TargetColumn, options: ClassifyOptions, notes: list[Note]
) -> Ints:
    labelled = np.flatnonzero(codes != BLANK)
    if n_blank := len(codes) - len(labelled):
        text = (
            f"Not trained on, for a blank {quoted(target.column)}: {counted(n_blank, 'row')}."
            + ("" if options.test is not None else " Each is predicted all the same.")
        )
        notes.append(Note("blank-labels", text))
    _require_rows(len(labelled))
    return labelled


def _require_rows(n_rows: int) -> None:
    if n_rows < FEWEST_ROWS:
        raise InputError(
            f"There are {counted(n_rows, 'labelled row')} to train on, but learning and "
            f"testing need at least {FEWEST_ROWS}."
        )


def _evaluated_in_test(test: Table, codes: Ints, new_classes: list[str], notes: list[Note]) -> Ints:
    evaluated = np.flatnonzero(codes != BLANK)
    if not len(evaluated):
        raise InputError(f"{test.name} has no labelled row to test on. To predict it, use apply.")
    notes += [n.reworded(f"In {test.name}: {n.template}") for n in test.notes if n not in notes]
    if n_blank := len(codes) - len(evaluated):
        text = f"The figures leave out {counted(n_blank, 'test row')} with a blank target."
        notes.append(Note("blank-test-labels", text))
    if new_classes:
        text = (
            f"Training had no row of {listed(list(map(quoted, new_classes)))}, so each such "
            "test row counts as an error."
        )
        notes.append(Note("new-test-classes", text, "warning"))
    return evaluated


def _feature_cuts(cuts: dict[str | None, Cuts], encoder: Encoder) -> dict[int, Cuts]:
    numbers = {
        feature.name: position
        for position, feature in enumerate(encoder.features)
        if feature.categories is None
    }
    chosen = dict.fromkeys(numbers.values(), cuts[None]) if None in cuts else {}
    for column, how in cuts.items():
        if column is not None:
            if column not in numbers:
                raise InputError(
                    f"{option('bins')} needs numbers to learn from; {quoted(column)} has none."
                )
            chosen[numbers[column]] = how
    return chosen
