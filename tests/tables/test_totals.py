"""Rows of totals are skipped wherever they stand, and chance sums never cost a row."""

import io

import numpy as np
import polars as pl
import pytest

from rarebird.tables.formats import pipe
from rarebird.tables.options import ReadOptions
from rarebird.tables.parts import plan_parts, read_part, stream_tables
from rarebird.tables.read import load_table
from rarebird.tables.selection import Selection

# The last two are in no vocabulary.
WORDS = ["Total", "Итого", "Yhteensä", "小計"]
SCHEMA = ["account", "vendor", "amount"]


def ledger(seed, n_groups, size):
    rng = np.random.default_rng(seed)
    return [
        [
            (f"Account {group}", str(rng.choice(["Acme", "Bolt", "Cobalt"])), amount)
            for amount in rng.lognormal(4, 0.6, rng.integers(2, size + 1)).round(2).tolist()
        ]
        for group in range(n_groups)
    ]


def with_totals(groups, label, above=False, nested=False, digits=2):
    def totalled(rows, name, parts):
        total = [(*label(name), round(sum(row[2] for part in parts for row in part), digits))]
        return total + rows if above else rows + total

    blocks = [totalled(group, group[0][0], [group]) for group in groups]
    if nested:
        blocks = [
            totalled(flat(blocks[at : at + 3]), f"Division {at}", groups[at : at + 3])
            for at in range(0, len(groups), 3)
        ]
    return totalled(flat(blocks), "Company", groups)


def flat(groups):
    return [row for group in groups for row in group]


def frame(rows):
    return pl.DataFrame(rows, SCHEMA, orient="row")


LABELS = {
    "word and gap": lambda word: lambda name: (f"{word} {name}", None),
    "word as a vendor": lambda word: lambda name: (name, word),
    "no label": lambda word: lambda name: (None, None),
    "like any row": lambda word: lambda name: (name, "Acme"),
}


