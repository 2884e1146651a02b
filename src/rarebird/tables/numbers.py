"""Numbers as people write them: decimal commas, thousands, currencies, percentages and units."""

from typing import Literal

import numpy as np
import polars as pl

from rarebird.tables.currencies import currency_affixes

DecimalMark = Literal[".", ","]
# Which of a ledger's marks is the minus. With neither, CR is, and DR is not understood.
# To a model of format 1, marked cells are strays.
LedgerMark = Literal["", "CR", "DR", "C", "H", "unread"]

# From here on a float no longer holds every whole number.
EXACT_FLOAT = 2**53

# Cells whose start a number would lose: 007, +84912345678.
PADDED = r"^\s*(?:0|\+[0-9]{7})[0-9]+\s*$"
LONG = r"^\s*-?[0-9]{16,}\s*$"

_CURRENCY_CODES = "USD|EUR|GBP|VND|VNĐ|BGN|RUB|CHF|JPY|CNY|INR|AUD|CAD|BRL|THB"
_SIGN = (
    rf"(?:[A-Z]{{3}} ?|[A-Z]{{0,2}})\p{{Sc}}|%|F ?CFA|{_CURRENCY_CODES}|đ|лв\.?|руб\.?|zł|Kč|kr\.?"
)
_UNIT = r"^[-+(]?[\d.,' ]*\d(?:[.,]-)? ?([\p{L}°][\p{L}\p{M}°/.]{0,11}[23]?)\)?$"
# Before a number, a mark needs cents after it: DR 1234 is a code.
_LEDGER = r"(?i)^\s*(?:(.*[0-9](?: ?\S{{1,3}} )?) *\(?{0}\.?\)?|{0}\.? +(.*[.,][0-9]{{2}}))\s*$"
_CREDIT, _DEBIT = _LEDGER.format("cr"), _LEDGER.format("(?:dr|(?-i:DB|Db))")
# A credit's initial and a debit's (Haben, Soll). They may be units, so a column must have both.
INITIALS: dict[LedgerMark, str] = {"C": "D", "H": "S"}
_INITIALLED = r"^\s*(.*[.,][0-9]{{2}}) ?{0}\s*$"


def _pattern(decimal: str, thousands: str) -> str:
    # Groups of two before the last three are the Indian way: 12,34,567.
    threes = rf"[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+"
    twos = rf"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    return rf"^[-+]?(?:{threes}|{twos}|[0-9]*)(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_numbers(
    text: pl.Series, decimal: DecimalMark = ".", unit: str = "", minus: LedgerMark = ""
) -> pl.Series:
    """Read nameless text as Float64, with null for what is no number. "12%" is 12."""
    numbers = (with_points(text) if decimal == "," else text).cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        unread = (numbers.is_null() & text.is_not_null()).arg_true()
        cells = text.gather(unread)
        distinct = cells.unique(maintain_order=True)
        parsed = _parse_stripped(strip_affixes(distinct, unit, minus), decimal)
        if parsed.count():
            numbers = numbers.scatter(unread, cells.replace_strict(distinct, parsed))
    return without_nan(numbers)


def with_points(text: pl.Series) -> pl.Series:
    """Make decimal commas points, and points invalid, so that 1.234 is not cast as a fraction."""
    return text.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)


def without_nan(numbers: pl.Series) -> pl.Series:
    """Turn NaN into null. The sum finds one far quicker than a query would."""
    total = numbers.sum()
    return numbers if total == total else numbers.fill_nan(None)


def are_whole(numbers: pl.Series) -> bool:
    """Tell whether finite numbers, with no nulls among them, have no fractions."""
    if numbers.dtype.is_integer():
        return True
    floats = numbers.cast(pl.Float64).to_numpy()
    return bool((np.floor(floats) == floats).all() and np.isfinite(floats).all())


def share_padded(text: pl.Series) -> float:
    """Return the share of cells, such as 007 or +84912345678, whose start a number would lose."""
    return int(text.str.contains(PADDED).sum()) / max(len(text), 1)


def largest(numbers: pl.Series) -> float:
    """Return the greatest magnitude, or 0 if there is no number."""
    return max(abs(float(end or 0)) for end in (numbers.min(), numbers.max()))  # type: ignore[arg-type]


