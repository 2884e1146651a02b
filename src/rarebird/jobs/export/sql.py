"""A model as SQL: each kind of classifier's probabilities, then calibration and the decision."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.boosting import BoostingClassifier
from rarebird.classifiers.c45 import C45Classifier
from rarebird.classifiers.c45.sql import merits, tested_features, tree_probabilities
from rarebird.classifiers.forest import ForestClassifier
from rarebird.classifiers.logistic import LogisticClassifier
from rarebird.classifiers.preprocessing.discretisation import Discretiser
from rarebird.classifiers.sql.cells import ROW, CellFormats, Inputs, read_inputs
from rarebird.classifiers.sql.query import LARGEST, Query, among, case, double, slot
from rarebird.classifiers.sql.scores import (
    calibrated,
    normalised,
    select_statement,
    softmax,
    summed,
)
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.model.blend import BlendClassifier
from rarebird.model.classifier import ClassifierModel
from rarebird.model.vote import VoteClassifier
from rarebird.tables.text import quoted

_WRITABLE = (C45Classifier, ForestClassifier, BoostingClassifier, LogisticClassifier)


def unwritable(estimator: Classifier, name: str) -> list[str]:
    """Name the methods in a model that have no SQL."""
    if isinstance(estimator, BlendClassifier | VoteClassifier):
        return [found for n, each in estimator.members_.items() for found in unwritable(each, n)]
    return [] if isinstance(estimator, _WRITABLE) else [name]


def as_its_tree(model: ClassifierModel) -> ClassifierModel:
    tree = model.tree
    return replace(
        model,
        estimator=tree.estimator,
        decision=tree.decision,
        calibrator=tree.calibrator,
        companion=None,
    )


def model_sql(model: ClassifierModel, table: str) -> str:
    """Return a SELECT that adds to `table` what `model.score` does, but for a tree's rule."""
    estimator, query = model.estimator, Query()
    is_tree, features = isinstance(estimator, C45Classifier), estimator.encoder_.features
    columns = {column.name: column for column in model.schema.columns}
    used = {position: features[position] for position in sorted(set(_used_features(estimator)))}
    inputs = read_inputs(query, table, used, CellFormats(columns, model.groups, model.spellings))
    if model.bins.steps and not is_tree:
        inputs = _discretised(query, inputs, model.bins)
    raw = _probabilities(query, inputs, estimator)
    final, labels = calibrated(query, raw, model.calibrator), estimator.classes_.tolist()
    ranked = merits(query, raw if is_tree else final, model.decision, len(labels))
    return select_statement(query, inputs, labels, ranked, final)


def reading_notes(model: ClassifierModel) -> list[Note]:
    """Say what the SQL needs of the table, beyond what `rarebird apply` does."""
    dates = {feature.column for feature in model.estimator.encoder_.features if feature.part}
    notes = []
    if dates:
        text = (
            f"The SQL reads {listed(sorted(map(quoted, dates)))} as a date type, or as text in "
            "digits with a four-digit year. Any other date is blank to it."
        )
        notes.append(Note("sql-dates", text))
    if timed := [quoted(c.name) for c in model.schema.columns if c.duration and c.modelled]:
        text = (
            f"The SQL reads {listed(timed)} as text with colons, such as 31:10:00, or as a number "
            "of seconds. It can't read 1h 20m, PT1H20M or a count of days: those are blank to it. "
            "Load minutes and seconds as text, or the database may take them for a time of day."
        )
        notes.append(Note("sql-durations", text, "warning"))
    return notes


def _used_features(estimator: Classifier) -> Iterator[int]:
    if isinstance(estimator, C45Classifier):
        yield from tested_features(estimator.tree_).tolist()
    elif isinstance(estimator, ForestClassifier | BoostingClassifier):
        trees = estimator.trees_
        yield from np.unique(trees.feature[trees.children[:, 0] != trees.children[:, 1]]).tolist()
    elif isinstance(estimator, LogisticClassifier):
        yield from range(len(estimator.encoder_.features))
    for part in estimator.parts():
        yield from _used_features(part)


def _discretised(query: Query, inputs: Inputs, bins: Discretiser) -> Inputs:
    def snapped(steps: list[float]) -> str:
        ranges = [(f"x <= {double(edge)}", double(edge)) for edge in steps[:-1]]
        return case("", [*ranges, ("x IS NOT NULL", double(steps[-1]))])

    value = case("feature", ((f, snapped(steps.tolist())) for f, steps in bins.steps.items()), "x")
    select = f"SELECT id, feature, {value} FROM {inputs.cells}"
    return Inputs(inputs.rows, query.step("range", "id, feature, x", select))


