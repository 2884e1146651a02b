"""A model remembers how its file was read."""

import io
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

import rarebird as rb


def table(n_rows):
    rows = range(n_rows)
    return pl.DataFrame(
        {"a": [n % 7 + 0.5 for n in rows], "b": [n % 5 for n in rows]}
    ).with_columns(town=pl.Series([("Łódź", "Kraków")[n % 2] for n in rows]))


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, n_rows in sheets.items():
            table(n_rows).write_excel(book, name)
    return path


def saved_model(path, **options):
    rb.detect(path, method="gaussian", save=path.with_suffix(".rbm"), **options)
    return path.with_suffix(".rbm")


@pytest.mark.parametrize("stream", [False, True])
def test_the_sheet_is_remembered(tmp_path, stream):
    model = saved_model(workbook(tmp_path / "may.xlsx", Sales=30, Returns=40), sheet="2")

    def n_scored(sheet=None, **sheets):
        new = workbook(tmp_path / "june.xlsx", **sheets)
        return rb.apply(model, new, sheet=sheet, stream=stream).rows.height

    assert n_scored(Sales=31, Other=32, Returns=33) == 33
    assert n_scored("Sales", Sales=31, Returns=33) == 31
    assert n_scored(Sheet1=34) == 34
    with pytest.raises(rb.InputError, match=r'"Returns".*sheet="Sales".*sheet="Other"'):
        n_scored(Sales=31, Other=32)


def test_a_guessed_sheet_is_guessed_again_only_if_absent(tmp_path):
    model = saved_model(workbook(tmp_path / "may.xlsx", Sales=30, Returns=40))
    assert rb.apply(model, workbook(tmp_path / "b.xlsx", Returns=31, Sales=32)).rows.height == 32
    assert rb.apply(model, workbook(tmp_path / "c.xlsx", Cover=1, June=33)).rows.height == 33


def test_the_table_in_a_zip_is_remembered(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "both.zip", "w") as archive:
        for name, n_rows in (("sales.csv", 30), ("returns.csv", 40)):
            archive.writestr(name, table(n_rows).write_csv())
    assert rb.apply(saved_model(path, sheet="returns.csv"), path).rows.height == 40


@pytest.mark.parametrize(
    ("options", "content"),
    [
        ({"delimiter": "~"}, table(40).write_csv(separator="~").encode()),
        ({"header_line": 3}, (table(1).write_csv() + table(40).write_csv()).encode()),
        ({"encoding": "iso8859-2"}, table(40).write_csv().encode("iso8859-2")),
    ],
    ids=["delimiter", "header_line", "encoding"],
)
def test_options_are_remembered_and_a_clean_file_still_reads(
    tmp_path, monkeypatch, options, content
):
    (path := tmp_path / "odd.csv").write_bytes(content)
    table(40).write_csv(clean := tmp_path / "clean.csv")
    model, expected = saved_model(path, **options), table(40).rows()
    for source in (path, clean):
        for stream in (False, True):
            assert rb.apply(model, source, stream=stream).rows[:, :3].rows() == expected
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source.read_bytes())))
        rb.apply(model, "-", out=tmp_path / "piped.csv")
        assert pl.read_csv(tmp_path / "piped.csv")[:, :3].rows() == expected


@pytest.mark.parametrize("stream", [False, True])
def test_kept_totals_are_remembered_and_a_filter_is_not(tmp_path, stream):
    rows = table(40)
    (path := tmp_path / "a.csv").write_text(
        f"{rows.write_csv()}{rows['a'].sum()},{rows['b'].sum()},Total\n", encoding="utf-8"
    )
    model = saved_model(path, keep_totals=True, where="b>0")
    assert rb.apply(model, path, stream=stream).rows.height == 41
    assert rb.apply(model, path, stream=stream, keep_totals=False).rows.height == 40


def test_a_file_with_no_rows_gets_a_report(tmp_path):
    table(40).write_csv(path := tmp_path / "a.csv")
    table(40).clear().write_csv(empty := tmp_path / "empty.csv")
    for model in (saved_model(path), rb.classify(path, target="town", method="c45").model):
        result = rb.apply(model, empty, report=tmp_path / "report.html")
        assert result.summary in (tmp_path / "report.html").read_text(encoding="utf-8")
