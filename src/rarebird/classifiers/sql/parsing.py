"""SQL that reads numbers, durations and dates from text as the table reader does.

The three databases share no pattern matching but LIKE, and a bad cast is 0 in one and an error in
the others. So text is taken apart by trimming, and is cast only once it is known to be sound.
"""

from string import ascii_uppercase

from rarebird.classifiers.sql.query import LARGEST, Query, among, case, double, literal
from rarebird.tables.numbers import INITIALS
from rarebird.tables.schema import Column

_DIGITS = "'0123456789'"
_SYMBOLS = "$€£¥₫₹₽฿%+)/ \xa0đĐлв"
# By month, for Sakamoto's weekday formula.
_MONTH_SHIFTS = "032503514624"


def number(text: str) -> str:
    """Read a plain number in lower case, or NULL if the text is none."""
    unsigned = f"ltrim({text}, '+-')"
    rest, bare = _after_digits(unsigned), f"ltrim({unsigned}, '.')"
    tail = f"CASE WHEN {rest} LIKE '.%' THEN {_after_digits(f'substr({rest}, 2)')} ELSE {rest} END"
    return (
        f"CASE WHEN length({text}) > length({unsigned}) + 1 THEN NULL\n"
        f"    WHEN {unsigned} IN ('inf', 'infinity') THEN {double(LARGEST)} * {_sign(text)}\n"
        f"    WHEN {_after_digits(bare)} = {bare} OR rtrim({text}, 'e+-') <> {text} THEN NULL\n"
        f"    WHEN rtrim({tail}, {_DIGITS}) IN ('', 'e', 'e+', 'e-') THEN {double(text)} END"
    )


def plain_digits(column: Column, text: str) -> str:
    """Rewrite a number in the column's format without separators, units or marks of debt."""
    digits = text
    if column.minus in ("CR", "DR"):
        digits = f"replace(replace({digits}, 'r.', ''), 'R.', '')"
    if column.decimal == ",":
        digits = f"replace(replace({digits}, '.', ''), ',', '.')"
    elif not column.plain:
        digits = f"replace({digits}, ',', '')"
    if column.plain:
        return f"lower({digits})"
    around = _SYMBOLS + ascii_uppercase + column.unit + "crdb" * (column.minus != "unread")
    initials = column.minus + INITIALS[column.minus] if column.minus in INITIALS else ""
    around += initials
    signs = [f"substr(ltrim({text}, {literal(around)}), 1, 1) IN ('−', '(', '-')"]
    signs.append(f"{text} LIKE '%-'")
    if initials:
        signs.append(_ends_with(text, column.minus))
    elif column.minus != "unread" and not column.unit.lower().startswith("cr"):
        words = f"upper(replace(replace(replace({text}, '.', ' '), '(', ' '), ')', ' '))"
        for mark in ("DR", "DB") if column.minus == "DR" else ("CR",):
            signs.append(f"' ' || {words} || ' ' LIKE '% {mark} %'")
            signs.append(_ends_with(f"trim({words})", mark))
    digits = f"lower(trim(replace({digits}, ' ', ''), {literal(around + '-−(')}))"
    return f"CASE WHEN {' OR '.join(signs)} THEN '-' ELSE '' END || {digits}"


def durations(query: Query, cells: str, units: dict[int, int]) -> str:
    """Select seconds from 31:10:00, 5:26 or a number. `units` are those of 26 there, by feature."""
    body = "ltrim(replace(trim(cell), ',', '.'), '-')"
    split = query.step(
        "clock",
        "id, feature, cell, a, rest",
        f"SELECT id, feature, trim(cell), {_leading_digits(body)}, {_after_digits(body)}\n"
        f"  FROM {cells} WHERE {among(list(units))}",
    )
    unit = case("feature", ((feature, str(size)) for feature, size in units.items()))
    parts = query.step(
        "clock_parts",
        "id, feature, part, factor",
        f"SELECT id, feature, lower(cell), 1 FROM {split} WHERE rest NOT LIKE ':%'\n  "
        + "\n  ".join(
            f"UNION ALL SELECT id, feature, {part}, {factor} * {_sign('cell')} FROM {split} "
            f"WHERE rest {test}"
            for test, pieces in {
                "LIKE ':__:%'": {"a": "3600", "substr(rest, 2, 2)": "60", "substr(rest, 5)": "1"},
                "LIKE ':%' AND rest NOT LIKE ':__:%'": {
                    "a": f"60 * {unit}",
                    "substr(rest, 2)": unit,
                },
            }.items()
            for part, factor in pieces.items()
        ),
    )
    read = query.step(
        "seconds", "id, feature, x", f"SELECT id, feature, {number('part')} * factor FROM {parts}"
    )
    total = "CASE WHEN COUNT(x) = COUNT(*) THEN SUM(x) END"
    return f"SELECT id, feature, {total} FROM {read} GROUP BY id, feature"