def _probabilities(query: Query, inputs: Inputs, estimator: Classifier) -> str:
    zeros = np.zeros(len(estimator.classes_))
    if isinstance(estimator, C45Classifier):
        return tree_probabilities(query, inputs, estimator.tree_)
    if isinstance(estimator, ForestClassifier):
        return normalised(query, summed(query, inputs, zeros, [_leaves(query, inputs, estimator)]))
    if isinstance(estimator, BoostingClassifier):
        leaves = _leaves(query, inputs, estimator)
        return softmax(query, summed(query, inputs, estimator.baseline_, [leaves]))
    if isinstance(estimator, LogisticClassifier):
        terms = _terms(query, inputs, estimator)
        return softmax(query, summed(query, inputs, estimator.intercepts_, terms))
    members = [_probabilities(query, inputs, part) for part in estimator.parts()]
    if isinstance(estimator, BlendClassifier):
        stack = estimator.stack_
        terms = [
            f"SELECT id, class, {double(weight)} * LN(p + {double(stack.floor)}) FROM {member}"
            for weight, member in zip(stack.weights.tolist(), members, strict=True)
        ]
        return softmax(query, summed(query, inputs, stack.intercepts, terms))
    votes = [f"SELECT id, class, p / {len(members)} FROM {member}" for member in members]
    return summed(query, inputs, zeros, votes)


def _leaves(query: Query, inputs: Inputs, estimator: ForestClassifier | BoostingClassifier) -> str:
    """Select what each row's leaf in each tree adds to each class; see `DecisionTrees`."""
    trees, bins, sizes = estimator.trees_, estimator.bin_mapper_, estimator.encoder_.n_categories
    owners, seen = np.arange(len(sizes)).repeat(sizes), ~np.isnan(bins.scores)
    codes = np.arange(len(owners)) - bins.starts[owners]
    order = query.values("order", feature=owners[seen], code=codes[seen], score=bins.scores[seen])
    is_category = among(np.flatnonzero(sizes).tolist(), "c.feature")
    cells = query.step(
        "slot",
        "slot, x",
        f"SELECT {slot('c.id', 'c.feature')},\n"
        f"    CASE WHEN {is_category} THEN o.score ELSE c.x END\n"
        f"  FROM {inputs.cells} c LEFT JOIN {order} o ON o.feature = c.feature AND o.code = c.x",
    )
    is_test = trees.children[:, 0] != trees.children[:, 1]
    tests, leaves = np.flatnonzero(is_test), np.flatnonzero(~is_test)
    (low, high), feature = trees.children[tests].T, trees.feature[tests]
    edges = bins.edges[feature, np.minimum(trees.cut[tests], bins.edges.shape[1] - 1)]
    test = query.values(
        "test",
        node=tests,
        feature=feature,
        threshold=edges.clip(-LARGEST, LARGEST),
        low=low,
        high=high,
        blank=np.where(trees.blank_right[tests], high, low),
    )
    places, outputs = np.nonzero(trees.values[leaves])
    nodes = leaves[places]
    leaf = query.values("leaf", node=nodes, code=outputs, p=trees.values[nodes, outputs])
    root = query.values("root", node=trees.roots, code=trees.first_output)
    walk = query.recursion(
        "walk",
        "id, code, node",
        f"SELECT r.{ROW}, t.code, t.node FROM {inputs.rows} r CROSS JOIN {root} t",
        "SELECT walk.id, walk.code,\n"
        "    CASE WHEN c.x IS NULL THEN t.blank WHEN c.x > t.threshold THEN t.high ELSE t.low END\n"
        f"  FROM walk CROSS JOIN {test} t CROSS JOIN {cells} c\n"
        f"  WHERE t.node = walk.node AND c.slot = {slot('walk.id', 't.feature')}",
    )
    return (
        f"SELECT w.id, w.code + l.code, l.p FROM {walk} w CROSS JOIN {leaf} l WHERE l.node = w.node"
    )


def _terms(query: Query, inputs: Inputs, estimator: LogisticClassifier) -> list[str]:
    """Select what each number, category and blank adds to each class's log odds."""
    terms, sizes = estimator.terms_, estimator.encoder_.n_categories
    of_ramps, of_categories = np.split(estimator.coef_, [len(terms.feature)])
    own, codes = np.nonzero(of_ramps)
    ramp = query.values(
        "ramp",
        feature=terms.feature[own],
        low=terms.low[own],
        high=terms.high[own],
        code=codes,
        p=of_ramps[own, codes],
    )
    # A blank is the category -1, in numbers too.
    owners = np.arange(len(sizes)).repeat(sizes)
    categories = np.append(np.arange(len(owners)) - terms.starts[owners], np.full(len(sizes), -1))
    amounts = np.vstack([of_categories, estimator.blank_])
    own, codes = np.nonzero(amounts)
    level = query.values(
        "level",
        feature=np.append(owners, np.arange(len(sizes)))[own],
        category=categories[own],
        code=codes,
        p=amounts[own, codes],
    )
    rise = "CASE WHEN c.x < t.high THEN (c.x - t.low) / (t.high - t.low) ELSE 1 END"
    is_category = among(np.flatnonzero(sizes).tolist(), "c.feature")
    return [
        f"SELECT c.id, t.code, t.p * {rise} FROM {inputs.cells} c CROSS JOIN {ramp} t\n"
        "    WHERE t.feature = c.feature AND c.x > t.low",
        f"SELECT c.id, t.code, t.p FROM {inputs.cells} c CROSS JOIN {level} t\n"
        "    WHERE t.feature = c.feature AND t.category = COALESCE(c.x, -1)\n"
        f"      AND (c.x IS NULL OR {is_category})",
    ]
