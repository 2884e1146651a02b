"""Whether a column holds numbers, and with which decimal mark, signs and unit."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import cast

import polars as pl

from rarebird.core.mentions import option
from rarebird.core.sampling import strided_sample
from rarebird.tables import numbers
from rarebird.tables.currencies import POINTS_FOR_THOUSANDS
from rarebird.tables.inference.context import AmbiguousCell, InferenceContext
from rarebird.tables.numbers import DecimalMark
from rarebird.tables.schema import Column, Role
from rarebird.tables.text import quoted, spells_missing

# Full parsing is slow, and a strided sample of this size is enough to decide a column's type.
_SAMPLE_CELLS = 2_000
_PROBE_CELLS = 20
# A number such as 1.234, whose value depends on the decimal mark.
_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_TICKED = re.compile(r"[0-9]{1,2}(?:(?:[,;|] ?| )[0-9]{1,2})*")
_PREFIXED_CODE = r"^[A-Z]+(?:-[0-9]+|-[A-Z]+| ?0[0-9]+)$"
# The codes that share a column with numbers: V45, 85123A.
_LETTERED = r"^[A-Z]{1,3}-?[0-9.]+$|^[0-9]+-?[A-Z]{1,2}$"
# No sign or unit makes a number of a cell with no digit, with two numbers, or with three words.
_NO_NUMBER = r"^[ -/:-~]*$|[0-9](?:[-/:]| ?[A-Za-z]+ )[0-9]|[a-z] [a-z]+ [a-z]"
_VALUES_PER_STRAY, _SELDOM = 4, 0.15


class NumericText:
    """Nameless text without nulls, and the fast casts that take all of it, or else None."""

    def __init__(self, text: pl.Series) -> None:
        self.text = text

    @cached_property
    def whole(self) -> pl.Series | None:
        return _cast_all(self.text, pl.Int64)

    @cached_property
    def with_point(self) -> pl.Series | None:
        return self.whole if self.whole is not None else _cast_all(self.text, pl.Float64)

    @cached_property
    def with_comma(self) -> pl.Series | None:
        if self.whole is not None:
            return self.whole
        start = self.text.head(_PROBE_CELLS).to_list()
        if any(cell.strip("+-,0123456789eE") for cell in start):
            return None
        return _cast_all(numbers.with_points(self.text), pl.Float64)

    @property
    def plain(self) -> bool:
        return self.with_point is not None or self.with_comma is not None

    def without_blanks(self) -> "NumericText":
        """Drop the cells that are blanks among numbers or dates, and strip the rest."""
        if self.plain:
            return self
        return NumericText(self.text.filter(~spells_missing(self.text)).str.strip_chars())


def _cast_all(text: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    if text.head(_PROBE_CELLS).cast(dtype, strict=False).has_nulls():
        return None
    values = numbers.without_nan(text.cast(dtype, strict=False))
    return None if values.has_nulls() else values


def are_numbers(cells: NumericText) -> bool:
    """Tell whether the cells that are no numbers, under either decimal mark, are mere strays."""
    if cells.with_point is not None:
        return True
    if cells.plain and not _may_be_tick_lists(cells.text):
        return True
    sample = strided_sample(cells.text, _SAMPLE_CELLS)
    if _are_tick_lists(sample) or sample.str.contains(_PREFIXED_CODE).all():
        return False
    if cells.plain:
        return True
    if _are_too_wordy(sample):
        return False
    if minus := numbers.ledger_minus(sample):
        sample = numbers.with_signs(sample, minus)
    unit = numbers.common_unit(sample)
    values = numbers.parse_numbers(sample, ".", unit)
    if values.has_nulls():
        values = values.fill_null(numbers.parse_numbers(sample, ",", unit))
    strays = sample.filter(values.is_null())
    if len(strays) <= max(0.01 * len(sample), min(2, len(sample) // 3)):
        return True
    # A few spellings among many numbers, such as "<5" in counts, but not "5more" after 2, 3 and 4.
    n_values = values.drop_nulls().n_unique()
    if n_values >= _VALUES_PER_STRAY * strays.n_unique() and (
        n_values >= 20 or len(strays) <= len(sample) / 2
    ):
        return True
    # What people typed into a box for a number goes wrong in many ways, but seldom.
    is_seldom = len(strays) <= _SELDOM * len(sample) and n_values >= 10
    return is_seldom and int(strays.str.contains(_LETTERED).sum()) <= len(strays) / 2


def _are_too_wordy(text: pl.Series) -> bool:
    """Rule out, far more quickly than by parsing, text that is sure to have too many strays."""
    is_stray = text.str.contains(_NO_NUMBER) & ~text.str.contains("[Ii][Nn][Ff]")
    strays, others = text.filter(is_stray), text.filter(~is_stray)
    are_many = len(strays) > max(_SELDOM * len(text), 2)
    return are_many and others.n_unique() < _VALUES_PER_STRAY * strays.n_unique()


def _may_be_tick_lists(text: pl.Series) -> bool:
    return sum(not _TICKED.fullmatch(cell) for cell in text.head(_PROBE_CELLS).to_list()) <= 2


def _are_tick_lists(text: pl.Series) -> bool:
    """Tell answers to "tick all that apply", 1,3 and 1,2,4, from numbers with decimal commas."""
    if not _may_be_tick_lists(text):
        return False
    listed = text.filter(text.str.contains(f"^{_TICKED.pattern}$"))
    answers = [[int(n) for n in re.findall("[0-9]+", cell)] for cell in listed.unique().to_list()]
    several = [ticks for ticks in answers if len(ticks) > 1]
    if len(listed) < 0.9 * len(text) or any(len(set(ticks)) < len(ticks) for ticks in several):
        return False
    if sum(len(ticks) > 2 for ticks in several) > len(several) / 20:
        return True
    # Boxes come in order, and what is ticked second in one answer comes first in another.
    firsts, seconds = {ticks[0] for ticks in answers}, {ticks[1] for ticks in several}
    in_order = all(0 < a < b for ticks in several for a, b in pairwise(ticks))
    return in_order and len(several) >= 3 and len(seconds) >= 2 and len(seconds - firsts) <= 1


def number_column(
    name: str, cells: NumericText, context: InferenceContext, known: Column | None
) -> tuple[Column, pl.Series]:
    """Describe text that holds numbers, and return those that can be read."""
    minus = known.minus if known else ""
    if not cells.plain and (minus := minus or numbers.ledger_minus(cells.text)) not in (
        "",
        "unread",
    ):
        cells = NumericText(numbers.with_signs(cells.text, minus))
        context.note(name, "ledger-signs", f"In {{}}, amounts marked {minus} are negative.")
    text = cells.text
    unit = (known.unit if known else "") or ("" if cells.plain else numbers.common_unit(text))
    decimal = _infer_decimal(cells, unit, context, known)
    context.provisional |= decimal is None
    values = cells.with_comma if decimal == "," else cells.with_point
    plain = values is not None
    if values is None:
        values = numbers.parse_numbers(text, decimal or ".", unit).drop_nulls()
        if signs := sorted({*numbers.signs_in(text), *unit.split("|")} - {""}):
            said = f"Numbers in {{}} are read without their {' and '.join(map(quoted, signs))}."
            if len({sign.upper().rstrip(".") for sign in signs}) > 1:
                context.note(name, "mixed-units", f"{said} None is converted.", "warning")
            else:
                context.note(name, "unit-dropped", said)
        if decimal == "." and text.str.contains(r"[0-9],[0-9]{3}").any():
            said = "Commas in {} are read as separating thousands."
            context.note(name, "thousands-comma", said, options=["decimal"])
    column = Column(name, Role.NUMBER, decimal=decimal, unit=unit, minus=minus, plain=plain)
    if cells.whole is not None:
        padded = not values.cast(pl.String).equals(text) and numbers.share_padded(text) > 0
        return replace(column, kind="whole", as_typed=padded, plain=not padded), values
    if decimal == ",":
        said = "Numbers in {} are read with a decimal comma, as in 1.234,5."
        context.note(name, "decimal-comma", said, options=["decimal"])
    whole = numbers.are_whole(values) and not text.str.contains(decimal or ".", literal=True).any()
    return replace(column, kind="whole" if whole else ""), values


def _infer_decimal(
    cells: NumericText, unit: str, context: InferenceContext, known: Column | None
) -> DecimalMark | None:
    """Choose the decimal mark of a column. None means that nothing so far depends on it."""
    if chosen := context.options.decimal:
        return cast(DecimalMark, chosen)
    elsewhere = context.mark or (known.decimal if known else None)
    if cells.whole is not None:
        return elsewhere
    point_is_ambiguous = context.delimiter == ";" or (bool(context.delimiter) and elsewhere == ",")
    if cells.with_point is not None and not point_is_ambiguous:
        return "."
    if cells.plain and (proven := numbers.decimal_mark(cells.text.head(_PROBE_CELLS))):
        return proven
    stripped = numbers.strip_affixes(cells.text, unit)
    if proven := numbers.decimal_mark(stripped):
        return proven
    ambiguous = stripped.str.contains(_AMBIGUOUS).arg_true()
    if ambiguous.is_empty():
        return elsewhere
    cell, digits = cells.text[ambiguous[0]], stripped[ambiguous[0]]
    if "," in digits:
        # Where commas separate the cells, or with these currencies, they are not decimal marks.
        if not elsewhere and (context.delimiter == "," or set(cell) & set("$£")):
            elsewhere = "."
    elif re.search(POINTS_FOR_THOUSANDS, cell):
        # These are written with points for thousands even among numbers with decimal points.
        elsewhere = known.decimal if known else "," if elsewhere == "," else None
    elif not point_is_ambiguous:
        return "."
    if elsewhere:
        context.provisional = context.mark is None
        return elsewhere
    raise AmbiguousCell(
        f"{quoted(cell)} could be {digits[:-4]}{digits[-3:]} or {digits[:-4]}.{digits[-3:]}, "
        f"and no other row settles it. Pass {option('decimal', '.')} or {option('decimal', ',')} "
        "to say which.",
        cell,
    )
