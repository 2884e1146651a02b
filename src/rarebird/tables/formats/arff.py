"""Weka's ARFF format, dense and sparse."""

import re
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.tables.dates import has_time
from rarebird.tables.formats.base import RawBatch
from rarebird.tables.formats.header import clean_names
from rarebird.tables.frames import frame_of
from rarebird.tables.limits import check_grid, check_width
from rarebird.tables.text import quoted

ARFF_START = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_DATA = re.compile(r"^[ \t]*@data\b", re.IGNORECASE | re.MULTILINE)
_CODE = rf"""^(?:{_QUOTED}|[^%])*"""
_LEVEL = re.compile(rf"{_QUOTED}|[^,\s](?:[^,]*[^,\s])?")
# Unquoted values may hold spaces if commas separate them; otherwise white space separates them.
_AFTER_COMMA = rf"""\s*(?:{_QUOTED})\s*,|[^,]*,"""
_SPACED = rf"{_QUOTED}|\S+"
_ENTRY = rf"(?:{_QUOTED}|[^,])+"
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r"} | {f"\\{c}": c for c in "\\'\"%"}
_JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"}
_JAVA_FIELDS |= {"mm": "%M", "ss": "%S", "SSS": "%3f", "EEE": "%a", "EEEE": "%A"}
# Polars wants a day with a month, and minutes with an hour: each field, its forms and its default.
_REQUIRED_FIELDS = (("%m", "%[mbB]", 1), ("%d", "%d", 1), ("%H", "%[HI]", 0), ("%M", "%M", 0))


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    date_format: str = ""

    @property
    def omitted(self) -> str | None:
        """The value that a sparse row means by leaving this attribute out."""
        return self.levels[0] if self.levels else "0" if self.kind == "numeric" else None


@dataclass(frozen=True)
class _Body:
    """The rows of data as text, without comments, and the line of each."""

    source: str
    rows: pl.Series
    lines: Ints

    def refuse(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.source}, line {self.lines[row]}: {problem}")


def read_arff(content: bytes, source: str) -> RawBatch:
    """Read nominal attributes as `pl.Enum` in declared order, and numbers and dates as such."""
    text = content.decode()
    marker = _DATA.search(text)
    if marker is None:
        raise InputError(f"{source} has no @data line, which an ARFF file needs above its rows.")
    header = text[: marker.start()].split("\n")
    attributes = _attributes(header, source)
    lines = pl.Series(text[marker.end() :].split("\n")).str.extract(_CODE, 0).str.strip_chars()
    kept = np.flatnonzero((lines != "").to_numpy())
    body = _Body(source, lines.gather(kept), kept + len(header))
    check_grid(source, len(kept), len(attributes))
    values, places = _values(body, attributes)
    columns = (_typed(values.gather(at), a, body) for a, at in zip(attributes, places, strict=True))
    names, _, notes = clean_names([attribute.name for attribute in attributes])
    return RawBatch(frame_of(names, columns), lines=body.lines, notes=tuple(notes))


def _attributes(header: list[str], source: str) -> list[_Attribute]:
    declarations: list[tuple[int, str]] = []
    for line, whole in enumerate(header, 1):
        text = re.findall(_CODE, whole)[0].strip()
        if declarations and "{" in declarations[-1][1] and "}" not in declarations[-1][1]:
            declarations[-1] = (declarations[-1][0], f"{declarations[-1][1]} {text}")
        elif text and not text.lower().startswith("@relation"):
            declarations.append((line, text))
    if not declarations:
        raise InputError(f"{source} declares no @attribute above its @data line.")
    check_width(source, len(declarations))
    return [_attribute(text, f"{source}, line {line}") for line, text in declarations]


def _attribute(text: str, where: str) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(text)
    if match is None:
        raise InputError(
            f"{where}: expected @attribute with a name and a type, not {quoted(text)}."
        )
    name, declared = _unquoted(match[1]), match[2]
    if declared.startswith("{") and declared.endswith("}"):
        levels = tuple(dict.fromkeys(map(_unquoted, _LEVEL.findall(declared[1:-1]))))
        return _Attribute(name, "nominal", levels)
    kind, rest = re.findall(r"([A-Za-z]*)\s*(.*)", declared)[0]
    if kind.lower() in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric")
    if kind.lower() in ("string", "date"):
        return _Attribute(name, kind.lower(), date_format=_strftime(_unquoted(rest)))
    raise InputError(
        f"{where}: {quoted(name)} has the type {quoted(declared)}. Use numeric, string, date or a "
        "list of values in braces."
    )


def _unquoted(token: str) -> str:
    if not re.fullmatch(_QUOTED, token):
        return token
    return re.sub(r"\\.", lambda escape: _ESCAPES.get(escape[0], escape[0]), token[1:-1])


