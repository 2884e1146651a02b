"""What a sheet means beyond its values, in each of the three formats."""

import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter
import xlwt
from odf import number, opendocument, style, table, text

from rarebird.core.errors import InputError
from rarebird.tables.formats import archive, open_reader
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table, read_table

ERROR, FORMULA = object(), object()
WORDS = [("Post", "Travel", "Rent"), ("Hà Nội", "Huế", "Cần Thơ"), ("София", "Русе", "Варна")]


def write_xlsx(path, rows, merges, formats, hidden):
    book = openpyxl.Workbook()
    sheet = book.active
    if hidden:
        for row in hidden:
            sheet.append(row)
        sheet.sheet_state, sheet = "hidden", book.create_sheet("data")
        book.active = 1
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            cell = sheet.cell(r + 1, c + 1, {ERROR: "#DIV/0!", FORMULA: "=1+1"}.get(value, value))
            cell.number_format = formats.get(c, cell.number_format)
    for top, left, bottom, right in merges:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


def write_xls(path, rows, merges, formats, hidden):
    book = xlwt.Workbook()
    styles = {c: xlwt.easyxf(num_format_str=code) for c, code in formats.items()}
    for name, cells in [("old", hidden)] * bool(hidden) + [("data", rows)]:
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility = int(name == "old")
        for r, row in enumerate(cells):
            for c, value in enumerate(row):
                if value is ERROR:
                    sheet.row(r).set_cell_error(c, 7)
                elif value is not None:
                    value = xlwt.Formula("1+1") if value is FORMULA else value
                    sheet.write(r, c, value, styles.get(c, xlwt.Style.default_style))
    sheet.merged_ranges.extend((top, bottom, left, right) for top, left, bottom, right in merges)
    book.save(path)


def write_ods(path, rows, merges, formats, hidden):
    book = opendocument.OpenDocumentSpreadsheet()
    padded = number.NumberStyle(name="N1")
    padded.addElement(number.Number(decimalplaces=0, minintegerdigits=5))
    unseen = style.Style(name="unseen", family="table")
    unseen.addElement(style.TableProperties(display="false"))
    book.styles.addElement(padded)
    book.styles.addElement(number.TimeStyle(name="N2", truncateonoverflow="false"))
    book.automaticstyles.addElement(unseen)
    for name in ("N1", "N2"):
        book.automaticstyles.addElement(
            style.Style(name=f"c{name}", family="table-cell", datastylename=name)
        )
    spans = {(t, c): (b - t + 1, r - c + 1) for t, c, b, r in merges}
    for name, cells in [("old", hidden)] * bool(hidden) + [("data", rows)]:
        sheet = table.Table(name=name, **({"stylename": "unseen"} if name == "old" else {}))
        for r, row in enumerate(cells):
            sheet.addElement(line := table.TableRow())
            for c, value in enumerate(row):
                given = (
                    {"stylename": "cN1" if formats[c] == "00000" else "cN2"} if c in formats else {}
                )
                if (r, c) in spans:
                    given["numberrowsspanned"], given["numbercolumnsspanned"] = spans[r, c]
                if value in (ERROR, FORMULA):
                    given["formula"] = "of:=1/0"
                if isinstance(value, int | float) and formats.get(c) == "[h]:mm:ss":
                    hours, minutes = divmod(round(value * 1440), 60)
                    given |= {"valuetype": "time", "timevalue": f"PT{hours:02}H{minutes:02}M00S"}
                elif isinstance(value, int | float) or value is ERROR:
                    given |= {"valuetype": "float", "value": 0 if value is ERROR else value}
                elif isinstance(value, str):
                    given["valuetype"] = "string"
                line.addElement(cell := table.TableCell(**given))
                if isinstance(value, str) or value is ERROR:
                    cell.addElement(text.P(text="#DIV/0!" if value is ERROR else value))
        book.spreadsheet.addElement(sheet)
    book.save(path)


@pytest.fixture(params=[write_xlsx, write_xls, write_ods], ids=["xlsx", "xls", "ods"])
def saved(request, tmp_path):
    def save(rows, merges=(), formats=None, hidden=None):
        path = str(tmp_path / f"book.{request.param.__name__.removeprefix('write_')}")
        request.param(path, rows, merges, formats or {}, hidden)
        return path

    return save


def cells_of(path):
    return next(open_reader(path, ReadOptions(), None).samples()).frame


def warnings_of(path):
    return {note.kind: str(note) for note in load_table(path).notes if note.level == "warning"}


@pytest.mark.parametrize("seed", range(3))
def test_merged_cells_read_as_the_clean_table(saved, seed):
    rng = np.random.default_rng(seed)
    rows, clean = [[None, "Claims of the year"], [None, "group", "claim", "amount"]], []
    merges = [(0, 1, 0, 3)]
    for word in WORDS[seed]:
        size = int(rng.integers(2, 10 ** (1 + seed % 2)))
        merges.append((len(rows), 1, len(rows) + size - 1, 1))
        for at in range(size):
            clean.append((word, f"C{len(rows)}", int(rng.integers(900)) + 0.5))
            rows.append([None, None if at else word, *clean[-1][1:]])
    merges.append((len(rows) + 1, 1, len(rows) + 2, 3))
    found = read_table(saved([*rows, [None], [None, "Source: the ledger"]], merges))
    assert found.columns == ["group", "claim", "amount"]
    assert found.rows() == clean


