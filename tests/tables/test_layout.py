import pytest

from rarebird import InputError

BODY = "Hue,3,1.5\nVinh,4,2.25\nHue,9,3.5\nVinh,2,0.5\n"
CLEAN = "city,cases,rate\n" + BODY
ROWS = [("Hue", 3, 1.5), ("Vinh", 4, 2.25), ("Hue", 9, 3.5), ("Vinh", 2, 0.5)]

FORMS = {
    "title": "Dengue report\n\n" + CLEAN,
    "title padded by a spreadsheet": "Dengue report,,\n,,\n" + CLEAN,
    "title with a comma": "Dengue, by city\n" + CLEAN,
    "export details": "Exported,2024-01-31\nSource,ministry\n\n" + CLEAN,
    "comments": "# Exported: 2024\n# by: a, b\n" + CLEAN,
    "group names": "Place,Figures,\n" + CLEAN,
    "repeated group names": "Place,Figures,Figures\n" + CLEAN,
    "units": "city,cases,rate\n,people,%\n" + BODY,
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "blank rows": "\n" + CLEAN.replace("\nHue", "\n\n,,\n  \nHue") + "\n\n",
    "blank columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in CLEAN.splitlines()),
    "delimiter after rows only": "city,cases,rate\n" + BODY.replace("\n", ",\n"),
    "totals": CLEAN + "Total,18,7.75\n",
    "vietnamese totals": CLEAN + "Tổng cộng,18,\n",
    "unlabelled totals": CLEAN + ",18,7.75\n",
    "totals by another name": CLEAN + "All cities,18,7.75\n",
    "totals and a footnote": CLEAN + "TOTAL:,18,7.75\n\nFigures are provisional\nSource: us\n",
    "spaces": CLEAN.replace(",", " , "),
    "space and quote": CLEAN.replace(",3,", ', "3",'),
    "aligned": CLEAN.replace(",", "   "),
    "tabs": CLEAN.replace(",", "\t"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "no final line end": CLEAN.strip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file_does(load, form):
    table = load(FORMS[form])
    assert table.rows.columns == ["city", "cases", "rate"]
    assert table.values.rows() == ROWS


@pytest.mark.parametrize("form", ["title", "units", "totals", "unlabelled totals", "blank rows"])
def test_whatever_is_skipped_is_noted(load, form):
    assert load(CLEAN).notes == []
    assert "kipped" in " ".join(load(FORMS[form]).notes)


def test_rows_that_only_resemble_totals_or_units_stay(load):
    assert load(CLEAN + "Total,1,1\nHue,2,2\nTotal,3,3\n").rows.height == 7
    assert load(CLEAN + "Total Energies,1,1\n").rows.height == 5
    assert load(CLEAN + ",5,1\n").rows.height == 5
    assert load("city,cases,rate\nHue,NA,-\n" + BODY).rows.height == 5
    assert load("city,cases,rate\nHue,<5,low\n" + BODY).rows.height == 5


@pytest.mark.parametrize("body", [BODY, "1,2,3\n4,5,6\n7,8,2\n", "a,x\nb,y\na,y\nb,x\n"])
def test_a_file_without_a_header_loses_no_row(load, body):
    table = load(body)
    assert table.rows.height == body.count("\n")
    assert table.rows.columns[0] == "column_1"
    assert (table.notes[0].kind, table.notes[0].options) == ("no-header", ("header",))


@pytest.mark.parametrize(
    "text",
    [
        "area,2019,2020\nHue,3,4\nVinh,5,6\n",
        "area,2020-01,2020-02\nHue,3,4\nVinh,5,6\n",
        "date,8336,8337\n2020-01-01,3,4\n2020-02-01,5,6\n",
        "0,1,2\n0.5,3.1,4\n1.5,5.2,6\n",
    ],
)
def test_numbers_can_name_columns(load, text):
    assert load(text).rows.columns == text.split("\n")[0].split(",")


def test_the_header_option_overrules(load):
    assert load("5,7\n1,2\n", header=True).rows.columns == ["5", "7"]
    assert load(CLEAN, header=False).rows.height == 5


def test_repeated_and_blank_names_are_made_distinct(load):
    table = load(",a,a,,a_2\n0,1,2,3,4\n1,5,6,7,8\n2,1,1,1,1\n")
    assert table.rows.columns == ["index", "a", "a_3", "column_4", "a_2"]
    assert table.features().columns == ["a", "a_3", "column_4", "a_2"]


def test_names_are_never_patterns(load):
    table = load("*,^a$,a,a.b,^.*$\nx,1.5,2024-01-31,4,<5\ny,2,2024-02-01,5,u\n")
    assert table.features().columns == ["*", "^a$", "a", "a.b", "^.*$"]
    assert table.values.get_column("^a$").to_list() == [1.5, 2]


def test_one_column(load):
    assert load("amount\n1,5\n2,25\n3\n").values.rows() == [(1.5,), (2.25,), (3,)]
    assert load("note\nsee; this\nthat\nother\n").rows.height == 3


def test_quotes_inside_cells_are_characters(load):
    table = load('item,n\n5" pipe,1\n"a, ""b""\nc",2\n6" pipe,3\n')
    assert table.rows["item"].to_list() == ['5" pipe', 'a, "b"\nc', '6" pipe']


def test_a_row_with_too_many_cells_names_its_line(load):
    with pytest.raises(InputError, match=r"t\.csv, line 6: this row has 4 cells"):
        load('Title\ncity,cases,rate\n"two\nlines",1,2\nHue,1,2\nHue,3,1,5\n' + BODY)
    with pytest.raises(InputError, match="line 2: this row has 4 cells"):
        load("city,cases,rate\n" + BODY.replace(".", ","))


def test_one_long_row_is_not_taken_for_the_header(load):
    with pytest.raises(InputError, match="line 3: this row has 5 cells"):
        load("a,b\nx,y\np,q,r,s,t\nz,w\n")


def test_a_short_row_is_noted(load):
    assert "line 6" in load(CLEAN + "Hue,1\n" + BODY).notes[0]


@pytest.mark.parametrize("rest", [BODY, BODY + '"Hue",1,2\n' + BODY + '"Vinh,1,2\n'])
def test_an_unclosed_quote_never_swallows_rows(load, rest):
    with pytest.raises(InputError, match="line 6: a quote"):
        load(CLEAN + '"Hue,1,2\n' + rest)


@pytest.mark.parametrize("end", ["Total,7.5\nAverage,2.5\n", "Mean,2.5\nMax,4\nTotal,7.5\n"])
def test_statistics_beside_a_totals_row_go_with_it(load, end):
    table = load("k,a\nx,1.5\ny,2\nz,4\n" + end)
    assert table.values["k"].to_list() == ["x", "y", "z"]
    assert [note.kind for note in table.notes] == ["totals-skipped"]
    assert table.skipped["totals"].tolist() == list(range(5, 5 + end.count("\n")))
    assert load("k,a\nGood,1.5\nPoor,2\nFair,4\nAverage,3\n").values.height == 4
