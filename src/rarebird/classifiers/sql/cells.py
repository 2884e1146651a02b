"""SQL that turns a table's cells into the matrix that the encoder would make, a row per cell."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from rarebird.classifiers.sql.parsing import date_parts, durations, number, plain_digits
from rarebird.classifiers.sql.query import (
    Query,
    among,
    case,
    double,
    identifier,
    literal,
    table_name,
)
from rarebird.tables.encode import Feature
from rarebird.tables.missing import numeric_codes
from rarebird.tables.schema import Column, Role
from rarebird.tables.text import fold

ROW = "input_row"

# What a database takes for a truth value when it loads a table, and gives back as the key.
_TRUTHS = {"true": ("t", "yes", "y", "on", "1"), "false": ("f", "no", "n", "off", "0")}
_DECIMAL = re.compile(r"[-+]?\d{1,15}(\.\d{1,15})?", re.ASCII)


@dataclass(frozen=True)
class CellFormats:
    """How cells are written, by column; see `ClassifierModel`. The default is plain values."""

    columns: Mapping[str, Column] = field(default_factory=dict)
    groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    spellings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def of(self, feature: Feature) -> Column:
        return self.columns.get(feature.column) or Column(feature.column, Role.NUMBER, plain=True)


class Inputs(NamedTuple):
    """Two steps: the table with its rows numbered as `ROW`, and its cells as (id, feature, x)."""

    rows: str
    cells: str


def read_inputs(
    query: Query, table: str, features: Mapping[int, Feature], formats: CellFormats
) -> Inputs:
    """Add the steps that read these features, given by position. A blank's `x` is NULL."""
    numbered = f"SELECT given.*, ROW_NUMBER() OVER () AS {ROW} FROM {table_name(table)} AS given"
    rows = query.step("input", "", numbered)
    columns = {position: formats.of(feature) for position, feature in features.items()}
    kinds: dict[str, list[int]] = defaultdict(list)
    for position, feature in features.items():
        kind = "duration" if columns[position].duration else "number"
        kind = "date" if feature.part else "category" if feature.categories else kind
        kinds["blank" if feature.blank else kind].append(position)
    texts = ((f, _text(columns[f], f in kinds["number"])) for f in features)
    exact = (
        (f, f"CASE WHEN {_is_stored_as_number(cell)} THEN {double(cell)} END")
        for f in kinds["number"]
        for cell in [_cell(columns[f])]
    )
    text, no_text = case("f.feature", texts), "CAST(NULL AS TEXT)"
    cells = query.step(
        "text",
        "id, feature, cell, exact",
        f"SELECT r.{ROW}, f.feature, {text if features else no_text},\n"
        f"  {case('f.feature', exact, double('NULL'))}\n"
        f"  FROM {rows} r CROSS JOIN {query.values('feature', feature=list(features))} f",
    )
    selects = [f"SELECT id, feature, {double('NULL')} FROM {cells} WHERE {among(kinds['blank'])}"]
    if own := kinds["number"]:
        selects.append(_numbers(query, cells, {f: columns[f] for f in own}))
    if own := kinds["category"]:
        selects.append(_categories(query, cells, {f: features[f] for f in own}, formats))
    if own := kinds["duration"]:
        units = {f: 60 if columns[f].duration == "h:mm" else 1 for f in own}
        selects.append(durations(query, cells, units))
    if own := kinds["date"]:
        selects.append(date_parts(query, cells, {f: (features[f].part, columns[f]) for f in own}))
    return Inputs(rows, query.step("cell", "id, feature, x", "\n  UNION ALL ".join(selects)))


def _cell(column: Column) -> str:
    return f"r.{identifier(column.name)}"


def _is_stored_as_number(cell: str) -> str:
    """True for every number in SQLite, which sorts them before text; never true for text."""
    return f"(COALESCE({cell}, NULL) < '+0') <> (CAST({cell} AS TEXT) < '+0')"


def _text(column: Column, is_number: bool) -> str:
    cell = _cell(column)
    text = f"CAST({cell} AS TEXT)"
    if is_number and column.decimal == ",":
        # A column of numbers has points whatever the file had. It would turn '01' into 1.
        is_typed = f"CAST(COALESCE(NULLIF({cell}, {cell}), '01') AS TEXT) <> '01'"
        is_typed += f" OR {_is_stored_as_number(cell)}"
        text = f"CASE WHEN {is_typed} THEN replace({text}, '.', ',') ELSE {text} END"
    if column.missing:
        codes = ", ".join(f"lower({literal(s)})" for c in column.missing for s in _variants(c))
        text = f"CASE WHEN lower(trim({text})) IN ({codes}) THEN NULL ELSE {text} END"
    return text