@pytest.mark.parametrize("months", [("Jan", "Feb", "Mar"), (1, 2, 3)])
def test_years_merged_over_months_join_them(saved, months):
    top = [["Cases"], ["area", 2023, None, None, 2024, None, None], [None, *months, *months]]
    merges = [(0, 0, 0, 6), (1, 0, 2, 0), (1, 1, 1, 3), (1, 4, 1, 6)]
    found = cells_of(saved(top + [[w, 9, 4, 7, 5, 8, 6] for w in WORDS[0]], merges))
    assert found.columns == ["area", *(f"{y} {m}" for y in (2023, 2024) for m in months)]
    assert found.height == 3


def test_groups_over_distinct_names_and_merges_for_room_change_nothing(saved):
    top = [["id", "Size", None, "note", None], [None, "height", "width"]]
    merges = [(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 1, 4), *((r, 3, r, 4) for r in range(2, 8))]
    found = read_table(saved(top + [[f"a{r}", r * r, 9 - r, "ok"] for r in range(6)], merges))
    assert (found.columns, found.height) == (["id", "height", "width", "note"], 6)


def test_a_hidden_sheet_is_read_only_on_request(saved):
    path = saved([["a", "b"], [1, 5], [3, 2]], hidden=[["x", "y", "z"]] + [[1, 7, 4]] * 30)
    assert read_table(path).columns == ["a", "b"]
    assert read_table(path, sheet="1").columns == ["x", "y", "z"]


def test_formats_keep_zeros_and_hours(saved):
    rows = [["zip", "n", "took"], [501, 501, 1.25], [35233, 7, 0.25]]
    found = cells_of(saved(rows, formats={0: "00000", 2: "[h]:mm:ss"}))
    assert found.rows() == [("00501", "501", "30:00:00"), ("35233", "7", "6:00:00")]


def test_errors_and_formulas_without_values_are_blank_with_a_warning(saved):
    path = saved([["a", "b", "c"], [1, ERROR, 4], [3, 2, FORMULA], [7, 9, 1], [2, 6, 3]])
    found = warnings_of(path)
    assert "#DIV/0! in B2" in found["error-cells"]
    assert "C3" in found["formulas-unstored"]
    assert read_table(path).null_count().row(0) == (0, 1, 1)


@pytest.mark.parametrize(("value", "warned"), [(0, True), (2, False)])
def test_formulas_that_were_never_calculated(tmp_path, value, warned):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 5, 3])
        sheet.write(0, 1, "b")
        sheet.write_formula(1, 1, "=1+1", None, value)
    assert ("formulas-unstored" in warnings_of(tmp_path / "a.xlsx")) == warned


@pytest.mark.parametrize("n_days", [25, 120, 365, 800])
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y"])
def test_swapped_dates_are_put_back(tmp_path, n_days, form):
    days = [date(2023, 1, 1) + timedelta(at) for at in range(n_days)]
    typed = [d.strftime(form) if d.day > 12 else datetime(d.year, d.day, d.month) for d in days]
    write_xlsx(
        path := tmp_path / "a.xlsx", [["onset", "n"], *([d, 1] for d in typed)], (), {}, None
    )
    assert read_table(path)["onset"].cast(pl.Date).to_list() == days
    assert "dates-swapped" in warnings_of(path)


def test_true_dates_beside_typed_ones_stay(tmp_path):
    days = [date(2023, 3, 1) + timedelta(at) for at in range(60)]
    typed = [d.strftime("%d/%m/%Y") if d.day > 12 else d for d in days]
    write_xlsx(
        path := tmp_path / "a.xlsx", [["onset", "n"], *([d, 1] for d in typed)], (), {}, None
    )
    assert read_table(path)["onset"].cast(pl.Date).to_list() == days


def test_zipped_tables(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        for name in ("data/one.csv", "__MACOSX/data/._one.csv", "README.txt"):
            zipped.writestr(name, "a,b\n1,5\n3,2\n")
    assert read_table(path).rows() == [(1, 5), (3, 2)]
    with zipfile.ZipFile(path, "a") as zipped:
        zipped.writestr("two.csv", "c,d\n4,9\n")
    with pytest.raises(InputError, match=r"2 tables.*one\.csv.*two\.csv"):
        read_table(path)
    assert read_table(path, sheet="two.csv").columns == ["c", "d"]
    monkeypatch.setattr(archive, "WORKBOOK_UNPACKED_BYTES", 5)
    with pytest.raises(InputError, match="limit"):
        read_table(path, sheet="two.csv")


def test_merged_titles_sections_and_signatures_are_neither_names_nor_data(saved):
    records = [[f"a{r}", r * r, 9 - r, r % 3] for r in range(8)]
    rows = [["FY 2024"], ["id", "a", "b", "c"], ["North"], *records, ["Made by", None, "Seen by"]]
    found = read_table(saved(rows, [(0, 0, 0, 3), (2, 0, 2, 3), (11, 0, 11, 1), (11, 2, 11, 3)]))
    assert [found.columns, *map(list, found.rows())] == [rows[1], *records]


def test_a_model_that_learnt_codes_without_their_zeros_still_knows_them(saved):
    rows = [["zip", "n"], *([code, at] for at, code in enumerate([501, 35233] * 9))]
    plain = load_table(saved(rows), ReadOptions(categorical=["zip"]))
    found = load_table(saved(rows, formats={0: "00000"}), schema=plain.schema)
    assert found.values["zip"].equals(plain.values["zip"])
