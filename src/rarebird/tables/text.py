"""Names and cells as text: when two spellings mean the same, and which mean nothing at all."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from rarebird.tables.formulas import unguarded

# Among words, case matters: Nan is a province of Thailand, Na is sodium and "none" is an answer.
MISSING = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "N/a", "#N/A", "n.a.", "N.A.", "<NA>", "NaN", "nan"}
    | {"null", "NULL", "Null", "(null)", "\\N", "None"}
)
# Among numbers and dates it does not, and a few more spellings can mean nothing else.
MISSING_QUANTITY = frozenset(
    {word.lower() for word in MISSING} | {"nat", "missing", "-", "--", "–", "—", ".", "..", "..."}
)
_NO_QUANTITY = rf"^\s*(?i-u:{'|'.join(map(re.escape, sorted(MISSING_QUANTITY)))})\s*$"

_STROKED = str.maketrans({"đ": "d\u0335", "Đ": "D\u0335", "ł": "l\u0335", "Ł": "L\u0335"})
_STROKED |= str.maketrans({"ð": "d\u0335", "Ð": "D\u0335", "ø": "o\u0335", "Ø": "O\u0335"})
_IGNORED_SUFFIX = re.compile(r"(-?\d+)\.0+|(.*[^\W\d]{2})\.")
# Latin, Greek, Cyrillic, punctuation, currencies, Chinese and Korean that NFC never changes.
NFC_STABLE = (
    r"\x00-\u02ff\u0388-\u0482\u048a-\u052f\u1e00-\u1eff\u2002-\u20cf\u4e00-\u9fff\uac00-\ud7a3"
)
# Up to this many cells, Python is quicker than the fixed cost of a Polars query.
FEW_CELLS = 300


def tidy(text: str) -> str:
    """Return `text` in NFC, with one plain space for each run of white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(text: str) -> str:
    """Return a name or a category without its case, width, spacing, full stop or final ".0"."""
    key = " ".join(unicodedata.normalize("NFKC", unguarded(text)).split()).casefold()
    trimmed = _IGNORED_SUFFIX.fullmatch(key) if key.endswith((".", "0")) else None
    return (trimmed[1] or trimmed[2]) if trimmed else key


def unaccented(text: str) -> str:
    """Return "Đà Nẵng" as "Da Nang"."""
    return "".join(letter for letter in decomposed(text) if not is_accent(letter))


def decomposed(text: str) -> str:
    """Return `text` in NFKD, with the stroke of a letter such as đ as an accent too."""
    return unicodedata.normalize("NFKD", text.translate(_STROKED))


def is_accent(letter: str) -> bool:
    # Only the marks of alphabets: in Thai or Devanagari, combining signs are vowels.
    return "\u0300" <= letter <= "\u036f"


def words(name: str) -> list[str]:
    """Split a column's name: "CustomerID" and "customer_id" both give "customer", "id"."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def match_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Pair names one to one: exactly, then folded, then by their words. Ambiguous ones stay out."""
    free = set(present)
    wanted = list(wanted)
    pairs = {name: name for name in wanted if name in free}
    for key in (fold, _without_separators):
        unpaired = [name for name in wanted if name not in pairs]
        if not unpaired:
            break
        ours, theirs = _grouped(unpaired, key), _grouped(free - set(pairs.values()), key)
        for shared in ours.keys() & theirs.keys():
            if len(ours[shared]) == len(theirs[shared]) == 1:
                pairs[ours[shared][0]] = theirs[shared][0]
    return pairs


def _without_separators(name: str) -> str:
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", "", fold(name))


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def distinct_names(names: Iterable[str]) -> list[str]:
    """Number the repeats of a name: "a", "a_2", "a_3"."""
    names = list(names)
    taken, last_number, result = set(names), dict[str, int](), []
    for name in names:
        candidate = name
        if name in last_number:
            while candidate in taken:
                last_number[name] += 1
                candidate = f"{name}_{last_number[name]}"
            taken.add(candidate)
        last_number.setdefault(name, 1)
        result.append(candidate)
    return result


def as_text(cells: pl.Series) -> pl.Series:
    """Return cells of any type as nameless text, with 3.0 as "3".

    Polars reads a name such as `^a$` as a pattern even in a method of the series itself, so this
    package drops a series' name before working on it.
    """
    cells, dtype = cells.alias(""), cells.dtype
    if dtype == pl.String:
        return cells
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if dtype == pl.Binary:
        return cells.bin.encode("hex")
    if dtype.is_nested() or dtype == pl.Object:
        return pl.Series([None if v is None else str(v) for v in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def without_nulls(cells: pl.Series) -> pl.Series:
    """Like `drop_nulls`, which costs a query even where there are none: much, over many columns."""
    return cells.drop_nulls() if cells.has_nulls() else cells


def distinct_values(text: pl.Series) -> list[str]:
    """List the distinct cells of nameless text, in no particular order."""
    cells = text if len(text) <= FEW_CELLS else text.unique()
    return list(set(cells.to_list()) - {None})


def in_nfc(text: pl.Series) -> pl.Series:
    """Normalise nameless text. Finding that it has nothing to change is much quicker."""
    return text.str.normalize("NFC") if text.str.contains(f"[^{NFC_STABLE}]").any() else text


def recode(text: pl.Series, change: Callable[[str], Any], dtype: type[pl.DataType]) -> pl.Series:
    """Apply `change` to nameless text, once for each distinct value. Nulls stay null."""
    if len(text) <= FEW_CELLS:
        return pl.Series([None if v is None else change(v) for v in text.to_list()], dtype=dtype)
    old = text.unique().drop_nulls()
    new = pl.Series([change(value) for value in old.to_list()], dtype=dtype)
    if new.equals(old, check_dtypes=True):
        return text
    return text.replace_strict(old, new, default=None, return_dtype=dtype)


def spells_missing(text: pl.Series) -> pl.Series:
    """Tell which cells of a column of numbers or dates are words for a missing value."""
    return text.str.contains(_NO_QUANTITY)


def quoted(value: object) -> str:
    """Show a cell or a name inside a message."""
    text = " ".join(str(value).split())
    return f'"{text[:57]}..."' if len(text) > 60 else f'"{text}"'