def date_parts(query: Query, cells: str, parts: dict[int, tuple[str, Column]]) -> str:
    """Select each feature's part of a date in digits, or the hour of a time of day."""

    second = f"substr({_after_digits('trim(cell)')}, 2)"
    third = f"substr({_after_digits(second)}, 2)"
    a, b, c = map(_leading_digits, ("trim(cell)", second, third))
    clock = (
        f"CASE WHEN {_after_digits('trim(cell)')} LIKE ':%' THEN trim(cell) "
        f"ELSE ltrim({_after_digits(third)}, ' T,') END"
    )
    split = query.step(
        "date_text",
        "id, feature, a, b, c, clock",
        f"SELECT id, feature, {a}, {b}, {c}, lower({clock})\n"
        f"  FROM {cells} WHERE {among(list(parts))}",
    )
    month_first = among([f for f, (_, column) in parts.items() if column.date_order == "mdy"])
    forms = {
        "length(a) = 8": ("substr(a, 1, 4)", "substr(a, 5, 2)", "substr(a, 7, 2)"),
        "length(a) = 4": ("a", "b", "COALESCE(NULLIF(c, ''), '1')"),
        f"length(c) = 4 AND {month_first}": ("c", "a", "b"),
        "length(c) = 4": ("c", "b", "a"),
    }
    year, month, day = (
        _whole(case("", ((test, form[part]) for test, form in forms.items()))) for part in range(3)
    )
    dates = query.step(
        "date",
        "id, feature, y, m, d, h, clock",
        f"SELECT id, feature, {year}, {month}, {day}, {_whole(_leading_digits('clock'))}, clock\n"
        f"  FROM {split}",
    )
    buddhist = among([f for f, (_, column) in parts.items() if column.buddhist])
    years = f"y - CASE WHEN {buddhist} AND y > 2400 THEN 543 ELSE 0 END"
    sound = query.step(
        "sound_date",
        "id, feature, y, m, d, h, clock",
        f"SELECT id, feature, {years} - CASE WHEN m < 3 THEN 1 ELSE 0 END,\n"
        "    CASE WHEN m BETWEEN 1 AND 12 AND d BETWEEN 1 AND 31 THEN CAST(m AS INTEGER) END,\n"
        f"    d, h, clock FROM {dates}",
    )
    # DuckDB's division of whole numbers is not whole.
    leaps = "CAST((y - y % 4) / 4 - (y - y % 100) / 100 + (y - y % 400) / 400 AS BIGINT)"
    shift = f"CAST(substr('{_MONTH_SHIFTS}', m, 1) AS INTEGER)"
    formulas = {
        "weekday": f"(y + {leaps} + {shift} + d + 6) % 7",
        "month": "m - 1",
        "hour": "CASE WHEN clock LIKE '%p%m%' THEN h % 12 + 12 WHEN clock LIKE '%a%m%' THEN h % 12 "
        "WHEN h IS NOT NULL THEN h % 24 WHEN m IS NOT NULL THEN 0 END",
    }
    value = case("feature", ((feature, formulas[part]) for feature, (part, _) in parts.items()))
    return f"SELECT id, feature, {double(value)} FROM {sound}"


def _after_digits(text: str) -> str:
    return f"ltrim({text}, {_DIGITS})"


def _leading_digits(text: str) -> str:
    return f"substr({text}, 1, length({text}) - length({_after_digits(text)}))"


def _whole(digits: str) -> str:
    return f"CAST(NULLIF(substr({digits}, 1, 9), '') AS BIGINT)"


def _sign(text: str) -> str:
    return f"CASE WHEN {text} LIKE '-%' THEN -1 ELSE 1 END"


def _ends_with(text: str, mark: str) -> str:
    """Test for a mark at the end that is not the end of a word."""
    before = f"substr(' ' || {text}, length({text}) + {1 - len(mark)}, 1)"
    return f"({text} LIKE '%{mark}' AND ltrim({before}, ' 0123456789') = '')"
