"""A fitted classifier, with how it prepares rows and turns probabilities into a class."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.c45 import C45Classifier, decide
from rarebird.classifiers.preprocessing.balance import rare_classes
from rarebird.classifiers.preprocessing.discretisation import Discretiser
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.notes import Note
from rarebird.evaluation.calibration import Calibrator
from rarebird.evaluation.decisions import multipliers_threshold
from rarebird.model.base import Model
from rarebird.model.explanation import Explainer, cell_texts, reason_texts
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, fold, recode

PREDICTED, RULE = "predicted", "rule"
PROBABILITY = "probability_{}"

_WHOLE = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
# The types that a target keeps, by name. Any other becomes text.
LABEL_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (*_WHOLE, pl.Float32, pl.Float64, pl.Boolean, pl.String, pl.Categorical, pl.Enum)
}


@dataclass(frozen=True)
class ModelTree:
    """A C4.5 tree with its own `decision` and `calibrator`. A companion is not what predicts."""

    estimator: C45Classifier
    decision: Floats | None
    is_companion: bool
    calibrator: Calibrator | None


@dataclass(frozen=True, repr=False)
class ClassifierModel(Model):
    """Rows are generalised, encoded, binned and given probabilities; `decision` picks the class.

    The `probability_*` columns are the estimator's probabilities passed through `calibrator`,
    whose docstring has the formula that an export must repeat. `decision` reads those calibrated
    probabilities, except for a C4.5 tree: its rule reads the leaves' own shares, so that each leaf
    has one class in every export. A model from format 1 has no calibrator.

    `decision` is None for the most probable class, a multiplier for each class's probability, or
    the cost of each error as [actual, predicted]. `groups` maps, by column, a folded category to
    the wider one that replaces it. `spellings` maps, by column, each other way that a category was
    typed in training to the way it is modelled, which SQL needs because it has no reader.
    `edges` are where a numeric target was cut into its classes. `positive` is the code of the
    class of interest.
    """

    target: str
    label_type: str
    estimator: Classifier
    decision: Floats | None
    bins: Discretiser
    groups: dict[str, dict[str, str]]
    spellings: dict[str, dict[str, str]]
    companion: ModelTree | None
    edges: Floats | None
    calibrator: Calibrator | None
    positive: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.estimator.encoder_.columns

    @property
    def tree(self) -> ModelTree:
        """The model itself if it is a tree, or else its companion."""
        if self.companion is not None:
            return self.companion
        assert isinstance(self.estimator, C45Classifier)
        return ModelTree(
            self.estimator, self.decision, is_companion=False, calibrator=self.calibrator
        )

    @property
    def labels(self) -> pl.Series:
        """The classes, in the target's own type and spelling."""
        kind = LABEL_TYPES[self.label_type]
        dtype = pl.Enum(self.estimator.declared_) if kind is pl.Enum else kind
        return pl.Series(PREDICTED, self.estimator.classes_.tolist(), dtype=dtype)

    def threshold(self, code: int) -> float | None:
        """Return the probability past which this class is predicted, if there are only two."""
        if len(self.labels) > 2:
            return None
        threshold = 0.5
        if self.decision is not None:
            multipliers = self.decision if self.decision.ndim == 1 else self.decision.sum(axis=1)
            threshold = multipliers_threshold(multipliers, code)
        if self.companion is None and self.calibrator is not None:
            return self.calibrator.calibrated(threshold, code)
        return threshold

    def score(self, table: Table) -> pl.DataFrame:
        matrix = self.encode(table)
        rules = None
        if isinstance(self.estimator, C45Classifier):
            rules = self.estimator.explain_encoded(matrix, self.decision)
        return self.describe(*self.predict_encoded(matrix), rules)

    def predict_encoded(self, matrix: Floats) -> tuple[Ints, Floats]:
        """Return the class codes and calibrated probabilities for a matrix from `encode`."""
        raw = predict_binned(self.estimator, self.bins, matrix)
        probabilities = raw if self.calibrator is None else self.calibrator.transform(raw)
        is_tree = isinstance(self.estimator, C45Classifier)
        return decide(raw if is_tree else probabilities, self.decision), probabilities

    def probabilities(self, matrix: Floats) -> Floats:
        return self.predict_encoded(matrix)[1]

    @property
    def explainer(self) -> Explainer:
        generalise = partial(generalised, groups=self.groups)
        return Explainer.of(self.probabilities, self.estimator.encoder_, self.baseline, generalise)

    def explain(self, table: Table, code: int | None = None) -> pl.DataFrame:
        """Return the few cells that most raise each row's probability of a class, strongest first.

        The class is the row's predicted one unless `code` is given. The columns are `row`, from
        0, `column`, `value`, `usual`, `probability` and `probability_without`, which is with
        typical values in that cell. It takes milliseconds a row, so give it those to be shown.
        """
        matrix = self.encode(table)
        codes = self.predict_encoded(matrix)[0] if code is None else np.full(len(matrix), code)
        return self.explainer.moves(matrix, cell_texts(table, self.columns), codes)

    def reasons(self, table: Table, code: int | None = None) -> pl.Series:
        """Return `explain` in words, one text for each row."""
        return reason_texts(self.explain(table, code), table.rows.height)

    def encode(self, table: Table) -> Floats:
        """Return the matrix that the estimator reads, before binning."""
        features = generalised(table.values[list(self.columns)], self.groups)
        return self.estimator.encoder_.transform(features)

    def describe(
        self, predicted: Ints, probabilities: Floats, rules: pl.Series | None
    ) -> pl.DataFrame:
        """Return the added columns for rows with these class codes and probabilities."""
        labels = self.labels
        added = [labels.gather(predicted)]
        added += [
            pl.Series(PROBABILITY.format(label), column)
            for label, column in zip(labels, probabilities.T, strict=True)
        ]
        return pl.DataFrame(added if rules is None else [*added, rules.cast(pl.String).alias(RULE)])

    def notes(self) -> list[Note]:
        if self.calibrator is not None or not self._was_rebalanced():
            return []
        text = (
            "This model is from rarebird 0.1, whose rebalancing of the classes overstates the "
            "probabilities of the smaller ones, often several times. Its numbers are unchanged: "
            "train it again for calibrated ones."
        )
        return [Note("tilted-probabilities", text, "warning")]

    def _was_rebalanced(self) -> bool:
        """Format 1 did not record this, but the companion's rule had to make up for it.

        A tree's own probabilities were never tilted.
        """
        if self.companion is None or (rule := self.companion.decision) is None:
            return False
        counts = self.companion.estimator.tree_.counts[0].round().astype(np.int64)
        return bool(rare_classes(counts).any()) or (self.decision is None and rule.ndim == 1)

    def holds_training_rows(self) -> bool:
        return self.estimator.holds_training_rows()

    def check(self) -> None:
        require(set(self.columns) <= {column.name for column in self.schema.columns}, "the columns")
        require(self.label_type in LABEL_TYPES and self.labels.is_unique().all(), "the classes")
        self.bins.check_against((self.estimator.encoder_.n_categories == 0).tolist())
        require((self.companion is None) == isinstance(self.estimator, C45Classifier), "the tree")
        n_classes = len(self.estimator.classes_)
        require(0 <= self.positive < n_classes, "the class of interest")
        for calibrator in filter(None, (self.calibrator, self.tree.calibrator)):
            require(len(calibrator.multipliers) == n_classes, "the calibration")
        require(self.edges is None or self.edges.shape == (n_classes - 1,), "the target's ranges")
        decisions = [self.decision]
        if self.companion is not None:
            self.estimator.require_same_encoding(self.companion.estimator)
            decisions.append(self.companion.decision)
        for decision in (each for each in decisions if each is not None):
            fits = decision.shape in ((n_classes,), (n_classes, n_classes))
            require(fits and np.isfinite(decision).all(), "the decision rule")


def predict_binned(estimator: Classifier, bins: Discretiser, matrix: Floats) -> Floats:
    """Return the probabilities of an estimator that was fitted on binned rows.

    A tree only cuts at the bins' edges, so it reads the numbers as they are, like its exports.
    """
    is_tree = isinstance(estimator, C45Classifier)
    return estimator.predict_encoded(matrix if is_tree else bins.transform(matrix))


def generalised(features: pl.DataFrame, groups: dict[str, dict[str, str]]) -> pl.DataFrame:
    """Replace categories by their groups. One that has no group stays as it is."""

    def regrouped(cells: pl.Series) -> pl.Series:
        group_of = groups[cells.name]
        text = recode(as_text(cells), lambda value: group_of.get(fold(value), value), pl.String)
        return text.alias(cells.name)

    if not groups:
        return features
    return pl.DataFrame([regrouped(cells) if cells.name in groups else cells for cells in features])
