"""Suspect cells against the truth: in dirty tables, and among typos planted in real ones."""

import string
import zlib

import numpy as np
import polars as pl

import rarebird as rb
from rarebird.detectors.cell_checks import CellChecks
from rarebird.tables.read import load_table
from rarebird.tables.schema import Role

PER_TABLE = 10
TEXT_ROLES = (Role.CATEGORY, Role.CODE, Role.IDENTIFIER, Role.TEXT)
# Every other difference in beers is a unit or a spelling of "blank", which reading settles.
JUDGED = {"hospital": None, "beers": "city"}


def wrong_cells(folder, name):
    """Return the (row from 1, column) of each cell in which a dirty table differs from its twin."""
    dirty, clean = (
        pl.read_csv(folder / f"{name}_{state}.csv", infer_schema=False)
        for state in ("dirty", "clean")
    )
    return {
        (row + 1, ours.name)
        for ours, theirs in zip(dirty, clean, strict=True)
        for row in ours.ne_missing(theirs).arg_true()
    }


def figures(found, truth):
    hits = len(found & truth)
    precision, f1 = hits / max(len(found), 1), 2 * hits / (len(found) + len(truth))
    return f"precision {precision:.3f}, recall {hits / len(truth):.3f}, F1 {f1:.3f}"


def mistyped(text, rng):
    """Change, add or drop a letter, or swap two."""
    at = rng.choice([at for at, letter in enumerate(text[:-1]) if letter.isalpha()])
    head, letter = text[:at], rng.choice(list(string.ascii_lowercase))
    tails = letter + text[at + 1 :], letter + text[at:], text[at + 1 :]
    return head + rng.choice([*tails, text[at + 1] + text[at] + text[at + 2 :]])


def with_typos(table, rng):
    """Plant typos in cells that have a word of four letters, in any column of text."""
    cells, truth = table.values.clone(), {}
    places = [
        (row, column.name)
        for column in table.schema.columns
        if column.role in TEXT_ROLES and cells.schema[column.name] == pl.String
        for row in cells[column.name].str.contains(r"\p{L}{4}").arg_true()
    ]
    for at in rng.permutation(len(places))[:PER_TABLE]:
        row, name = places[at]
        right = table.values[row, name]
        if (wrong := mistyped(right, rng)).lower() != right.lower():
            cells[row, name], truth[row, name] = wrong, right
    return cells, truth


def suspects(cells, schema):
    lines = CellChecks.fit(cells, schema).suspects(cells).filter(pl.col("strength") > 0)
    return {(row, name): meant for row, name, meant in lines["row", "column", "suggestion"].rows()}


def planted_rows(bench):
    paths = sorted((bench.data / "real").glob("*.csv"))
    for part, chosen in (("tuning", paths[::2]), ("held-out", paths[1::2])):
        n_planted = n_found = n_mended = n_listed = 0
        for path in chosen:
            table = load_table(path)
            cells, truth = with_typos(table, np.random.default_rng(zlib.crc32(path.name.encode())))
            found = suspects(cells, table.schema)
            n_planted += len(truth)
            n_found += len(found.keys() & truth.keys())
            n_mended += len(found.items() & truth.items())
            n_listed += len(suspects(table.values, table.schema))
        case = f"{len(chosen)} {part} tables"
        bench.row("Planted typos", case, f"{n_found} of {n_planted} found, {n_mended} mended")
        bench.row("Cells listed with none planted", case, str(n_listed))


def run(bench):
    if bench.data is None:
        return
    for name, column in JUDGED.items():
        cells = rb.detect(bench.data / "dirty" / f"{name}_dirty.csv").cells["row", "column"].rows()
        found, truth = (
            {cell for cell in listed if column in (None, cell[1])}
            for listed in (cells, wrong_cells(bench.data / "dirty", name))
        )
        bench.row("Suspect cells", f"{name}, {column or 'all columns'}", figures(found, truth))
    planted_rows(bench)