def ledger_minus(text: pl.Series) -> LedgerMark:
    """Return the mark that makes an amount negative: CR, unless only DR marks the exceptions."""
    if not text.str.contains("(?i)[cd]r|db").any():
        return _credit_initial(text)
    n_credits, n_debits = (int(text.str.contains(mark).sum()) for mark in (_CREDIT, _DEBIT))
    # The same letters on every cell are a unit, such as crore, or say nothing.
    if max(n_credits, n_debits) in (0, len(text)):
        return "CR" if n_debits else ""
    return "CR" if n_credits else "DR"


def _credit_initial(text: pl.Series) -> LedgerMark:
    if not any(cell.endswith(tuple("CDHS")) for cell in text.head(5).drop_nulls()):
        return ""
    for credit, debit in INITIALS.items():
        counts = [int(text.str.contains(_INITIALLED.format(x)).sum()) for x in (credit, debit)]
        if all(counts) and sum(counts) >= 0.9 * text.count():
            return credit
    return ""


def with_signs(text: pl.Series, minus: LedgerMark) -> pl.Series:
    """Replace DR and CR by signs: "5.00 CR" is "-5.00"."""
    if minus == "unread":
        return text
    if minus in INITIALS:
        signed = text.str.replace(_INITIALLED.format(minus), "-${1}")
        return signed.str.replace(_INITIALLED.format(INITIALS[minus]), "${1}")
    negative, positive = (_DEBIT, _CREDIT) if minus == "DR" else (_CREDIT, _DEBIT)
    signed = text.str.replace(negative, "-${1}${2}")
    return (signed.str.replace(positive, "${1}${2}") if minus else signed).str.strip_chars()


def strip_affixes(text: pl.Series, unit: str = "", minus: LedgerMark = "") -> pl.Series:
    """Strip what surrounds a number, and put an accountant's minus in front: "($5)" is "-5"."""
    if not (unit or minus) and text.str.contains(r"^-?[0-9][0-9.,]*(?:e-?[0-9]+)?$").all():
        return text
    units = sorted(filter(None, unit.split("|")), key=len, reverse=True)
    sign = "|".join([*map(pl.escape_regex, units), _SIGN])
    if minus or (not unit.lower().startswith("cr") and text.str.contains("[Cc][Rr]").any()):
        text = with_signs(text, minus)
    cell = (
        pl.first()
        .str.normalize("NFKC")
        # Our own CSV output guards text such as -$5.
        .str.replace(r"^'( *[-+])", "${1}")
        .str.strip_chars()
        .str.replace(r"^[−–]", "-")
        .str.replace(rf"^([-+(]?) *(?:{sign}) *", "${1}")
        .str.replace(rf" *(?:{sign})(\)?)$", "${1}")
        # The dash of 12.- or 12/- stands for no cents, and is no minus.
        .str.replace(r"[.,/][-–]{1,2}$", "")
        .str.replace(r"^\((.*)\)$|^([0-9].*)-$", "-${1}${2}")
    )
    return text.to_frame().select(cell).to_series()


def _parse_stripped(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    cell = pl.first()
    digits = cell.str.replace_all(f"[^-+0-9eE{decimal}]", "").str.replace(",", ".", literal=True)
    plain = pl.when(cell.str.contains(_PATTERNS[decimal])).then(digits).otherwise(cell)
    return text.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series()


def decimal_mark(text: pl.Series) -> DecimalMark | None:
    """Return the decimal mark that most stripped cells prove, if any: 1,5 proves one, 1,500 not."""
    cell = pl.first()
    point, comma = (cell.str.contains(_PATTERNS[mark]) for mark in ".,")
    has_digit = cell.str.contains("[0-9]")
    votes = (point.cast(pl.Int64) - comma.cast(pl.Int64)).filter(has_digit).sum()
    balance = text.to_frame().select(votes).item()
    return None if balance == 0 else "." if balance > 0 else ","


def common_unit(text: pl.Series) -> str:
    """Return the word, such as "kg", beside nearly every number, or currencies joined by "|"."""
    text = text.str.normalize("NFKC")
    units = text.str.extract(_UNIT).drop_nulls()
    if len(units) < 0.9 * len(text) or units.n_unique() != 1:
        return "|".join(currency_affixes(text, units))
    # A few values such as 3G, 4G and 5G are names.
    return str(units[0]) if " " in text[0] or text.n_unique() >= 10 else ""


def signs_in(text: pl.Series) -> list[str]:
    """List the currency and percent signs in a column of numbers."""
    signs = text.str.extract(rf"^[-+(]? *({_SIGN})").fill_null(text.str.extract(rf"({_SIGN})\)?$"))
    return sorted(signs.drop_nulls().unique().to_list())
