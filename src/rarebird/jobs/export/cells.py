"""SQL that reads a raw cell as the table reader and the model's mappings would.

It keeps to the functions that DuckDB and SQLite share, and nests them little: SQLite's
parser has a shallow stack.
"""

from collections import Counter
from itertools import product
from string import ascii_uppercase

from rarebird.classifiers.c45.sql import cell, literal
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.model.classifier import ClassifierModel
from rarebird.tables.encode import Feature
from rarebird.tables.missing import has_words, numeric_codes
from rarebird.tables.numbers import INITIALS
from rarebird.tables.schema import Column
from rarebird.tables.text import fold, quoted

_AROUND_NUMBERS = f"$€£¥₫₹₽฿%+)/ \xa0đĐлв{ascii_uppercase}"


def cell_expressions(model: ClassifierModel) -> dict[int, str]:
    """Return, by feature, the SQL to read in place of its column."""
    columns = {column.name: column for column in model.schema.columns}
    expressions = {}
    for position, feature in enumerate(model.estimator.encoder_.features):
        column = columns[feature.column]
        if feature.part:
            expressions[position] = _date(column)
        elif feature.categories is None:
            number = _duration(column) if column.duration else _number(column)
            for code in numeric_codes(column.missing):
                number = f"NULLIF({number}, {code!r})"
            expressions[position] = number
        elif changes := _respellings(model, feature):
            expressions[position] = _category(feature, changes)
        if column.missing and (feature.part or feature.categories or has_words(column.missing)):
            expressions[position] = _uncoded(column, expressions.get(position, _text(column.name)))
    return expressions


def reading_notes(model: ClassifierModel) -> list[Note]:
    """Say what the SQL needs of the table, beyond what `rarebird apply` does."""
    dates = {feature.column for feature in model.estimator.encoder_.features if feature.part}
    notes = []
    if dates:
        text = (
            f"The SQL reads {listed(sorted(map(quoted, dates)))} as a date type, or as text in "
            "digits with a four-digit year and a 24-hour clock. It can't read a.m., p.m. or 24:00."
        )
        notes.append(Note("sql-dates", text))
    if timed := [quoted(c.name) for c in model.schema.columns if c.duration and c.modelled]:
        text = (
            f"The SQL reads {listed(timed)} as text with colons, such as 31:10:00, or as a number "
            "of seconds. It can't read 1h 20m, PT1H20M or a count of days: those are blank to it."
        )
        notes.append(Note("sql-durations", text, "warning"))
    return notes


def _uncoded(column: Column, expression: str) -> str:
    codes = [*column.missing, *(f"{c}.0" for c in column.missing if c.lstrip("-").isdecimal())]
    # SQLite lowers only ASCII letters.
    spellings = (
        s
        for c in codes
        for s in (c, *([] if c.isascii() else [c.title(), c.upper(), c.capitalize()]))
    )
    listing = ", ".join(f"lower({literal(spelling)})" for spelling in dict.fromkeys(spellings))
    is_coded = f"lower(trim({_text(column.name)})) IN ({listing})"
    return f"CASE WHEN {is_coded} THEN NULL ELSE {expression} END"


def _duration(column: Column) -> str:
    """Read 31:10:00 or 5:26 as seconds."""
    value, text = cell(column.name), f"replace(trim({_text(column.name)}), ',', '.')"
    colon = f"instr({text}, ':')"
    first = f"abs(CAST(substr({text}, 1, {colon} - 1) AS DOUBLE))"
    second, rest = (f"CAST(substr({text}, {colon} + {part}) AS DOUBLE)" for part in ("1, 2", "1"))
    third = f"CAST(substr({text}, {colon} + 4) AS DOUBLE)"
    sign = f"CASE WHEN {text} GLOB '-*' THEN -1 ELSE 1 END"
    size = 60 if column.duration == "h:mm" else 1
    return (
        f"CASE WHEN typeof({value}) IN ('integer', 'real', 'INTEGER', 'BIGINT', 'DOUBLE') "
        f"THEN CAST({value} AS DOUBLE) "
        f"WHEN ltrim({text}, '-0123456789') NOT LIKE ':%' OR {text} GLOB '?*-*' "
        f"OR ltrim({text}, '-0123456789:.') <> '' OR {text} GLOB '*.*[.:]*' THEN NULL "
        f"WHEN {text} GLOB '*:*:*:*' THEN NULL "
        f"WHEN {text} GLOB '*[0-9]:[0-5][0-9]:[0-5][0-9]*' "
        f"THEN ({first} * 3600 + {second} * 60 + {third}) * {sign} "
        f"WHEN {text} GLOB '*:*:*' THEN NULL "
        f"WHEN {text} GLOB '*[0-9]:[0-5][0-9]' OR {text} GLOB '*[0-9]:[0-5][0-9].*' "
        f"THEN ({first} * 60 + {rest}) * {size} * {sign} END"
    )


