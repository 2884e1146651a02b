"""Headers, preambles and footers of any length, and conditions on rows."""

import io

import numpy as np
import polars as pl
import pytest

from rarebird.core.errors import InputError
from rarebird.tables.options import ReadOptions
from rarebird.tables.parts import plan_parts, read_part, stream_tables
from rarebird.tables.read import load_table

NAMES = ["site", "day", "flow", "level"]
REMARKS = [
    "# Remark {}: about this export",
    "Die Werte für Messstelle {} sind vorläufig, und werden später geprüft.",
    "Примечание {}: данные предварительные",
]


def clean(n):
    rng = np.random.default_rng(n)
    sites = rng.choice(["Huế", "Vinh", "Hà Nội"], n)
    return [
        [site, f"{at % 28 + 1:02}/03/2024", f"{rng.uniform(1, 9):.2f}", str(rng.integers(20, 90))]
        for at, site in enumerate(sites)
    ]


def text(rows, mark=","):
    return "".join(mark.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("seed", range(18))
def test_notes_above_and_below_are_skipped(load, seed):
    rows, mark = clean([14, 300][seed % 2]), ",;\t"[seed // 6]
    n_above, n_below = [(70, 0), (3, 40), (400, 12), (0, 150)][seed % 4]
    above, below = ([[REMARKS[seed % 3].format(n)] for n in range(k)] for k in (n_above, n_below))
    table = load(text([*above, NAMES, *rows, *below], mark))
    assert table.values.equals(load(text([NAMES, *rows], mark)).values)
    assert table.lines.tolist() == list(range(n_above + 2, n_above + 2 + len(rows)))
    counts = [len(table.skipped.get(kind, [])) for kind in ("preamble", "footnotes")]
    assert counts == [n_above, n_below]


EXTRA = {
    "tags": [["#loc+name", "#date", "", "#indicator+num"]],
    "questions": [["Où ?", "Quel jour ?", "Débit mesuré", "Niveau"], ['{"ImportId":1}'] * 4],
    "translation": [["地点", "日付", "流量", "水位"]],
}


@pytest.mark.parametrize("extra", EXTRA)
def test_extra_and_repeated_headers_are_skipped(load, tmp_path, small_blocks, extra):
    rows, top = clean(600), [NAMES, *EXTRA[extra]]
    expected = load(text([NAMES, *rows])).values
    assert load(text([*top, *rows[:300], *top, *rows[300:]])).values.equals(expected)
    parts = plan_parts(tmp_path / "t.csv").parts
    assert pl.concat(read_part(part).values for part in parts).equals(expected)
    assert load_table(pl.DataFrame([*top[1:], *rows], NAMES, orient="row")).values.equals(expected)


def test_a_first_row_with_words_for_numbers_stays(load):
    assert load("name,a,b\nAnn,absent,absent\nBo,1,5\nCy,4,2\nDi,3,3\n").rows.height == 4
    assert load("name,a\nAnn,pending\nBo,1\nCy,4\nDi,3\n").rows.height == 4


@pytest.mark.parametrize("padding", [0, 2])
def test_a_station_block_is_not_the_header(load, padding):
    block = [
        ["Station", "Lat", "Lon", "Height", "Zone", "Units"],
        ["7", "1.5", "4", "3", "2", "SI"],
    ]
    table = load(text([*block, *(row + [""] * padding for row in [NAMES, *clean(30)])]))
    assert (table.rows.columns, table.rows.height) == (NAMES, 30)


def test_a_title_over_numbers_lined_up_with_spaces(load):
    body = "".join(f"  {n}.5  {n % 7}.25  3.{n}  1.0  2.0\n" for n in range(20))
    assert load(" Hilltop\n 12.5 44.25 310 m\n" + body).rows.shape == (20, 5)


def test_the_header_line_overrules(load):
    content = "a,b\n1,2\n\n7,8\n3,4\n5,9\n"
    assert load(content, header_line=4).rows.to_dict(as_series=False) == {"7": [3, 5], "8": [4, 9]}
    with pytest.raises(InputError, match="header_line=3"):
        load(content, header_line=3)


CONDITIONS = {
    ("site=huế",): lambda row: row[0] == "Huế",
    ("Site != Vinh", "level>=50"): lambda row: row[0] != "Vinh" and int(row[3]) >= 50,
    ("site=Vinh", "site=Huế"): lambda row: row[0] != "Hà Nội",
    ("day<2024-03-04",): lambda row: row[1] < "04",
    ("day=02/03/2024", "flow<=5.5"): lambda row: row[1][:2] == "02" and float(row[2]) <= 5.5,
}


@pytest.mark.parametrize("where", CONDITIONS)
def test_conditions_agree_whole_in_parts_and_piped(load, tmp_path, small_blocks, where):
    rows, options = clean(500), ReadOptions(where=where)
    content, every = text([NAMES, *rows]), load(text([NAMES, *rows]))
    expected = every.values.filter(pl.Series(map(CONDITIONS[where], rows)))
    assert load(content, where=where).values.equals(expected)
    parts = plan_parts(tmp_path / "t.csv", options).parts
    assert pl.concat(read_part(part).values for part in parts).equals(expected)
    piped = stream_tables(io.BytesIO(content.encode()), options, every.schema)
    assert pl.concat(table.values for table in piped).equals(expected)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site=Vihn", 'Did you mean "Vinh"'),
        ("site!=Vihn", 'Did you mean "Vinh"'),
        ("sight=Vinh", 'column of t.csv named "sight"'),
        ("level>900", "No row of t.csv has"),
        ("level>high", "is not a number"),
        ("site>A", "neither numbers nor dates"),
        ("site", "a sign"),
    ],
)
def test_a_condition_that_cannot_be_met_says_why(load, where, message):
    with pytest.raises(InputError, match=message):
        load(text([NAMES, *clean(40)]), where=where)