def _numbers(query: Query, cells: str, columns: Mapping[int, Column]) -> str:
    by_format = defaultdict(list)
    for feature, column in columns.items():
        by_format[plain_digits(column, "trim(cell)")].append(feature)
    digits = case("", ((among(own), form) for form, own in by_format.items()))
    plain = query.step(
        "digits",
        "id, feature, digits, exact",
        f"SELECT id, feature, {digits}, exact FROM {cells} WHERE {among(list(columns))}",
    )
    read = query.step(
        "number",
        "id, feature, x, exact",
        f"SELECT id, feature, {number('digits')}, exact FROM {plain}",
    )
    coded = (
        (f"feature = {feature} AND x IN ({', '.join(map(double, map(float, codes)))})", "NULL")
        for feature, column in columns.items()
        if (codes := numeric_codes(column.missing))
    )
    # SQLite writes only 15 digits of a float. A 32-bit one is nearer the file's number as text.
    closest = "CASE WHEN abs(exact - x) <= abs(x) / 1e14 THEN exact ELSE x END"
    return f"SELECT id, feature, {case('', coded, closest)} FROM {read}"


def _categories(
    query: Query, cells: str, features: Mapping[int, Feature], formats: CellFormats
) -> str:
    """Match a spelling exactly, or else apart from case, spaces and a full stop."""

    def loosened(text: str) -> str:
        return f"rtrim(lower(trim(replace({text}, '  ', ' '))), '.')"

    exact = query.rows(
        "spelling",
        "feature, spelling, code",
        (
            (position, spelling, code)
            for position, feature in features.items()
            for spelling, code in _codes(feature, formats).items()
        ),
    )
    loose = query.step(
        "loose_spelling",
        "feature, spelling, code",
        f"SELECT feature, {loosened('spelling')}, MIN(code) FROM {exact} GROUP BY 1, 2",
    )
    return (
        f"SELECT c.id, c.feature, {double('COALESCE(e.code, l.code)')} FROM {cells} c\n"
        f"  LEFT JOIN {exact} e ON e.feature = c.feature AND e.spelling = c.cell\n"
        f"  LEFT JOIN {loose} l ON l.feature = c.feature AND l.spelling = {loosened('c.cell')}\n"
        f"  WHERE {among(list(features), 'c.feature')}"
    )


def _codes(feature: Feature, formats: CellFormats) -> dict[str, int]:
    """Return the code of each spelling that a table may hold, as typed or as a database has it."""
    categories, groups = feature.categories or (), formats.groups.get(feature.column, {})
    typed = formats.spellings.get(feature.column, {})
    read = {name: name for name in (*categories, *groups, "0", "1")} | dict(typed)
    read = {v: name for raw, name in read.items() for v in _variants(raw)} | read
    names = pl.Series([groups.get(fold(name), name) for name in read.values()])
    found = zip(read, feature.encode(names).astype(int).tolist(), strict=True)
    codes = {spelling: code for spelling, code in found if code < len(categories)}
    folded = {fold(spelling): code for spelling, code in codes.items()}
    # Loaded into a typed column, "yes" comes back as true and "1.50" as 1.5.
    retyped = defaultdict(set)
    for key, code in folded.items():
        for truth, words in _TRUTHS.items():
            if key in words:
                retyped[truth].add(code)
        if _DECIMAL.fullmatch(key):
            for spelling in _variants(repr(float(key)).removesuffix(".0")):
                retyped[spelling].add(code)
    unique = {s: min(own) for s, own in retyped.items() if len(own) == 1 and s not in folded}
    return unique | codes


def _variants(text: str) -> list[str]:
    """Add a whole number's form as a float, and the cases that SQLite cannot lower."""
    if text.lstrip("-").isdecimal():
        return [text, f"{text}.0"]
    cased = [] if text.isascii() else [text.lower(), text.upper(), text.title(), text.capitalize()]
    return list(dict.fromkeys([text, *cased]))
