"""Codes and structure: the same whatever the language, the order of rows and the format."""

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.core.errors import InputError
from rarebird.tables import sample
from rarebird.tables.formats import text_reader
from rarebird.tables.options import StructureOptions
from rarebird.tables.parts import plan_parts, read_parts
from rarebird.tables.read import load_table
from rarebird.tables.schema import Role, Structure
from rarebird.tables.times import row_times
from tests.support import shared

NAMES = (Role.CATEGORY, Role.CODE)
HEADINGS = [
    ("RECNUM", "VendorNum", "MERCHZIP", "Date", "Amount", "quantity", "age"),
    ("Belegnummer", "Lieferantennummer", "PLZ", "Datum", "Betrag", "Menge", "Alter"),
    ("n° facture", "fournisseur", "code postal", "jour", "montant", "quantité", "âge"),
    ("ลำดับ", "ผู้ขาย", "ไปรษณีย์", "วันที่", "ยอดเงิน", "จำนวน", "อายุ"),
    tuple("abcdefg"),
]


def ledger(n_rows, seed=0, headings=HEADINGS[0]):
    rng = np.random.default_rng(seed)
    n_vendors = n_rows // 8
    vendor = rng.integers(n_vendors, size=n_rows)
    amount = rng.lognormal(4, 1.2, n_rows)
    columns = [
        rng.permutation(n_rows) + 1,
        rng.choice(900_000, n_vendors, replace=False)[vendor] + 100_000,
        rng.choice(rng.integers(10_000, 99_999, 70), n_vendors)[vendor],
        np.datetime64("2026-01-01") + rng.integers(365, size=n_rows),
        np.where(rng.random(n_rows) < 0.2, amount.round(), amount.round(2)),
        rng.poisson(6, n_rows),
        rng.integers(18, 80, n_rows),
    ]
    return pl.DataFrame(dict(zip(headings, columns, strict=True)))


def roles(table):
    return {column.name: column.role for column in table.schema.columns}


@pytest.mark.parametrize("headings", HEADINGS)
@pytest.mark.parametrize("n_rows", [800, 5_000, 60_000])
def test_a_ledger_has_the_same_account_in_any_language_order_and_format(tmp_path, headings, n_rows):
    key, vendor, zip_code, day, amount, *measured = headings
    frame = ledger(n_rows, n_rows, headings)
    frame.write_csv(tmp_path / "shuffled.csv")
    frame.sort(vendor).write_parquet(tmp_path / "sorted.parquet")
    tables = [load_table(path) for path in sorted(tmp_path.iterdir())]
    found = roles(tables[0])
    assert found == roles(tables[1])
    assert (found[key], found[vendor]) == (Role.IDENTIFIER, Role.CODE)
    assert found[zip_code] in NAMES
    assert {found[name] for name in (amount, *measured)} == {Role.NUMBER}
    for table in tables:
        assert table.schema.structure == Structure(key, (vendor,), (day,), amount)
    assert tables[0].rows.equals(frame)


