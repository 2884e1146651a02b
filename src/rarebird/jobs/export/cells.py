"""SQL that reads a raw cell as the table reader and the model's mappings would.

It keeps to the functions that DuckDB and SQLite share.
"""

from string import ascii_uppercase

from rarebird.classifiers.c45.sql import cell, literal
from rarebird.core.words import listed
from rarebird.model.classifier import ClassifierModel
from rarebird.tables.schema import Column
from rarebird.tables.text import fold, quoted

_AROUND_NUMBERS = f"¥₫₹₽฿%) đĐлв{ascii_uppercase}"
_YEAR = "[0-9]" * 4


def cell_expressions(model: ClassifierModel) -> dict[int, str]:
    """Return, by feature, the SQL to read in place of its column."""
    columns = {column.name: column for column in model.schema.columns}
    expressions = {}
    for position, feature in enumerate(model.estimator.encoder_.features):
        if feature.part:
            expressions[position] = _date(columns[feature.column])
        elif feature.categories is None:
            expressions[position] = _number(columns[feature.column])
        elif changes := _respellings(model, feature.column):
            expressions[position] = _category(feature.column, changes)
    return expressions


def reading_notes(model: ClassifierModel) -> list[str]:
    """Say what the SQL needs of the table, beyond what `rarebird apply` does."""
    dates = {feature.column for feature in model.estimator.encoder_.features if feature.part}
    if not dates:
        return []
    return [
        f"The SQL reads {listed(sorted(map(quoted, dates)))} as a date type, or as text in digits "
        "with a four-digit year and a 24-hour clock."
    ]


def _respellings(model: ClassifierModel, column: str) -> dict[str, str]:
    """Map each known spelling of a category to the one that the tree tests."""
    groups = model.groups.get(column, {})
    typed = model.spellings.get(column, {})
    numbered = {f"{key}.0": group for key, group in groups.items() if key.lstrip("-").isdecimal()}
    return groups | numbered | {raw: groups.get(fold(read), read) for raw, read in typed.items()}


def _category(column: str, changes: dict[str, str]) -> str:
    text = _text(column)
    # SQLite lowers only ASCII letters, so the spelling as typed is tried first.
    loose = {old.lower(): new for old, new in changes.items() if old == fold(old)}
    exact = {old: new for old, new in changes.items() if old not in loose}
    return _switch(text, exact, _switch(f"lower(trim({text}))", loose, text))


def _switch(value: str, changes: dict[str, str], otherwise: str) -> str:
    whens = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in changes.items())
    return f"CASE {value} {whens} ELSE {otherwise} END" if changes else otherwise


def _number(column: Column) -> str:
    """Read text as a number, or as NULL if it is none: SQLite's own cast makes 0 of "NA"."""
    value, text = cell(column.name), _text(column.name)
    if column.decimal == ",":
        text = _replaced(text, {".": "", ",": "."})
    if not column.plain:
        dropped = dict.fromkeys([*filter(None, [column.unit]), *",' \xa0$€£"], "")
        text = (
            f"trim({_replaced(text, dropped | {'(': '-', '−': '-'})}, {literal(_AROUND_NUMBERS)})"
        )
    is_number = (
        f"trim({text}, '0123456789.eE+- ') = '' AND {text} GLOB '*[0-9]*' "
        f"AND NOT {text} GLOB '*[0-9.][+-]*'"
    )
    return (
        f"CASE WHEN typeof({value}) NOT IN ('text', 'VARCHAR') THEN CAST({value} AS DOUBLE) "
        f"WHEN {is_number} THEN CAST({text} AS DOUBLE) END"
    )


def _date(column: Column) -> str:
    """Rewrite day, month and year in digits, in the column's own order, as ISO text."""
    text = f"trim({_text(column.name)})"
    slashed = _replaced(text, {".": "/", "-": "/"})
    first, rest = _split(slashed)
    second, tail = _split(rest)
    month, day = (first, second) if column.date_order == "mdy" else (second, first)
    year_last = _iso(f"substr({tail}, 1, 4)", month, day, f"substr({tail}, 5)")
    year_first = _iso(first, second, f"substr({tail}, 1, 2)", f"' ' || substr({tail}, 3)")
    return (
        f"CASE WHEN {text} GLOB '{_YEAR}-[0-9][0-9]-[0-9][0-9]*' THEN {text} "
        f"WHEN {slashed} GLOB '{_YEAR}/[0-9]*/[0-9]*' THEN {year_first} "
        f"WHEN {slashed} GLOB '[0-9]*/[0-9]*/{_YEAR}*' THEN {year_last} "
        f"WHEN {text} GLOB '*[0-9]*' THEN {text} END"
    )


def _split(text: str) -> tuple[str, str]:
    return f"substr({text}, 1, instr({text}, '/') - 1)", f"substr({text}, instr({text}, '/') + 1)"


def _iso(year: str, month: str, day: str, time: str) -> str:
    return f"printf('%s-%02d-%02d%s', {year}, CAST({month} AS INTEGER), CAST({day} AS INTEGER), {time})"


def _text(column: str) -> str:
    return f"CAST({cell(column)} AS TEXT)"


def _replaced(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        text = f"replace({text}, {literal(old)}, {literal(new)})"
    return text
