"""Any table in any form reads back equal, and a damaged file only ever raises `InputError`."""

import contextlib
import csv
import gzip
import io
import json
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarebird import InputError
from rarebird.tables.read import load_table
from rarebird.tables.write import write_table

WORDS = ["Huế", "София", "a,b", "c;d", 'say "hi"', "two\nlines", "x|y", "it's", "tab\there"]
CELLS = {
    "count": st.integers(-(10**9), 10**9),
    "amount": st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    "when": st.dates(date(1950, 1, 1), date(2049, 12, 31)),
    "kind": st.sampled_from(WORDS),
    "ticket": st.integers(0, 999).map("{:05}".format),
}
# The first row settles the decimal mark and the order of the date, which could else be ambiguous.
FIRST = {"count": 7, "amount": 0.25, "when": date(2024, 1, 31), "kind": "Huế", "ticket": "00007"}


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(list(CELLS)), min_size=2, unique=True))
    row = st.tuples(*(CELLS[name] | CELLS[name] | st.none() for name in names))
    rows = draw(
        st.lists(row.filter(lambda r: r.count(None) <= len(r) - 2), min_size=2, max_size=12)
    )
    return names, [tuple(FIRST[name] for name in names), *rows]


FORMS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ",")]),
        "currency": st.sampled_from(["{}", "${}", "{} €", "{}%"]),
        "date": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "blank": st.sampled_from(["", "?", "#N/A", "null"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "line_end": st.sampled_from(["\n", "\r\n"]),
        "above": st.sampled_from(["", "Monthly report\n\n", "sep"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "gzip": st.booleans(),
    }
)


def spelled(name, value, form):
    if value is None:
        return form["blank"]
    if name == "amount":
        marks = dict(zip(",.", form["marks"], strict=True))
        return form["currency"].format(f"{value:,.2f}".translate(str.maketrans(marks)))
    return value.strftime(form["date"]) if name == "when" else value


def as_csv(names, rows, form):
    text = io.StringIO()
    text.write(f"sep={form['delimiter']}\n" if form["above"] == "sep" else form["above"])
    writer = csv.writer(
        text, delimiter=form["delimiter"], quoting=form["quoting"], lineterminator=form["line_end"]
    )
    writer.writerow(names)
    writer.writerows(
        [spelled(*cell, form) for cell in zip(names, row, strict=True)] for row in rows
    )
    content = text.getvalue().encode(form["encoding"])
    return gzip.compress(content) if form["gzip"] else content


def as_arff(names, rows):
    def quoted(value):
        return "'" + value.replace("'", "\\'").replace("\n", "\\n") + "'"

    kinds = {"when": "date yyyy-MM-dd", "kind": "{" + ",".join(map(quoted, WORDS)) + "}"}
    kinds |= {"count": "integer", "amount": "real", "ticket": "string"}
    lines = ["@relation r", *(f"@attribute {name} {kinds[name]}" for name in names), "@data"]
    for at, row in enumerate(rows):
        cells = ["?" if v is None else quoted(v) if isinstance(v, str) else str(v) for v in row]
        sparse = "{" + ", ".join(f"{position} {cell}" for position, cell in enumerate(cells)) + "}"
        lines.append(sparse if at % 2 else ",".join(cells))
    return "\n".join(lines).encode()


def as_json_lines(names, rows):
    return "\n".join(
        json.dumps(dict(zip(names, r, strict=True)), default=str) for r in rows
    ).encode()


def assert_holds(table, names, rows):
    def spacing_aside(rows):
        return [[" ".join(v.split()) if isinstance(v, str) else v for v in row] for row in rows]

    assert table.rows.columns == names
    assert spacing_aside(table.values.rows()) == spacing_aside(rows)
    if "kind" in names:
        typed = (row[names.index("kind")] for row in rows)
        assert all(old in (None, new) for old, new in zip(typed, table.rows["kind"], strict=True))


@settings(max_examples=100)
@given(tables(), FORMS)
def test_csv_in_any_form_reads_back_equal(load, table, form):
    assert_holds(load(as_csv(*table, form)), *table)


@pytest.mark.parametrize("write", [as_arff, as_json_lines])
@settings(max_examples=20)
@given(table=tables())
def test_other_text_formats_read_back_equal(load, write, table):
    assert_holds(load(write(*table), "t.txt"), *table)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@settings(max_examples=15)
@given(table=tables())
def test_our_own_output_reads_back_equal(tmp_path, suffix, table):
    names, rows = table
    write_table(pl.DataFrame(rows, names, orient="row"), tmp_path / f"t.{suffix}")
    assert_holds(load_table(tmp_path / f"t.{suffix}"), names, rows)


SCRAPS = st.binary(max_size=3) | st.sampled_from(
    [bytes([byte]) for byte in b"\"',;\n\r\0{}%\\ \xff"]
)
DAMAGE = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 5, 999]), SCRAPS), max_size=4)


@settings(max_examples=200)
@given(tables(), FORMS, st.sampled_from(["csv", "arff", "jsonl"]), DAMAGE)
def test_a_damaged_file_only_raises_input_error(load, table, form, suffix, damage):
    writers = {"csv": lambda *t: as_csv(*t, form), "arff": as_arff, "jsonl": as_json_lines}
    content = writers[suffix](*table)
    for place, length, scrap in damage:
        start = int(place * len(content))
        content = content[:start] + scrap + content[start + length :]
    with contextlib.suppress(InputError):
        found = load(content, f"t.{suffix}")
        assert found.rows.shape == found.values.shape