def test_a_condition_does_not_bring_totals_back(load):
    table = load("k,a\nx,15.5\ny,20.1\nz,4.25\nw,31\n,70.85\n", where="a>10")
    assert table.values["a"].to_list() == [15.5, 20.1, 31]


COUNTS = [41, 57, 38, 62, 49, 53, 44, 60, 35, 51, 47, 58]
REGIONS = [f"R{at},{n}\n" for at, n in enumerate(COUNTS)]
HOURS = "".join(f"2024-01-01T{at:02}:00,{n / 7:.2f}\n" for at, n in enumerate(COUNTS))
PUBLISHED = {
    "a total among its rows": "".join(["a,n\n", *REGIONS[:5], "México,595\n", *REGIONS[5:]]),
    "a total and an average": "".join(["a,n\n", *REGIONS, "Toplam,595\nOrtalama,49.6\n"]),
    "a total with unlisted cases": "".join(["a,n\nTotal,610\n", *REGIONS]),
    "a source with commas": "".join(["a,n\n", *REGIONS, "\nSource: Office, Lyon, table 3.\n"]),
    "notes under a rule": "".join(["a,n\n", *REGIONS, "---\nDataset: deaths\nBy: state\n"]),
    "a long name without values": "".join(
        ["a,n\n", *REGIONS[1:], "Saint Kitts and Nevis Isles,\n"]
    ),
    "a place above its weather": "lat,lon,height,zone\n52.5,13.4,38,GMT\n\na,n\n" + HOURS,
    "a logger's details": "TOA5,CR1000,1234,Std.32\na,n\n" + HOURS,
    "sections": "a,n\n"
    + "".join(
        f"Section {at},\n{''.join(REGIONS[at : at + 4])}Razem {at},{sum(COUNTS[at : at + 4])}\n"
        for at in (0, 4, 8)
    ),
}


@pytest.mark.parametrize("form", PUBLISHED)
def test_layouts_of_publishers(load, form):
    table = load(PUBLISHED[form])
    assert (table.rows.columns, table.rows.height) == (["a", "n"], len(COUNTS))
