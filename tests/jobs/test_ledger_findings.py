"""Duplicates and splits: against naive twins, and against their innocent look-alikes."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.findings import payments
from rarebird.findings.finders import Context
from rarebird.jobs.findings import find_in_table
from rarebird.tables.read import load_table
from tests.support import run_cli, shared

START = date(2024, 1, 1)


def ledger(seed, n_rows=2_000, n_vendors=60):
    rng = np.random.default_rng(seed)
    return [
        {
            "id": f"P{number:06}",
            "vendor": f"V{rng.integers(n_vendors):03}",
            "date": START + timedelta(int(rng.integers(365))),
            "invoice": f"{rng.integers(10**6):07}",
            "amount": round(float(rng.lognormal(5, 1.1)), 2),
        }
        for number in range(n_rows)
    ]


def again(rows, source, days=0, **changed):
    moved = rows[source]["date"] + timedelta(days)
    rows.append(rows[source] | {"id": f"P{len(rows):06}", "date": moved} | changed)
    return [source + 1, len(rows)]


def found(source, kind, limit=None):
    table = load_table(pl.DataFrame(source) if isinstance(source, list) else source)
    context = Context(
        finders=("duplicates", "splits"), schema=table.schema, n_rows=table.rows.height, limit=limit
    )
    return [each for each in find_in_table(table, context) if each.kind == kind]


def test_copies_are_those_that_a_dictionary_finds_largest_surplus_first():
    rows = ledger(0)
    for source in (3, 40, 40, 500, 1_200):
        again(rows, source)
    same = defaultdict(list)
    for number, row in enumerate(rows, 1):
        same[tuple(cell for name, cell in row.items() if name != "id")].append(number)
    naive = [(cells[-1] * (len(at) - 1), at) for cells, at in same.items() if len(at) > 1]
    findings = found(rows, "duplicate")
    assert [(each.amount, each.rows) for each in findings] == sorted(naive, reverse=True)
    assert all("apart from id" in each.summary for each in findings)


def test_near_repeats_respelt_invoices_repeated_keys_and_credits():
    rows = ledger(1)
    rows[5]["amount"], rows[6]["amount"], rows[7]["invoice"] = 8_312.47, 4_120.09, "0496J10"
    expected = {
        "3 days apart": again(rows, 5, 3, invoice="7000001"),
        "a credit reverses one (row 2004)": again(rows, 6, 2, invoice="7000002"),
        '"0496J10" and "496-J10"': again(rows, 7, 40, invoice="496-J10"),
    }
    again(rows, 6, 30, invoice="7000003", amount=-4_120.09)
    rows[20]["id"] = rows[10]["id"]
    expected['id "P000010" is given'] = [11, 21]
    findings = found(rows, "duplicate")
    assert len(findings) == len(expected)
    for words, numbers in expected.items():
        assert [each.rows for each in findings if words in each.summary] == [numbers]


@pytest.mark.parametrize(
    ("other", "days", "is_same"),
    [
        ("INV-41799A", 40, True),
        ("41799", 40, True),
        ("INV0041799", 0, True),
        ("FEB-41799", 40, False),
        ("INV-41799B", 0, False),
    ],
)
def test_an_invoice_with_a_letter_added_or_its_prefix_dropped(other, days, is_same):
    rows = ledger(1)
    rows[7] |= {"invoice": "INV-41799", "amount": 100.0}
    pair = again(rows, 7, days, invoice=other)
    assert [each.rows for each in found(rows, "duplicate")] == [pair] * is_same


def test_an_invoice_entered_twice_in_a_day_unless_invoices_have_lines():
    rows = [row | {"clerk": "ABC"[n % 3]} for n, row in enumerate(ledger(1))]
    rows[7]["amount"] = 100.0
    pair = again(rows, 7, clerk="A")
    assert [each.rows for each in found(rows, "duplicate")] == [pair]
    for source in range(100, 200):
        again(rows, source, amount=source + 0.5)
    assert found(rows, "duplicate") == []


def test_an_invoice_paid_with_two_cards():
    cards = np.random.default_rng(0).integers(30, size=2_000)
    rows = [row | {"card": f"C{card}"} for card, row in zip(cards, ledger(1), strict=True)]
    pairs = [again(rows, 7, 9, card=f"C{cards[7] ^ 1}"), again(rows, 8, 9)]
    assert sorted(each.rows for each in found(rows, "duplicate")) == pairs


def test_payments_may_be_negative_as_in_a_bank_statement():
    rows = ledger(1)
    rows[7]["amount"] = 4_900.0
    again(rows, 7, invoice="1", amount=4_800.0), again(rows, 9, 30)
    turned = [row | {"amount": -row["amount"]} for row in rows]
    for kind in ("duplicate", "split"):
        assert found(turned, kind, 5_000) == found(rows, kind, 5_000) != []


def test_a_daily_fee_and_a_monthly_rent_are_no_duplicates():
    rows = ledger(2)
    days = np.random.default_rng(0).integers(365, size=400)
    for day in days:
        again(rows, 0, vendor="Parking", invoice="", amount=4.5, date=START + timedelta(int(day)))
    for month in range(1, 13):
        again(rows, 0, vendor="Rent", invoice="UNIT 7", amount=2_150.0, date=date(2024, month, 1))
    assert found(rows, "duplicate") == []


@pytest.mark.parametrize("n_rows", [20, 200, 5_000])
def test_a_survey_has_no_duplicates(n_rows):
    rng = np.random.default_rng(n_rows)
    answers = pl.DataFrame(rng.choice(["yes", "no"], (n_rows, 5), p=[0.8, 0.2]))
    assert found(answers, "duplicate") == []
    coded = answers.with_columns(pl.all().str.slice(0, 1).name.suffix("_code"))
    assert found(coded.with_row_index("id", 1), "duplicate") == []


def test_a_file_loaded_twice_is_one_finding():
    rows = ledger(3, 500)
    (finding,) = found(rows + rows, "duplicate")
    assert len(finding.rows) == 1_000
    assert finding.amount == pytest.approx(sum(row["amount"] for row in rows))


def test_same_day_splits_are_those_that_a_dictionary_finds():
    rows = [row for row in ledger(4, 4_000) if not 250 <= row["amount"] <= 500]
    for source in (8, 80):
        rows[source]["amount"] = 240.0
        again(rows, source, invoice="1", amount=199.0)
        again(rows, source, invoice="2", amount=120.5)
    days = defaultdict(list)
    for number, row in enumerate(rows, 1):
        if row["amount"] <= 500:
            days[row["vendor"], row["date"]].append(number)
    naive = [at for at in days.values() if sum(rows[n - 1]["amount"] for n in at) > 500]
    assert len(naive) >= 2
    assert sorted(
        each.rows for each in found(rows, "split", 500) if "together" in each.summary
    ) == sorted(naive)


def test_a_limit_is_found_from_its_cliff():
    rows, rng = ledger(5), np.random.default_rng(0)
    pairs = []
    for source in range(25):
        first, second = rng.uniform(950, 999.99, 2).round(2)
        rows[source]["amount"] = first
        pairs.append(again(rows, source, source % 3, invoice=str(source), amount=second))
    bunching, *groups = found(rows, "split")
    assert "bunches just under 1,000" in bunching.summary
    assert all(any(set(pair) <= set(each.rows) for each in groups) for pair in pairs)


def test_a_maximum_a_popular_price_and_a_busy_vendor_are_no_splits():
    rng = np.random.default_rng(0)
    capped = [row | {"amount": round(rng.uniform(1, 1_000), 2)} for row in ledger(6)]
    assert found(capped, "split") == []
    priced = [row | {"amount": 499.99} if n % 10 == 0 else row for n, row in enumerate(ledger(7))]
    assert found(priced, "split") == []
    busy = [row | {"vendor": f"V{n % 3}"} for n, row in enumerate(ledger(8, 12_000))]
    assert [each for each in found(busy, "split", 500) if "together" in each.summary] == []


def test_noise_has_next_to_no_findings():
    def noise(seed):
        rng = np.random.default_rng(seed)
        frame = pl.DataFrame(
            ledger(seed, int(rng.choice([40, 300, 1_500])), int(rng.choice([3, 40])))
        )
        frame = frame.with_columns(pl.col("amount").round(int(rng.choice([0, 2]))))
        return frame.drop(["invoice", "id"][: seed % 3])

    tables = [noise(seed) for seed in range(60)]
    assert sum(bool(found(each, "duplicate") or found(each, "split")) for each in tables) <= 1


def test_streaming_and_small_parts_give_the_same(tmp_path, monkeypatch):
    rows = ledger(9, 3_000)
    rows[5]["amount"], rows[6]["amount"] = 9_312.47, 7_120.09
    again(rows, 3), again(rows, 5, 3, invoice="1"), again(rows, 6, 1, invoice="2")
    whole = rb.detect(pl.DataFrame(rows), method="iforest", limit=500).findings
    pl.DataFrame(rows[:1_700]).write_csv(tmp_path / "a.csv")
    pl.DataFrame(rows[1_700:]).write_csv(tmp_path / "b.csv")
    monkeypatch.setattr(payments, "COMPARED_ROWS", 3_000)
    parts = rb.detect(tmp_path, method="iforest", limit=500, stream=True).findings
    together = pl.col("kind").is_in(["duplicate", "split"])
    assert whole.filter(kind="duplicate").height == 3
    assert parts.filter(together)["kind", "rows", "amount"].equals(
        whole.filter(together)["kind", "rows", "amount"]
    )


def test_a_limit_without_money_is_refused(tmp_path):
    pl.DataFrame({"a": [1.5, 2.5, 3.5, 9.0], "b": [1, 5, 2, 2]}).write_csv(tmp_path / "t.csv")
    ended = run_cli("detect", tmp_path / "t.csv", "--limit", "500", "--method", "iforest")
    assert ended.status == 2
    assert "--amount" in ended.err


def test_a_utilitys_repeated_invoices():
    path = shared("data/ledgers/payments.csv.gz")
    table = load_table(path).values
    copies = set(table.with_row_index("row", 1).filter(table.is_duplicated())["row"])
    told = {row for each in found(path, "duplicate") for row in each.rows}
    assert len(copies & told) > 0.95 * len(copies)