@pytest.mark.parametrize("seed", range(4))
def test_measurements_stay_numbers_without_headings(seed):
    rng, n_rows = np.random.default_rng(seed), (300, 3_000)[seed % 2]
    person, day = rng.integers(n_rows // 5, size=n_rows), rng.integers(1, 366, n_rows)
    age = rng.integers(18, 90, n_rows // 5)[person]
    columns = [
        age,
        np.array(["young", "middle", "old"])[(age - 18) // 24],
        rng.normal(3_400, 500, n_rows // 5).astype(int)[person],
        (rng.lognormal(10.5, 0.5, n_rows // 5).astype(int))[person],
        rng.integers(1950, 2026, n_rows),
        day,
        (15 + 10 * np.sin(day / 58)).round(1),
        rng.integers(101, size=n_rows),
        rng.choice(np.arange(101, 999), 60)[rng.integers(60, size=n_rows)] * 100 - 1,
        rng.integers(6, 23, n_rows) * 100 + rng.integers(12, size=n_rows) * 5,
        rng.integers(1_700_000_000, 1_800_000_000, 60)[rng.integers(60, size=n_rows)],
        rng.integers(100_000, 999_999, n_rows),
    ]
    found = roles(load_table(pl.DataFrame(dict(zip("abcdefghijkl", columns, strict=True)))))
    assert [name for name, role in found.items() if role != Role.NUMBER] == ["b"]


def test_a_number_on_which_others_depend_as_on_a_name_is_a_code():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(120), 6)
    frame = pl.DataFrame(
        {"a": patient + 1, "b": rng.normal(size=120)[patient], "c": rng.random(720)}
    )
    assert load_table(frame).schema.structure.entities == ("a",)
    assert roles(load_table(frame.with_columns(b=pl.col("a").sqrt())))["a"] == Role.NUMBER


@pytest.mark.parametrize("order", ["vendor", "amount"])
def test_thousands_of_repeating_names_are_an_entity_in_any_order(order):
    rng = np.random.default_rng(0)
    vendors = [f"Firm {number}" for number in rng.integers(6_000, size=70_000)]
    table = load_table(pl.DataFrame({"vendor": vendors, "amount": rng.random(70_000)}).sort(order))
    assert roles(table)["vendor"] == Role.CODE
    assert table.schema.structure.entities == ("vendor",)


@pytest.mark.parametrize("numbers_first", [True, False])
def test_a_column_that_changes_after_the_first_rows(tmp_path, monkeypatch, numbers_first):
    monkeypatch.setattr(text_reader, "HEAD_BYTES", 2_000)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(sample, "_MOST_ROWS", 2_000)
    rng = np.random.default_rng(0)
    digits, words = rng.integers(4, size=9_000).astype(str), rng.choice(["a", "b", "c"], 9_000)
    many = rng.normal(size=9_000).round(3).astype(str)
    cells = [*digits[:300], *words[300:]] if numbers_first else [*["low"] * 300, *many[300:]]
    frame = pl.DataFrame({"x": rng.random(9_000), "changing": cells})
    frame.write_csv(path := tmp_path / "late.csv")
    table, plan = load_table(path), plan_parts(path)
    assert roles(table)["changing"] == (Role.CATEGORY if numbers_first else Role.NUMBER)
    assert table.values.equals(load_table(frame).values)
    assert plan.schema == table.schema
    assert read_parts(plan.parts).values.equals(table.values)
    assert ("stray-cells" in [note.kind for note in table.notes]) != numbers_first


def test_parts_have_the_account_and_values_of_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(text_reader, "HEAD_BYTES", 2_000)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(sample, "_MOST_ROWS", 2_000)
    ledger(6_000, headings=HEADINGS[-1]).write_csv(path := tmp_path / "ledger.csv")
    table, plan = load_table(path), plan_parts(path)
    assert plan.schema == table.schema
    assert read_parts(plan.parts).values.equals(table.values)


@pytest.mark.parametrize(("n_values", "n_rows"), [(200_000, 200_000), (50_000, 200_000)])
def test_distinct_values_are_estimated_from_a_sample(n_values, n_rows):
    cells = np.arange(n_rows) % n_values
    for ordered in (cells, np.sort(cells)):
        drawn = ordered[sample.sample_positions(n_rows, 1)]
        column = sample.SampledColumn(pl.Series(drawn), len(drawn) / n_rows)
        assert column.n_distinct == pytest.approx(n_values, rel=0.2)


def test_options_overrule_and_the_model_keeps_the_result(tmp_path):
    frame = ledger(400)
    found = rb.detect(frame, method="iforest", entity=["age", "merchzip"], time="none", key="none")
    rb.save(found.model, tmp_path / "model.rbm")
    expected = Structure(None, ("age", "MERCHZIP"), (), "Amount")
    assert rb.load(tmp_path / "model.rbm").schema.structure == expected
    with pytest.raises(InputError, match='needs numbers, but "Date" holds'):
        rb.inspect(frame, amount="Date")
    with pytest.raises(InputError, match="vendr"):
        rb.inspect(frame, entity="vendr")


def test_a_year_and_its_parts_are_one_time():
    frame = pl.DataFrame(
        {"Jahr": [2024, 2024, 2025], "Monat": ["März", "Mai", "Mai"], "Tag": [1, 9, 31]}
    )
    for options in (StructureOptions(), StructureOptions(time="Jahr,Monat,Tag")):
        table = load_table(frame, options)
        days = row_times(table.values, table.schema.structure).cast(pl.String).to_list()
        assert days == ["2024-03-01", "2024-05-09", "2025-05-31"]


def test_a_code_is_not_learned_from_but_may_be_the_target():
    frame = ledger(600).with_columns(label=pl.col("VendorNum") % 2, branch=pl.col("age") % 3 + 1)
    assert "VendorNum" not in rb.classify(frame, target="label", method="c45").model.columns
    assert rb.classify(frame, target="branch", method="c45").rows.height == 600


def test_inspect_shows_the_account():
    result = rb.inspect(ledger(400))
    assert result.metrics["structure"] == {
        "key": "RECNUM",
        "entities": ["VendorNum"],
        "time": ["Date"],
        "amount": "Amount",
    }
    assert result.account["Entities"] == "VendorNum (50)"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ledgers/payments.csv.gz", Structure(None, ("VendorNum",), ("Date",), "Amount")),
        ("grouped/liver_visits.csv", Structure(None, ("id",), ("day",))),
        ("real/Ecdat.Griliches.csv", Structure(time=())),
    ],
)
def test_published_tables(name, expected):
    assert load_table(shared(f"data/{name}")).schema.structure == expected


@pytest.mark.parametrize("seed", range(5))
def test_measurements_that_repeat_or_are_named_like_codes_stay_numbers(seed):
    rng = np.random.default_rng(seed)
    columns = {
        "kunta": np.repeat([f"Town {at}" for at in range(150)], 4),
        "väkiluku": rng.lognormal(10.5, 0.35, 150).astype(int).repeat(4),
        "store": rng.poisson(3000, 600),
        "phone": rng.poisson(200, 600),
    }
    found = load_table(pl.DataFrame(columns)).schema.columns
    assert [column.role for column in found[1:]] == [Role.NUMBER] * 3


def test_a_patient_who_comes_back_is_an_entity_and_no_key():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"subject_id": np.r_[:900, :90] + 1, "ct": rng.normal(30, 4, 990)})
    assert load_table(table).schema.structure == Structure(None, ("subject_id",), (), None)