def _strftime(java: str) -> str:
    """Translate a Java date pattern, or return nothing if it has a field that is not known."""
    tokens = [match[0] for match in re.finditer(r"'[^']*'|([A-Za-z])\1*|.", java)]
    if any(token == "%" or (token.isalpha() and token not in _JAVA_FIELDS) for token in tokens):
        return ""
    return "".join(_JAVA_FIELDS.get(token, token.strip("'")) for token in tokens)


def _values(body: _Body, attributes: list[_Attribute]) -> tuple[pl.Series, Ints]:
    """Return all values in one series, and for each attribute and row the place of its value."""
    width, is_sparse = len(attributes), body.rows.str.starts_with("{").to_numpy()
    weighted = body.rows.str.contains(r",\s*\{[0-9.eE+-]+\}$").arg_true()
    if len(weighted):
        body.refuse(weighted[0], "this row ends in a weight, which can't be used. Remove it.")
    dense_rows, sparse_rows = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)
    dense = _dense(body, dense_rows, width)
    rows, columns, sparse = _sparse(body, sparse_rows, width)
    places = np.repeat(np.arange(width, dtype=np.int64)[:, None], len(is_sparse), axis=1)
    places[:, dense_rows] = width + np.arange(len(dense)).reshape(-1, width).T
    places[columns, rows] = width + len(dense) + np.arange(len(sparse))
    tokens = pl.concat([dense, sparse]).str.strip_chars().to_frame("token")
    token = pl.col("token")
    inner = token.str.slice(1).str.head(-1).str.replace_many(_ESCAPES)
    unquoted = pl.when(token.str.contains(f"^(?:{_QUOTED})$")).then(inner)
    value = unquoted.when(~token.is_in(["?", ""])).then(token).alias("")
    omitted = pl.Series([attribute.omitted for attribute in attributes], dtype=pl.String)
    return pl.concat([omitted, tokens.select(value).to_series()], rechunk=True), places


def _dense(body: _Body, rows: Ints, width: int) -> pl.Series:
    text = body.rows.gather(rows).str.strip_suffix(",")
    tokens = (text + ",").str.extract_all(_AFTER_COMMA).list.eval(pl.element().str.head(-1))
    if width > 1 and (tokens.list.len() == 1).all():
        tokens = text.str.extract_all(_SPACED)
    wrong = (tokens.list.len() != width).arg_true()
    if len(wrong):
        found = len(tokens[wrong[0]])
        body.refuse(rows[wrong[0]], f"this row has {found} values, for {width} attributes.")
    return tokens.explode() if len(rows) else pl.Series(dtype=pl.String)


def _sparse(body: _Body, rows: Ints, width: int) -> tuple[Ints, Ints, pl.Series]:
    """Return the row, the attribute and the value of each entry such as `3 yes`."""
    text = body.rows.gather(rows)
    if len(unclosed := (~text.str.ends_with("}")).arg_true()):
        body.refuse(rows[unclosed[0]], "this sparse row has no closing brace.")
    listed = text.str.slice(1).str.head(-1).str.strip_chars().str.extract_all(_ENTRY)
    owners = np.repeat(rows, listed.list.len().to_numpy())
    entries = listed.explode().drop_nulls().str.extract_groups(r"^\s*([0-9]+)\s+(.+)$")
    numbers, values = (field.alias("") for field in entries.struct.unnest().get_columns())
    columns = numbers.cast(pl.Int64, strict=False).fill_null(width).to_numpy()
    if len(wrong := np.flatnonzero(columns >= width)):
        problem = f"each entry must be an attribute's number, from 0 to {width - 1}, and a value."
        body.refuse(owners[wrong[0]], problem)
    return owners, columns, values


def _typed(text: pl.Series, attribute: _Attribute, body: _Body) -> pl.Series:
    """Type a column. Numbers or dates with strays stay text, to be reported as in any file."""
    if attribute.kind == "nominal":
        typed = text.cast(pl.Enum(attribute.levels), strict=False)
        if typed.null_count() > text.null_count():
            row = (typed.is_null() & text.is_not_null()).arg_true()[0]
            problem = f"{quoted(text[row])} is not a declared value of {quoted(attribute.name)}."
            body.refuse(row, f"{problem} Add it to the @attribute line, or correct it.")
        return typed
    if attribute.kind == "numeric":
        options = (text.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
        return next((typed for typed in options if typed.null_count() == text.null_count()), text)
    if attribute.kind == "date" and attribute.date_format:
        return _dates(text, attribute.date_format)
    return text


def _dates(text: pl.Series, pattern: str) -> pl.Series:
    padded = text
    for field, spellings, start in _REQUIRED_FIELDS:
        if not re.search(spellings, pattern):
            padded, pattern = padded + f" {start}", f"{pattern} {field}"
    try:
        timestamps = padded.str.to_datetime(pattern, time_unit="us")
    except pl.exceptions.PolarsError:
        return text
    return timestamps if has_time(timestamps) else timestamps.cast(pl.Date)
