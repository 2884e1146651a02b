"""Telling categories and codes from identifiers and free text."""

from dataclasses import replace

import polars as pl

from rarebird.tables.categories import canonical_spellings, missing_words, ranked_counts
from rarebird.tables.headings import DOCUMENTS, PARTIES, is_id, mentions
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.sample import SampledColumn
from rarebird.tables.schema import Column, Kind, Role
from rarebird.tables.text import MISSING, as_text, quoted

_FEW_VALUES, _SOME_VALUES, _MOST_CATEGORIES = 10, 50, 1_000
# Past this many values, merging their spellings would slow reading and swell the model file.
_MOST_SPELLINGS = 5_000
_ROWS_TO_LEARN_FROM = 50
_PHRASE_WORDS, _SENTENCE_WORDS = 3, 8


def infer_text_role(name: str, text: pl.Series, context: InferenceContext) -> Column:
    """Describe text that is neither numbers nor dates. Values that repeat are names."""
    if text.n_unique() < _FEW_VALUES:
        return category_column(name, text, context)
    stripped = text.str.strip_chars()
    filled = stripped.filter(~stripped.is_in(list(MISSING)))
    lowered = SampledColumn(filled.str.to_lowercase(), context.share)
    distinct = lowered.values.unique()
    n_words = 1 + int(distinct.str.count_matches(" ", literal=True).sum()) / max(len(distinct), 1)
    is_prose = len(distinct) > _SOME_VALUES and n_words >= _SENTENCE_WORDS
    real = MISSING - missing_words(filled.head(_SOME_VALUES).to_list()) - {"None"}
    if not is_prose and _recur(name, lowered, few=_SOME_VALUES):
        if lowered.n_distinct > _MOST_SPELLINGS:
            return Column(name, Role.CODE)
        column = category_column(name, text, context)
        is_code = _are_many(lowered) if is_id(name) else lowered.n_distinct > _MOST_CATEGORIES
        return replace(column, role=Role.CODE) if is_code else column
    role = Role.TEXT if n_words >= _PHRASE_WORDS else Role.IDENTIFIER
    return Column(name, role, categories=tuple(sorted(real)))


def name_column(name: str, cells: pl.Series, context: InferenceContext, *, kind: Kind) -> Column:
    """Describe numbers that name things: a few categories, many codes, or each row's own."""
    context.digits.add(name)
    column = SampledColumn(cells, context.share)
    if column.distinct_share == 1 or not _recur(name, column, few=0):
        return Column(name, Role.IDENTIFIER, kind=kind)
    if _are_many(column):
        return Column(name, Role.CODE, kind=kind)
    return replace(category_column(name, cells, context), kind=kind)


def _are_many(column: SampledColumn) -> bool:
    """Tell whether there are too many names, or too few rows of each, to model them one by one."""
    is_thin = column.n_distinct > _SOME_VALUES and column.distinct_share > 1 / _ROWS_TO_LEARN_FROM
    return is_thin or column.n_distinct > _MOST_CATEGORIES


def _recur(name: str, column: SampledColumn, *, few: int) -> bool:
    """Tell whether values repeat enough to name something other than their rows."""
    is_party = mentions(name, PARTIES) or (is_id(name) and not mentions(name, DOCUMENTS))
    # An id that one row in twenty repeats is a patient's or a customer's, and not the row's.
    if is_id(name) and mentions(name, PARTIES) and not mentions(name, DOCUMENTS):
        return column.n_distinct < _FEW_VALUES or column.distinct_share <= 0.95
    most = 0.9 if column.n_distinct <= few else 0.8 if is_party else 0.5
    return column.n_distinct < _FEW_VALUES or column.distinct_share <= most


def category_column(name: str, cells: pl.Series, context: InferenceContext) -> Column:
    """Describe a column as categories. Declared ones (Enum, Categorical) are kept as they are."""
    if isinstance(cells.dtype, pl.Enum):
        return Column(name, Role.CATEGORY, categories=tuple(cells.dtype.categories.to_list()))
    found = ranked_counts(as_text(cells))
    if cells.dtype == pl.Categorical:
        return Column(name, Role.CATEGORY, categories=tuple(found))
    meanings = canonical_spellings(found)
    categories = tuple(dict.fromkeys(filter(None, meanings.values())))
    for word in sorted({word.strip() for word in found if meanings[word] is None} - {""}):
        context.note(name, "word-as-blank", f"In {{}}, {quoted(word)} is read as a blank.")
    for word in sorted(MISSING.intersection(categories)):
        text = f"In {{}}, {quoted(word)} is read as a value like the others."
        context.note(name, "word-as-value", text)
    if len(categories) < sum(meaning is not None for meaning in meanings.values()):
        text = "In {}, spellings that differ in case or spacing are one category."
        context.note(name, "spellings-merged", text)
    return Column(name, Role.CATEGORY if categories else Role.EMPTY, categories=categories)
