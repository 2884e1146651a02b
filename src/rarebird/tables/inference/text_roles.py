"""Telling categories from identifiers and free text."""

import polars as pl

from rarebird.tables.categories import canonical_spellings, missing_words, ranked_counts
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.schema import Column, Role
from rarebird.tables.text import MISSING, as_text, quoted

_FEW_VALUES, _SOME_VALUES, _TOO_MANY_CATEGORIES = 10, 50, 5_000
_PHRASE_WORDS, _SENTENCE_WORDS = 3, 8


def infer_text_role(name: str, text: pl.Series, context: InferenceContext) -> Column:
    """Describe text that is neither numbers nor dates. Values that repeat are categories."""
    if text.n_unique() < _FEW_VALUES:
        return category_column(name, text, context)
    stripped = text.str.strip_chars()
    filled = stripped.filter(~stripped.is_in(list(MISSING)))
    distinct = filled.str.to_lowercase().unique()
    n_distinct = len(distinct)
    n_words = 1 + int(distinct.str.count_matches(" ", literal=True).sum()) / max(n_distinct, 1)
    if n_distinct > _SOME_VALUES:
        most = min(len(filled) / 2, _TOO_MANY_CATEGORIES)
        repeats = n_distinct <= most and n_words < _SENTENCE_WORDS
    else:
        repeats = n_distinct < max(0.9 * len(filled), _FEW_VALUES)
    if repeats:
        return category_column(name, text, context)
    real = MISSING - missing_words(filled.head(_SOME_VALUES).to_list()) - {"None"}
    role = Role.TEXT if n_words >= _PHRASE_WORDS else Role.IDENTIFIER
    return Column(name, role, categories=tuple(sorted(real)))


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
