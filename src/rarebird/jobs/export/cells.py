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
from rarebird.tables.schema import Column
from rarebird.tables.text import fold, quoted

_AROUND_NUMBERS = f"$€£¥₫₹₽฿%+) \xa0đĐлв{ascii_uppercase}"


def cell_expressions(model: ClassifierModel) -> dict[int, str]:
    """Return, by feature, the SQL to read in place of its column."""
    columns = {column.name: column for column in model.schema.columns}
    expressions = {}
    for position, feature in enumerate(model.estimator.encoder_.features):
        if feature.part:
            expressions[position] = _date(columns[feature.column])
        elif feature.categories is None:
            expressions[position] = _number(columns[feature.column])
        elif changes := _respellings(model, feature):
            expressions[position] = _category(feature, changes)
    return expressions


def reading_notes(model: ClassifierModel) -> list[Note]:
    """Say what the SQL needs of the table, beyond what `rarebird apply` does."""
    dates = {feature.column for feature in model.estimator.encoder_.features if feature.part}
    if not dates:
        return []
    text = (
        f"The SQL reads {listed(sorted(map(quoted, dates)))} as a date type, or as text in "
        "digits with a four-digit year and a 24-hour clock."
    )
    return [Note("sql-dates", text)]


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
    if column.decimal == ",":
        digits = f"replace(replace({digits}, '.', ''), ',', '.')"
    elif not column.plain:
        digits = f"replace({digits}, ',', '')"
    if not column.plain:
        around = _AROUND_NUMBERS + column.unit
        digits = f"trim(replace({digits}, ' ', ''), {literal(around + '-−(')})"
        sign = f" * CASE WHEN ltrim({text}, {literal(around)}) GLOB '[−(-]*' THEN -1 ELSE 1 END"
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
