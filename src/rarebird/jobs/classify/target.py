"""The column to predict: its classes, and each row's."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.classifiers.preprocessing.discretisation import Cuts, find_edges
from rarebird.classifiers.preprocessing.targets import BLANK
from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.words import counted, listed
from rarebird.jobs.labels import match_label
from rarebird.model.classifier import LABEL_TYPES
from rarebird.tables.encode import Feature
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, quoted, spells_missing

MOST_CLASSES = 100
# Up to this many different numbers are taken as classes, whatever they look like.
_FEW_NUMBERS = 10


@dataclass(frozen=True)
class TargetColumn:
    """`labels` are the classes as the table spells them, and `keys` as the reader does.

    A target that was cut into ranges has their `edges`.
    """

    column: str
    labels: pl.Series
    keys: tuple[str, ...]
    declared: tuple[str, ...] = ()
    edges: Floats | None = None

    @classmethod
    def of_classes(cls, table: Table, column: str, *, checked: bool) -> Self:
        """Read a column of classes; if `checked`, refuse one that looks like a measurement."""
        values, typed = table.values[column].alias(""), table.rows[column].alias("")
        if checked and _is_continuous(values):
            raise InputError(
                f"The target {quoted(column)} is continuous, with "
                f"{values.drop_nulls().n_unique():,} different numbers, but classify predicts "
                f"classes. Cut it into ranges with {option('bins', 3)}, or at your own edges with "
                f"{option('bins', f'{column}=10,20')}. If the numbers are codes, pass "
                f"{option('categorical', column)}."
            )
        if type(typed.dtype).__name__ not in LABEL_TYPES:
            typed = as_text(typed)
        order = values if values.dtype.is_numeric() else as_text(values)
        cells = pl.DataFrame({"order": order, "key": _keys(table, column), "label": typed})
        spellings = cells.drop_nulls("key").group_by("order", "key", "label").len()
        commonest = spellings.sort("len", "label", descending=[True, False])
        classes = commonest.unique("key", keep="first").sort("order", "key", nulls_last=True)
        _check_count(column, classes["key"].to_list(), spellings["len"].sum())
        declared = tuple(typed.dtype.categories) if isinstance(typed.dtype, pl.Enum) else ()
        return cls(column, classes["label"], tuple(classes["key"]), declared)

    @classmethod
    def of_ranges(cls, table: Table, column: str, cuts: Cuts) -> Self:
        """Cut a column of numbers into ranges, leaving out the edges that part no rows."""
        numbers = _numbers(table, column)
        known = numbers[~np.isnan(numbers)]
        edges = find_edges(known, cuts)
        edges = edges[np.unique(np.searchsorted(edges, known))[:-1]]
        if not len(edges):
            raise InputError(
                f"{option('bins')} leaves all of {quoted(column)} in one range. Give other edges."
            )
        texts = [f"{edge:.15g}" for edge in edges]
        inner = (f"over {low} up to {high}" for low, high in pairwise(texts))
        names = (f"up to {texts[0]}", *inner, f"over {texts[-1]}")
        return cls(column, pl.Series(names), names, edges=edges)

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.labels]

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, as an estimator's `classes_`."""
        labels = self.labels.to_list()
        return np.array(labels, dtype=object if isinstance(labels[0], str) else None)

    def codes(self, table: Table) -> tuple[Ints, list[str]]:
        """Return each row's class, or `BLANK`, and the names of classes coded after the known."""
        if self.edges is not None:
            numbers = _numbers(table, self.column)
            return np.where(np.isnan(numbers), BLANK, np.searchsorted(self.edges, numbers)), []
        keys = _keys(table, self.column)
        codes = np.nan_to_num(Feature(self.column, self.keys).encode(keys), nan=BLANK)
        is_new = codes == len(self.keys)
        new, positions = np.unique(keys.filter(is_new).to_list(), return_inverse=True)
        if len(new) > MOST_CLASSES:
            raise InputError(f"{table.name} has {len(new):,} classes that training did not have.")
        codes[is_new] += positions
        return codes.astype(np.int64), new.tolist()

    def find(self, name: object) -> int:
        """Return the code of the class that the user means by `name`."""
        return match_label(name, self.column, self.names, self.keys)


def is_measurement(values: pl.Series) -> bool:
    """Tell whether a bare number of `bins` is meant for this target, not the other columns."""
    many = values.drop_nulls().n_unique() > _FEW_NUMBERS
    return values.dtype.is_numeric() and (many or _is_continuous(values.alias("")))


def _is_continuous(values: pl.Series) -> bool:
    """Whole numbers are class codes, unless there are many and some hardly recur."""
    if not values.dtype.is_numeric() or values.null_count() == len(values):
        return False
    distinct, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)
    whole = bool((distinct == distinct.round()).all())
    if len(distinct) <= _FEW_NUMBERS:
        return not whole and len(distinct) > max(counts.sum() / 2, 2)
    return not whole or len(distinct) > MOST_CLASSES or bool(counts.min() < 3)


def _keys(table: Table, column: str) -> pl.Series:
    """Return each row's class as text. Among numbers, text such as "other" is a class too."""
    values, typed = table.values[column], table.rows[column].alias("")
    keys = as_text(values)
    if values.dtype.is_numeric() and typed.dtype == pl.String:
        return keys.fill_null(typed.str.strip_chars().set(spells_missing(typed), None))
    return keys


def _numbers(table: Table, column: str) -> Floats:
    if not table.values[column].dtype.is_numeric():
        raise InputError(f"{option('bins')} needs numbers, but {quoted(column)} holds none.")
    return table.values[column].cast(pl.Float64).to_numpy()


def _check_count(column: str, keys: list[str], n_rows: Any) -> None:
    if len(keys) < 2:
        found = f"only {quoted(keys[0])}" if keys else "only blanks"
        raise InputError(
            f"The target {quoted(column)} holds {found}. It needs two classes or more."
        )
    if len(keys) > MOST_CLASSES or len(keys) == n_rows:
        raise InputError(
            f"The target {quoted(column)} has {len(keys):,} different values in "
            f"{counted(n_rows, 'row')} ({listed(list(map(quoted, keys)), 3)}). Choose a column "
            f"of at most {MOST_CLASSES} classes that recur."
        )
