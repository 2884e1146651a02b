import polars as pl

from rarebird.findings.cells import SUSPECT_TYPES, cell_findings
from rarebird.findings.finding import Finding, findings_frame
from rarebird.findings.naming import RowName, named
from rarebird.findings.ranking import ranked
from rarebird.tables.schema import Structure

LEDGER = Structure(entities=("vendor",), amount="paid")


def cell(row, column, kind, value, amount=None, strength=8.0):
    reason = f"{column} is {value}"
    given = {"row": row, "column": column, "kind": kind, "value": str(value), "reason": reason}
    return given | {"strength": strength, "secondary": False, "amount": amount}


def grouped(cells):
    return ranked(cell_findings(pl.DataFrame(cells, schema=SUSPECT_TYPES), LEDGER))


def finding(kind, rows, amount=None, strength=8):
    return Finding(kind=kind, columns=(), rows=rows, summary="x", strength=strength, amount=amount)


def test_one_shops_wrong_zip_is_one_finding_below_a_large_payment():
    shop = [cell(row, "zip", "pair", "99999", 300.0, strength=30) for row in range(1, 263)]
    strays = [cell(row, "zip", "pair", row, 20.0) for row in range(300, 310)]
    payment, zips, rest = grouped([*shop, *strays, cell(400, "paid", "high", 42_922, 42_922.0)])
    assert (payment.rows, payment.amount) == ([400], 42_922)
    assert (zips.rows, zips.amount) == (list(range(1, 263)), 262 * 300)
    assert "262 rows" in zips.summary
    assert rest.summary.startswith("10 values of zip")


def test_a_large_amount_leaves_its_pool_and_the_rest_come_largest_first():
    cells = [cell(row, "paid", "high", row, 1_000.0 + row) for row in range(1, 21)]
    large, rest = grouped([*cells, cell(50, "paid", "high", "1e6", 1e6, strength=2)])
    assert large.rows == [50]
    assert rest.rows == list(range(20, 0, -1))


def test_one_vendors_many_amounts_are_its_own_finding():
    vendors = ["A"] * 8 + list("BCDEFG")
    cells = [cell(n, "paid", "high", n, 1e3) | {"entity": v} for n, v in enumerate(vendors, 1)]
    own, rest = grouped(cells)
    assert own.summary.startswith('8 values of paid for vendor "A" are unusually high')
    assert (rest.rows, rest.entity) == (list(range(9, 15)), None)


def test_cells_of_the_same_rows_are_one_finding():
    (swap,) = grouped([cell(7, "height", "low", 70), cell(7, "weight", "high", 180)])
    assert set(swap.columns) == {"height", "weight"}
    assert swap.amount is None


def test_no_kind_crowds_out_another_and_each_keeps_its_order():
    twice = [finding("duplicate", [row], 10_000 - row, strength=row % 9) for row in range(1, 500)]
    order = ranked([*twice, finding("typo", [1], 0.5, strength=2), finding("drift", [])])
    assert {each.kind for each in order[:10]} == {"duplicate", "typo", "drift"}
    assert [each for each in order if each.kind == "duplicate"] == twice


def test_rows_are_named_by_key_where_it_tells_them_apart():
    names = {1: RowName("A"), 2: RowName("B"), 3: RowName("B"), 4: RowName(None, 9, "line")}
    assert named(finding("x", [2, 1]), "id", names).where == "id B and A"
    assert named(finding("x", [1, 2, 3, 5, 6]), "id", names).where == "rows 1, 2, 3 and 2 more"
    assert named(finding("x", [4]), "id", names).where == "row 4 (line 9)"


def test_the_frame_has_the_same_types_with_no_findings_or_no_rows():
    frame = findings_frame([finding("drift", []), finding("split", range(3, 5), 7)])
    assert frame["rows"].to_list() == [[], [3, 4]]
    assert frame.columns == ["kind", "columns", "rows", "amount", "summary"]
    assert findings_frame([]).schema == frame.schema
