"""Weeks, months, quarters and years as people write them: 2020-W53, März 2018, Q3 2019."""

import re
import unicodedata
from typing import Literal, NamedTuple

from rarebird.tables.vocabulary import MONTH_NAMES, MONTH_NUMBERS

Unit = Literal["week", "month", "quarter", "year"]

YEAR = "((?:19|20)[0-9]{2})"
MONTH_WORD = "[a-zà-ÿа-я]{3,10}"
# The forms that are dates without help from a heading or from other rows, each with how to rewrite
# it as its first day. Spreadsheets write January 2024 as Jan-24.
MONTH_FORMS = {
    rf"^{YEAR}[-/m]([0-9]{{2}})$": "${1}-${2}-01",
    rf"^([0-9]{{1,2}}|{MONTH_WORD})[-/ ]{YEAR}$": "${2}-${1}-01",
    r"^([a-z]{3})-([0-9]{2})$": "${1} 1 ${2}",
}
ISO_WEEK = rf"^{YEAR}-?w([0-9]{{2}})$"

_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_PART = rf"(?:(?P<unit>w|wk|week|ew|m|q)[-_ ]?)??(?P<part>\d\d?|{MONTH_WORD})"
_NUMBERED = [re.compile(rf"{_YEAR}[-/_. ]*{_PART}"), re.compile(rf"{_PART}[-/_., ]+{_YEAR}")]
_UNITS: dict[str, Unit] = {"w": "week", "e": "week", "m": "month", "q": "quarter"}
_ENGLISH_STARTS = {name[:3].lower(): number for number, name in enumerate(MONTH_NAMES, 1)}


class NumberedPeriod(NamedTuple):
    """A year and a number within it. `unit` is None where the text leaves it open: 2020-05."""

    year: int
    number: int
    unit: Unit | None


def parse_period(text: str) -> NumberedPeriod | None:
    """Read a year, or a year with a week, month or quarter. The number's range is not checked.

    >>> parse_period("März 2018")
    NumberedPeriod(year=2018, number=3, unit='month')
    """
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if re.fullmatch(_YEAR, text):
        return NumberedPeriod(int(text), 1, "year")
    found = next(filter(None, (form.fullmatch(text) for form in _NUMBERED)), None)
    if found is None:
        return None
    year, part, unit = int(found["year"]), found["part"], found["unit"]
    if part.isdigit():
        return NumberedPeriod(year, int(part), _UNITS[unit[0]] if unit else None)
    # Beside a year, a word that starts as an English month does is that month: "janeiro".
    month = MONTH_NUMBERS.get(part) or _ENGLISH_STARTS.get(part[:3])
    return NumberedPeriod(year, month, "month") if month else None
