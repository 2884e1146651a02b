"""Telling measurements from codes, and categories from identifiers and free text."""

import re
from dataclasses import replace

import polars as pl

from rarebird.tables import numbers
from rarebird.tables.categories import missing_words, preferred, spellings
from rarebird.tables.dates import is_moment
from rarebird.tables.forms import Context, date_column, settle_decimal
from rarebird.tables.schema import Column, Kind, Role
from rarebird.tables.text import MISSING, as_text, quoted, spells_missing, words

# Whole numbers under these names are labels for things, whatever their values.
_CODE_NAME = re.compile(
    r"(?:user|area|row|item|order|cust|customer|client|patient|case|record|sample|account|product"
    r"|member|employee|station|store|txn|transaction|uu|gu)?id|identifier|code|zip|zipcode|postcode"
    r"|phone|telephone|ssn|sku|mã"
)
# Under these they may also count something, so they must be nearly all different too.
_SERIAL_NAME = re.compile(r"no|nr|num|number|#|index|idx|key|ref|serial|account|invoice|stt|номер")
_DATE_WORDS = {"date", "ngày", "дата", "datum", "fecha"}
_TIME_WORDS = _DATE_WORDS | {"time", "timestamp", "ts", "epoch", "at", "year", "week", "day", "age"}
_DIGIT = re.compile(r"\d")
_LONG_NUMBER = 10**14
_FEW_VALUES = 100


def infer_column(name: str, cells: pl.Series, context: Context) -> Column:
    """Work out a column's role and form from its nameless cells. May raise `Ambiguous`."""
    dtype, filled = cells.dtype, cells.drop_nulls()
    if dtype.is_float():
        filled = numbers.without_nan(filled).drop_nulls()
    if filled.is_empty():
        return Column(name, Role.EMPTY)
    if dtype == pl.String:
        return _from_text(name, filled, context)
    if is_moment(dtype):
        return Column(name, Role.DATE, kind=_moment_kind(dtype))
    if dtype.is_numeric():
        return _from_numbers(Column(name, Role.NUMBER), filled, context)
    if dtype == pl.Duration:
        return Column(name, Role.NUMBER)
    if dtype in (pl.Enum, pl.Categorical, pl.Boolean):
        return category_column(name, filled, context)
    return Column(name, Role.TEXT)


def column_in_role(known: Column, cells: pl.Series, context: Context) -> Column:
    """Work out the form in which this file writes a column whose role is already known."""
    if known.role not in (Role.NUMBER, Role.DATE) or is_moment(cells.dtype):
        return known
    if known.role == Role.NUMBER and cells.dtype != pl.String:
        return known
    filled = _quantities(as_text(cells).drop_nulls())
    if filled.is_empty():
        return known
    if known.role == Role.DATE:
        found = date_column(known.name, filled, context, known) or known
        return replace(
            found, ignored=known.ignored, date_order=found.date_order or known.date_order
        )
    found, _ = _number_column(known.name, filled, context, known)
    kind = found.kind and known.kind
    return replace(found, ignored=known.ignored, kind=kind, plain=_is_plain(cells, found))


def category_column(name: str, cells: pl.Series, context: Context) -> Column:
    """Describe a column as categories. Declared ones are taken at their word."""
    if isinstance(cells.dtype, pl.Enum):
        return Column(name, Role.CATEGORY, categories=tuple(cells.dtype.categories.to_list()))
    found = spellings(as_text(cells))
    if cells.dtype == pl.Categorical:
        return Column(name, Role.CATEGORY, categories=tuple(found))
    meanings = preferred(found)
    categories = tuple(dict.fromkeys(filter(None, meanings.values())))
    for word in sorted({word.strip() for word in found if meanings[word] is None} - {""}):
        context.remark(f"In {{}}, {quoted(word)} is read as a blank.", name)
    for word in sorted(MISSING.intersection(categories)):
        context.remark(f"In {{}}, {quoted(word)} is read as a value like the others.", name)
    if len(categories) < sum(meaning is not None for meaning in meanings.values()):
        context.remark("In {}, spellings that differ in case or spacing are one category.", name)
    return Column(name, Role.CATEGORY if categories else Role.EMPTY, categories=categories)