def _respellings(model: ClassifierModel, feature: Feature) -> dict[str, str]:
    """Map the spellings that the tree's own SQL would miss to the category that it tests."""
    groups = model.groups.get(feature.column, {})
    keys = Counter(map(fold, feature.categories or ()))
    # Declared categories may differ by case alone; those must match exactly.
    own = {fold(name): name for name in feature.categories or () if keys[fold(name)] == 1}
    folded = {key: name for key, name in own.items() if not key.isascii()} | groups
    changes = dict(folded)
    for key, category in folded.items():
        if key.lstrip("-").isdecimal():
            changes[f"{key}.0"] = category
        elif not key.isascii():
            # SQLite lowers only ASCII letters.
            changes |= dict.fromkeys([key.title(), key.upper(), key.capitalize()], category)
    typed = model.spellings.get(feature.column, {})
    return changes | {raw: groups.get(fold(read), read) for raw, read in typed.items()}


def _category(feature: Feature, changes: dict[str, str]) -> str:
    text = _text(feature.column)
    whens = (
        f"WHEN lower({literal(old.strip(' '))}) THEN {literal(new)}" for old, new in changes.items()
    )
    return f"CASE lower(trim({text})) {' '.join(dict.fromkeys(whens))} ELSE {text} END"


def _number(column: Column) -> str:
    """Read text as a number, or as NULL if it is none: SQLite's own cast makes 0 of "NA"."""
    value, text = cell(column.name), _text(column.name)
    digits, sign = text, ""
    if column.minus in ("CR", "DR"):
        digits = f"replace(replace({digits}, 'r.', ''), 'R.', '')"
    if column.decimal == ",":
        digits = f"replace(replace({digits}, '.', ''), ',', '.')"
    elif not column.plain:
        digits = f"replace({digits}, ',', '')"
    if not column.plain:
        around = _AROUND_NUMBERS + column.unit + "crdb" * (column.minus != "unread")
        initials = column.minus + INITIALS[column.minus] if column.minus in INITIALS else ""
        around += initials
        digits = f"trim(replace({digits}, ' ', ''), {literal(around + '-−(')})"
        minus = f"ltrim({text}, {literal(around)}) GLOB '[−(-]*' OR {text} GLOB '*[0-9]-'"
        if initials:
            minus += f" OR trim({text}) GLOB '*[0-9 ]{column.minus}'"
        elif column.minus != "unread" and not column.unit.lower().startswith("cr"):
            mark = "D[RB]" if column.minus == "DR" else "CR"
            spaced = f"(' ' || upper({text}) || ' ')"
            minus += f" OR {spaced} GLOB '*[0-9 (]{mark}[ .)]*'"
        sign = f" * CASE WHEN {minus} THEN -1 ELSE 1 END"
    is_number = (
        f"trim({digits}, '0123456789.eE+- ') = '' AND {digits} GLOB '*[0-9]*' "
        f"AND NOT {digits} GLOB '*[0-9.][+-]*'"
    )
    return (
        f"CASE WHEN typeof({value}) NOT IN ('text', 'VARCHAR') THEN CAST({value} AS DOUBLE) "
        f"WHEN {is_number} THEN CAST({digits} AS DOUBLE){sign} END"
    )


def _date(column: Column) -> str:
    """Rewrite a date in digits as ISO text, trying each width of the month and the day."""
    text = f"trim({_text(column.name)})"
    cases = []
    for order in ("ymd", "mdy" if column.date_order == "mdy" else "dmy"):
        for month, day in product((2, 1), repeat=2):
            widths, start, parts = {"y": 4, "m": month, "d": day}, 1, {}
            for part in order:
                padding = "'0' || " * (widths[part] == 1)
                parts[part] = f"{padding}substr({text}, {start}, {widths[part]})"
                start += widths[part] + 1
            pattern = "[./-]".join("[0-9]" * widths[part] for part in order)
            iso = " || '-' || ".join(parts[part] for part in "ymd")
            cases.append(f"WHEN {text} GLOB '{pattern}*' THEN {iso} || substr({text}, {start - 1})")
    return f"CASE {' '.join(cases)} WHEN {text} GLOB '*[0-9]*' THEN {text} END"


def _text(column: str) -> str:
    return f"CAST({cell(column)} AS TEXT)"
