"""Weeks, months, quarters and years as people write them: 2020-W53, März 2018, Q3 2019."""

import re
import unicodedata
from typing import Literal, NamedTuple

from rarebird.tables.text import unaccented
from rarebird.tables.vocabulary import (
    MONTH_NAMES,
    MONTH_NUMBERS,
    MONTHS,
    QUARTERS,
    WEEK_INITIALS,
    WEEKS,
    YEARS,
)

Unit = Literal["week", "month", "quarter", "year"]

YEAR = "((?:19|20)[0-9]{2})"
MONTH_WORD = "[a-zà-žа-яก-๎]{3,11}"
# The forms that are dates without help from a heading or from other rows, each with how to rewrite
# it as its first day. Spreadsheets write January 2024 as Jan-24.
MONTH_FORMS = {
    rf"^{YEAR}[-/m]([0-9]{{2}})$": "${1}-${2}-01",
    rf"^([0-9]{{1,2}}|{MONTH_WORD})[-/ ]{YEAR}$": "${2}-${1}-01",
    r"^([a-z]{3})-([0-9]{2})$": "${1} 1 ${2}",
}
ISO_WEEK = rf"^{YEAR}-?w([0-9]{{2}})$"

# Thailand counts years from 543 BC.
BUDDHIST_YEAR, BUDDHIST_OFFSET = "2[45][0-9]{2}", 543
ANY_YEAR = f"(?:(?:1[89]|2[01])[0-9]{{2}}|{BUDDHIST_YEAR})"
# DHIS2 names a week by its first day, as in 2023SunW1. Monday is 0.
WEEKDAY_MARKS = {"wedw": 2, "thuw": 3, "satw": 5, "sunw": 6}

_UNITS: dict[str, Unit] = {
    **dict.fromkeys((*WEEKS, *WEEK_INITIALS, *WEEKDAY_MARKS, "w", "s", "v"), "week"),
    **dict.fromkeys((*MONTHS, "m"), "month"),
    **dict.fromkeys((*QUARTERS, "q", "t"), "quarter"),
}
_FILLER = {*YEARS, "de", "del", "of", "epi", "iso", "mmwr", "第", "年第", "st", "nd", "rd", "th"}
THAI_MONTHS = "ม.ค. ก.พ. มี.ค. เม.ย. พ.ค. มิ.ย. ก.ค. ส.ค. ก.ย. ต.ค. พ.ย. ธ.ค."
_MONTHS = {unaccented(name): number for name, number in MONTH_NUMBERS.items()}
_MONTHS |= {name: n for n, name in enumerate(THAI_MONTHS.replace(".", "").split(), 1)}
_ENGLISH_STARTS = {name[:3].lower(): number for number, name in enumerate(MONTH_NAMES, 1)}
_SEASON = re.compile(rf"\D*({ANY_YEAR}|\d\d) ?[-/–_] ?({ANY_YEAR}|\d\d)\D*")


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
    tokens = _tokens(re.sub(rf"^\s*({ANY_YEAR})(\d\d?)\s*$", r"\1 \2", text))
    years = [token for token in tokens if re.fullmatch(ANY_YEAR, token)]
    if len(years) != 1:
        return None
    year, rest = common_era(int(years[0])), [token for token in tokens if token != years[0]]
    if not rest:
        return NumberedPeriod(year, 1, "year")
    if part := _part(rest):
        return NumberedPeriod(year, *part)
    # Beside a year, a word that starts as an English month does is that month: "januari".
    month = _ENGLISH_STARTS.get(rest[0][:3]) if re.fullmatch(MONTH_WORD, " ".join(rest)) else None
    return NumberedPeriod(year, month, "month") if month else None


def parse_part(text: str) -> tuple[int, Unit | None] | None:
    """Read a week, month or quarter that is written without its year.

    >>> [parse_part(text) for text in ("KW 5", "Enero", "7", "Alder")]
    [(5, 'week'), (1, 'month'), (7, None), None]
    """
    return _part(_tokens(text))


def parse_season(text: str) -> int | None:
    """Return the first year of 2020-21, 2020/2021 or 20/21."""
    found = _SEASON.fullmatch(text)
    if found is None or (int(found[2]) - int(found[1])) % 100 != 1:
        return None
    year = int(found[1])
    return common_era(year) if year > 99 else year + (2000 if year < 50 else 1900)


def common_era(year: int) -> int:
    return year - BUDDHIST_OFFSET if re.fullmatch(BUDDHIST_YEAR, str(year)) else year


def _tokens(text: str) -> list[str]:
    # Thai shortens a month to initials with points between them.
    text = re.sub(r"(?<=[ก-๎])\.", "", unicodedata.normalize("NFC", unaccented(text)).lower())
    return [token for token in re.findall(r"\d+|[^-\d\s/_.,]+", text) if token not in _FILLER]


def _part(tokens: list[str]) -> tuple[int, Unit | None] | None:
    numbers = [int(token) for token in tokens if token.isdecimal() and len(token) <= 2]
    names = [token for token in tokens if not (token.isdecimal() and len(token) <= 2)]
    if len(numbers) > 1 or len(names) > 1 or not tokens:
        return None
    if not names:
        return numbers[0], None
    if numbers and names[0] in _UNITS:
        return numbers[0], _UNITS[names[0]]
    month = _MONTHS.get(unaccented(names[0]))
    return (month, "month") if month and numbers in ([], [month]) else None