@pytest.mark.parametrize("style", LABELS)
@pytest.mark.parametrize("seed", range(12))
def test_a_ledger_with_totals_reads_as_the_clean_one(style, seed):
    groups = ledger(seed, [6, 9, 60][seed % 3], [8, 30][seed % 2])
    label = LABELS[style](WORDS[seed % 4])
    rows = with_totals(groups, label, above=seed % 4 > 1, nested=seed > 5, digits=2 * (seed != 3))
    table = load_table(frame(rows))
    assert table.values.rows() == flat(groups)
    assert [rows[line - 1] for line in table.lines] == flat(groups)
    assert len(table.skipped["totals"]) == len(rows) - table.rows.height


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("n_groups", [1, 12])
def test_every_format_agrees_whole_and_in_parts(tmp_path, small_blocks, suffix, n_groups):
    groups, path = ledger(1, n_groups, 1500 // n_groups), tmp_path / f"t.{suffix}"
    written = frame(with_totals(groups, LABELS["no label"]("")))
    getattr(written, "write_" + suffix.replace("xlsx", "excel"))(path)
    plan = plan_parts(path)
    streamed = [row for part in plan.parts for row in read_part(part).values.rows()]
    assert load_table(path).values.rows() == streamed == flat(groups)
    assert plan.schema == load_table(path).schema
    assert load_table(path, ReadOptions(keep_totals=True)).rows.height == written.height


@pytest.mark.parametrize("first", [False, True])
def test_an_unlabelled_total_of_many_rows(first):
    parts = np.random.default_rng(0).lognormal(3, 1, 50_000).round(2).tolist()
    amounts = [sum(parts), *parts] if first else [*parts, sum(parts)]
    assert load_table(pl.DataFrame({"amount": amounts})).values["amount"].to_list() == parts


@pytest.mark.parametrize("n_groups", [1, 12])
def test_totals_on_a_pipe_are_of_rows_in_earlier_batches_too(monkeypatch, n_groups):
    monkeypatch.setattr(pipe, "HEAD_BYTES", 4000)
    groups = ledger(1, n_groups, 1500 // n_groups)
    content = frame(with_totals(groups, LABELS["no label"](""))).write_csv().encode()
    schema = load_table(frame(flat(groups))).schema
    tables = list(stream_tables(io.BytesIO(content), ReadOptions(), schema))
    assert len(tables) > 2
    assert [row for table in tables for row in table.values.rows()] == flat(groups)


def test_a_subtotal_that_is_wrong_stays_to_be_found():
    groups = ledger(0, 8, 10)
    rows = with_totals(groups, LABELS["no label"](""))[:-1]
    rows[len(groups[0])] = (None, None, 9999.0)
    assert load_table(frame(rows)).rows.height == sum(map(len, groups)) + 1


def long_table(seed, total):
    rng, rows = np.random.default_rng(seed), []
    for week in range(1, 21):
        cases = rng.poisson(30, (4, 2))
        cases = np.c_[cases, cases.sum(axis=1)]
        for area, counts in zip([*"ABCD", "US"], [*cases, cases.sum(axis=0)], strict=True):
            rows += [
                (week, area, s, int(n)) for s, n in zip(["F", "M", total], counts, strict=True)
            ]
    written = pl.DataFrame(rows, ["week", "area", "sex", "cases"], orient="row")
    return written.sample(fraction=1, shuffle=seed % 2 == 1, seed=seed)


@pytest.mark.parametrize(("seed", "total"), list(enumerate(["Total", "_T", "Ambos", "計"])))
def test_strata_of_totals_are_skipped_unless_asked_for(seed, total):
    written = long_table(seed, total)
    by_sex = written.filter(pl.col("sex") != total)
    assert load_table(written).rows.rows() == by_sex.filter(pl.col("area") != "US").rows()
    national = load_table(written, ReadOptions(where="area=US"))
    assert national.rows.rows() == by_sex.filter(pl.col("area") == "US").rows()
    assert load_table(written, strata=False).rows.height == written.height


DRAWS = {
    "bits": lambda rng, n: rng.integers(0, 2, n),
    "small": lambda rng, n: rng.integers(0, 6, n),
    "rare": lambda rng, n: rng.poisson(0.3, n),
    "skewed": lambda rng, n: rng.lognormal(2, 1.5, n).round(),
    "signed": lambda rng, n: rng.normal(0, 1, n).round(2),
    "round": lambda rng, n: rng.integers(1, 8, n) * 50,
    "doubling": lambda rng, n: 2.0 ** np.minimum(np.arange(n), 40),
}


@pytest.mark.parametrize("draw", DRAWS)
def test_chance_sums_lose_no_row(draw):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        n = int(rng.choice([5, 8, 15, 40, 300]))
        columns = {f"x{at}": DRAWS[draw](rng, n) for at in range(1 + seed % 4)}
        kinds = pl.Series(rng.choice(["a", "b", "c", ""], n, p=[0.3, 0.3, 0.3, 0.1]))
        table = load_table(pl.DataFrame({"kind": kinds, **columns}))
        assert table.rows.height == n, seed


@pytest.mark.parametrize("at", [2, 20, 39])
@pytest.mark.parametrize("vendor", ["Acme", "Total Energies", None])
def test_a_payment_equal_to_the_two_before_it_stays(at, vendor):
    rows = flat(ledger(0, 30, 4))[:40]
    rows[at] = (rows[at][0], vendor, round(rows[at - 1][2] + rows[at - 2][2], 2))
    taxed = frame(rows).with_columns(tax=(pl.col("amount") / 5).round(2))
    assert load_table(taxed).rows.height == 40


@pytest.mark.parametrize("guess_missing", [None, False])
@pytest.mark.parametrize("ends", [[3000], [2500, 5000]])
def test_subtotals_in_the_middle_only(tmp_path, small_blocks, ends, guess_missing):
    amounts = np.random.default_rng(0).lognormal(4, 1, 7500).round(2).tolist()
    rows, written = [("Travel", "Acme", amount) for amount in amounts], []
    for start, end in zip([0, *ends], ends, strict=False):
        written += [*rows[start:end], ("小計", None, round(sum(amounts[start:end]), 2))]
    frame(written + rows[ends[-1] :]).write_csv(path := tmp_path / "t.csv")
    assert load_table(path).values.rows() == rows
    assert plan_parts(path, ReadOptions(guess_missing=guess_missing)).n_rows == len(rows)


@pytest.mark.parametrize("place", [4, 8])
def test_a_streamed_block_of_totals_that_no_end_shows(tmp_path, small_blocks, place):
    counts = np.random.default_rng(0).poisson(30, (8, 700))
    days = (np.datetime64("2022-01-03") + np.arange(700)).tolist()
    blocks = [(f"State {letter}", each) for letter, each in zip("abcdefgh", counts, strict=True)]
    blocks.insert(place, ("US", counts.sum(axis=0)))
    tables = (pl.DataFrame({"state": name, "day": days, "n": each}) for name, each in blocks)
    pl.concat(tables).write_csv(path := tmp_path / "t.csv")
    assert plan_parts(path).n_rows == load_table(path).rows.height == counts.size


def test_an_ordinary_long_table_is_not_read_ahead(tmp_path, small_blocks, monkeypatch):
    frame(flat(ledger(0, 40, 300))).write_csv(path := tmp_path / "t.csv")
    monkeypatch.delattr(Selection, "skip_totals")
    assert len(plan_parts(path).parts) > 10


@pytest.mark.parametrize("first", [False, True])
def test_a_stratum_of_totals_beside_a_grand_total(first):
    counts = np.random.default_rng(0).poisson(10, (150, 3)).tolist()
    rows, parts = [], []
    for at, each in enumerate(counts):
        own = [
            (f"Town {at}", age, n) for age, n in zip(["0-17", "18-64", "65+"], each, strict=True)
        ]
        rows, parts = [*rows, (f"Town {at}", "0+", sum(each)), *own], parts + own
    grand = [("Yhteensä", None, sum(map(sum, counts)))]
    assert load_table(frame(grand + rows if first else rows + grand)).values.rows() == parts