def _moment_kind(dtype: pl.DataType) -> Kind:
    return "date" if dtype == pl.Date else "time" if dtype == pl.Time else "datetime"


def _from_text(name: str, text: pl.Series, context: Context) -> Column:
    if text.cast(pl.Float64, strict=False).null_count():
        distinct = text.unique()
        if len(distinct) <= _FEW_VALUES and not _DIGIT.search("".join(distinct.to_list())):
            return _from_words(name, text, context)
    filled = _quantities(text)
    if filled.is_empty():
        return Column(name, Role.EMPTY)
    if _reads_as_numbers(filled):
        column, values = _number_column(name, filled, context, None)
        column = replace(column, plain=_is_plain(text, column))
        return _from_numbers(column, values.drop_nulls(), context, filled)
    return date_column(name, filled, context, None) or _from_words(name, text, context)


def _quantities(text: pl.Series) -> pl.Series:
    """Drop the cells that would be blanks among numbers or dates, and strip the rest."""
    plain = text.cast(pl.Float64, strict=False)
    if numbers.without_nan(plain).null_count() == 0:
        return text
    return text.filter(~spells_missing(text)).str.strip_chars()


def _reads_as_numbers(filled: pl.Series) -> bool:
    """Tell whether the cells that are no numbers, under either decimal mark, are mere strays."""
    if filled.cast(pl.Float64, strict=False).null_count() == 0:
        return True
    # Careful parsing is slow, and a sample from all over the column is enough to judge by.
    sample = filled.gather_every(len(filled) // 2_000 + 1)
    unit = numbers.common_unit(sample)
    values = numbers.parse_numbers(sample, ".", unit)
    values = values.fill_null(numbers.parse_numbers(sample, ",", unit))
    strays = sample.filter(values.is_null())
    if len(strays) <= max(0.01 * len(sample), min(2, len(sample) // 4)):
        return True
    # A few spellings among many numbers, such as "<5" in counts, but not "5more" after 2, 3 and 4.
    n_values = values.drop_nulls().n_unique()
    return n_values >= 4 * strays.n_unique() and (n_values >= 20 or len(strays) <= len(sample) / 2)


def _number_column(
    name: str, filled: pl.Series, context: Context, known: Column | None
) -> tuple[Column, pl.Series]:
    """Describe text that holds numbers, and read them."""
    decimal = settle_decimal(filled, context, known)
    unit = known.unit if known else ""
    whole = filled.cast(pl.Int64, strict=False)
    if whole.null_count() == 0:
        padded = not whole.cast(pl.String).equals(filled) and _share_padded(filled) > 0
        return Column(name, Role.NUMBER, False, "whole", padded, decimal, unit), whole
    if filled.cast(pl.Float64, strict=False).null_count():
        unit = unit or numbers.common_unit(filled)
        if signs := sorted({*numbers.signs_in(filled), unit} - {""}):
            shown = " and ".join(map(quoted, signs))
            context.remark(f"Numbers in {{}} are read without their {shown}.", name)
    if decimal == ",":
        context.remark("Numbers in {} are read with a decimal comma, as in 1.234,5.", name)
    values = numbers.parse_numbers(filled, decimal or ".", unit)
    is_whole = numbers.as_whole(values) is not None
    is_whole = is_whole and not filled.str.contains(decimal or ".", literal=True).any()
    return Column(
        name, Role.NUMBER, False, "whole" if is_whole else "", False, decimal, unit
    ), values


def _is_plain(text: pl.Series, column: Column) -> bool:
    if column.decimal == ",":
        text = text.str.replace(",", ".", literal=True)
    return (
        not column.as_typed
        and text.cast(pl.Float64, strict=False).null_count() == text.null_count()
    )


def _share_padded(text: pl.Series) -> float:
    return int(text.str.contains(r"^(?:0|\+[0-9]{7})[0-9]+$").sum()) / len(text)


def _from_numbers(
    column: Column, values: pl.Series, context: Context, text: pl.Series | None = None
) -> Column:
    """Keep `column` a number, unless its numbers are really dates or codes."""
    if values.is_empty() or not (values.dtype.is_integer() or _all_whole(values)):
        return _serial_dates(column.name, values, context) or column
    if dated := _serial_dates(column.name, values, context):
        return dated
    name = words(column.name) or [""]
    long = not _TIME_WORDS.intersection(name) and _are_long_codes(values, text)
    padded = (
        text is not None
        and (column.as_typed or not values.dtype.is_integer())
        and _are_padded(text)
    )
    if not (long or padded or _CODE_NAME.fullmatch(name[-1]) or name[0] in ("id", "mã")):
        return (
            Column(column.name, Role.IDENTIFIER, kind=column.kind)
            if _count_rows(name, values)
            else column
        )
    kind: Kind = "" if long or padded else column.kind
    cells = values if text is None else text
    n_distinct = cells.n_unique()
    if n_distinct > min(len(cells) / 2, 1_000) and (n_distinct >= 10 or n_distinct == len(cells)):
        return Column(column.name, Role.IDENTIFIER, kind=kind)
    context.remark(
        "The digits in {} are read as codes. Pass --numeric if they measure.", column.name
    )
    return replace(category_column(column.name, cells, context), kind=kind)


def _all_whole(values: pl.Series) -> bool:
    floats = values.cast(pl.Float64)
    # Beyond the range of Int64, every float is whole.
    return numbers.as_whole(floats) is not None or float(floats.min()) > 2**62  # type: ignore[arg-type]


def _are_long_codes(values: pl.Series, text: pl.Series | None) -> bool:
    """Nothing is measured to fifteen digits, though a float may well be that large."""
    if numbers.largest(values) < _LONG_NUMBER or (text is None and not values.dtype.is_integer()):
        return False
    digits = as_text(values if text is None else text).str.contains(r"^-?[0-9]{15,}(?:\.0)?$")
    return int(digits.sum()) > len(digits) / 2


def _are_padded(text: pl.Series) -> bool:
    share = _share_padded(text)
    return share >= 0.05 or (share > 0 and text.str.len_bytes().n_unique() == 1)


def _count_rows(name: list[str], values: pl.Series) -> bool:
    """Tell whether whole numbers only number the rows: by their name, or by rising one by one."""
    n_rows = len(values)
    if _SERIAL_NAME.fullmatch(name[-1]) and values.n_unique() >= 0.9 * n_rows:
        return True
    first, last = int(values[0]), int(values[-1])
    if last - first != n_rows - 1 or n_rows < (10 if first in (0, 1) else 100):
        return False
    return not _TIME_WORDS.intersection(name) and values.is_sorted() and values.n_unique() == n_rows


def _serial_dates(name: str, values: pl.Series, context: Context) -> Column | None:
    """Recognise 45321 and 20240131 in a column that calls itself a date."""
    if values.is_empty() or not _DATE_WORDS.intersection(words(name)):
        return None
    days = values.cast(pl.Float64)
    if not (days.is_between(20_000, 70_000).all() or days.is_between(19e6, 21e6).all()):
        return None
    column = date_column(name, as_text(days), context, Column(name, Role.DATE))
    context.remark("The numbers in {} are read as dates. Pass --numeric if they are not.", name)
    return column


def _from_words(name: str, text: pl.Series, context: Context) -> Column:
    if text.n_unique() < 10:
        return category_column(name, text, context)
    stripped = text.str.strip_chars()
    filled = stripped.filter(~stripped.is_in(list(MISSING)))
    distinct = filled.str.to_lowercase().unique()
    n_distinct, share = len(distinct), len(distinct) / max(len(filled), 1)
    length = float(distinct.str.count_matches(" ", literal=True).mean() or 0) + 1  # type: ignore[arg-type]
    varied = (n_distinct >= 10 and share >= 0.9) or (n_distinct > 50 and share > 0.5)
    if not (varied or n_distinct > 5_000 or (n_distinct > 50 and length >= 8)):
        return category_column(name, text, context)
    real = MISSING - missing_words(filled.head(_FEW_VALUES).to_list()) - {"None"}
    return Column(
        name, Role.TEXT if length >= 3 else Role.IDENTIFIER, categories=tuple(sorted(real))
    )
