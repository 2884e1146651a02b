"""Cells in awkward forms give the clean table's values, and their look-alikes are left alone."""

from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.tables.read import load_table


@pytest.fixture
def read(load):
    """Save one column of cells beside another, and return its role and values."""

    def role_and_values(cells, name="x", **options):
        frame = pl.DataFrame({name: [str(cell) for cell in cells]}).with_columns(other=pl.lit("a"))
        table = load(frame.write_csv(), header=True, **options)
        return table.schema.columns[0].role, table.values[name].to_list()

    return role_and_values


def clock(s):
    return f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}"


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


DURATIONS = {
    "clock": (clock, 4_000),
    "past a day": (clock, 400_000),
    "minutes": (lambda s: f"{s // 60}:{s % 60:02}", 9_000),
    "songs": (lambda s: f"{s // 60}:{s % 60:02}", 400),
    "players": (lambda s: clock(s).removeprefix("00:"), 9_000),
    "python": (lambda s: str(timedelta(seconds=s)), 400_000),
    "pandas": (lambda s: f"{s // 86400} days {clock(s % 86400)}", 400_000),
    "words": (lambda s: f"{s // 3600}h {s // 60 % 60}m {s % 60}s".removeprefix("0h "), 9_000),
    "german": (lambda s: f"{s // 60} Min. {s % 60} Sek.", 4_000),
    "russian": (lambda s: f"{s // 60} мин {s % 60} с", 4_000),
    "iso": (lambda s: f"PT{s // 3600}H{s // 60 % 60}M{s % 60}S", 9_000),
}


@pytest.mark.parametrize("n_rows", [12, 700])
@pytest.mark.parametrize("form", DURATIONS)
def test_durations_are_seconds_whatever_their_heading(form, n_rows, read):
    write, longest = DURATIONS[form]
    seconds = np.random.default_rng(n_rows).integers(30, longest, n_rows).tolist()
    assert read([*map(write, seconds), "NA"]) == ("number", [*seconds, None])


def test_times_of_day_stay_times_unless_named_or_passed_as_durations(read):
    seconds = np.random.default_rng(0).integers(6 * 3600, 20 * 3600, 50).tolist()
    assert read(map(clock, seconds))[0] == "date"
    assert read(map(clock, range(0, 3000, 60)))[0] == "date"
    assert read([clock(s // 8) for s in seconds], "start")[0] == "date"
    assert read(map(clock, seconds), "Dauer") == ("number", seconds)
    assert read(map(clock, seconds), numeric="x") == ("number", seconds)
    assert read(["7:30", "8:12", "9:05"], "hours_worked")[1] == [27_000, 29_520, 32_700]
    assert read([f"{n} m" for n in range(3, 40, 2)])[1] == list(range(3, 40, 2))


def test_durations_are_known_by_their_shape(read):
    rng = np.random.default_rng(0)
    waits = rng.exponential(4 * 3600, 300).astype(int).clip(0, 86_000).tolist()
    assert read(["?"] * 30 + [*map(clock, waits)])[1][30:] == waits
    night = (rng.integers(22 * 3600, 30 * 3600, 300) % 86_400).tolist()
    assert read(map(clock, night))[0] == "date"
    assert read(["59.25", "1:01.50", "1:00.75"])[1] == [59.25, 61.5, 60.75]
    assert read(["3m", "6m", "12m", "30d"] * 5)[0] == "category"
    assert read([*(n / 100 for n in range(1001, 1900, 50)), "12:30"])[1][-1] is None


def test_durations_are_shown_and_kept_as_written(tmp_path):
    seconds = [*np.random.default_rng(0).integers(120, 600, 59).tolist(), 3400]
    frame = pl.DataFrame({"call": map(clock, seconds)})
    result = rb.detect(frame, save=tmp_path / "m.rbm")
    assert result.rows["anomaly_reasons"][59].startswith(
        "call is 0:56:40; nearly all rows have 0:0"
    )
    assert result.rows["call"].equals(frame["call"])
    assert rb.apply(tmp_path / "m.rbm", frame[59:]).rows["anomaly_flag"].all()
    assert " to 0:56:40" in str(rb.inspect(frame).columns.row(0))
    assert load_table(frame.select(pl.all().str.to_time())).values["call"].to_list() == seconds


MONEY = {
    "both marks": lambda x: f"{abs(x):,.2f} {'CR' if x < 0 else 'DR'}",
    "credits": lambda x: f"{abs(x):,.2f}{'Cr' * (x < 0)}",
    "overdrawn": lambda x: f"£{abs(x):,.2f}{' Dr.' * (x < 0)}",
    "marks first": lambda x: f"{'Cr' if x < 0 else 'Dr'} {abs(x):.2f}",
    "rupees": lambda x: f"Rs. {abs(x):,.2f} {'Cr' if x < 0 else 'Dr'}",
    "naira": lambda x: f"NGN {x:,.2f}",
    "minus first": lambda x: f"{'-' * (x < 0)}KES{abs(x):.2f}",
    "minus last": lambda x: f"{abs(x):.2f}{'-' * (x < 0)}",
    "brackets": lambda x: f"(RM{-x:,.2f})" if x < 0 else f"RM{x:,.2f}",
    "rand": lambda x: f"R {x:,.2f}".replace(",", " "),
    "rupiah": lambda x: f"Rp{european(x)}",
    "forint": lambda x: f"{european(x)} Ft",
    "soles": lambda x: f"S/ {x:.2f}",
    "code and sign": lambda x: f"{'-' * (x < 0)}MXN ${abs(x):,.2f}",
    "unlisted": lambda x: f"Nfk {x:,.2f}",
}


def amounts(n_rows):
    rng = np.random.default_rng(n_rows)
    return (rng.lognormal(7, 1, n_rows) * np.resize([1, 1, -1], n_rows)).round(2).tolist()


@pytest.mark.parametrize("n_rows", [9, 600])
@pytest.mark.parametrize("form", MONEY)
def test_money_is_read_with_its_sign(form, n_rows, read):
    assert read(map(MONEY[form], amounts(n_rows))) == ("number", amounts(n_rows))


@pytest.mark.parametrize("form", ["UGX {}", "Rs.{}", "Rs {:,}/-", "Fr. {}.-", "{} Cr", "R {}"])
def test_whole_sums(form, read):
    sums = np.random.default_rng(0).integers(50, 9000, 40).tolist()
    assert read(map(form.format, sums)) == ("number", sums)


@pytest.mark.parametrize(
    "form",
    [
        "A-{:05}",
        "INV {}",
        "CAD-{}",
        "RM{}",
        "R{}",
        "rs{}",
        "DR {}",
        "USD {:06}",
        "v1.{}",
        "Top {}",
        "Rm {}",
    ],
)
def test_codes_are_not_money(form, read):
    numbers = np.random.default_rng(0).integers(1000, 9000, 40).tolist()
    assert read(map(form.format, numbers))[0] != "number"


def test_mixed_currencies_get_a_warning(load):
    notes = load("paid,n\nNGN 5.20,1\nKES 17.00,2\nNGN 9.75,2\n").notes
    assert [note.level for note in notes if note.kind == "mixed-units"] == ["warning"]


@pytest.mark.parametrize("separator", [",", ", ", ";", " "])
@pytest.mark.parametrize("most", [2, 4])
def test_tick_lists_are_categories(separator, most, read):
    rng = np.random.default_rng(0)
    ticks = (sorted(rng.permutation(5)[: rng.integers(1, most + 1)] + 1) for _ in range(150))
    answers = [separator.join(map(str, each)) for each in ticks]
    assert read(answers) == ("category", answers)


@pytest.mark.parametrize("cells", ["1 1,5 2 2,5 3 3,5", "1,3 1,7 2 2,3 2,7 3,3", "1,2 1,4 1,7 1,9"])
def test_decimal_commas_are_not_tick_lists(cells, read):
    assert read(cells.split() * 3)[1] == [float(c.replace(",", ".")) for c in cells.split()] * 3


def test_numbers_with_many_kinds_of_stray_are_numbers(read):
    heights = np.random.default_rng(0).integers(58, 78, 372).tolist()
    strays = [f"{feet}'{inches}" for feet in (4, 5, 6, 7) for inches in range(7)]
    assert read([*heights, *strays]) == ("number", [*heights, *[None] * 28])
    assert read([*heights, *(f"V{n}" for n in range(28))])[0] != "number"


def test_twelve_hour_clocks_and_the_end_of_the_day(read):
    cells = ["7:10 a.m.", "12:05 A.M.", "3:00 p. m.", "9 pm", "24:00", "14h30"]
    assert read(cells)[1] == [time(7, 10), time(0, 5), time(15), time(21), time(0), time(14, 30)]
    stamps = read(["2024-12-31 23:00:00", "2024-12-31 24:00:00", "2025-01-01 1:00 a.m."])[1]
    assert stamps == [datetime(2024, 12, 31, 23) + timedelta(hours=n) for n in range(3)]


def test_numbers_are_dates_only_on_firm_evidence(read):
    rng = np.random.default_rng(0)
    whole, cents = rng.integers(30_000, 50_000, 60), rng.uniform(30_000, 50_000, 60).round(2)
    for name in ("revenue_per_day", "sales_to_date", "steps_day", "doanh thu ngày"):
        assert read(whole, name)[0] == read(cents, name)[0] == "number"
    assert read(cents, "date")[0] == "number"
    assert read([*whole, *(f"x{n}" for n in range(1000, 1012))], "zip")[0] != "date"
    assert read(whole * 7 + 20_000_000, "date")[0] != "date"
    assert read([45321, 45400], "order_date")[1][0] == date(2024, 1, 30)
    assert read(range(45321, 45330), "visit_day")[1][0] == date(2024, 1, 30)
    assert read(["2024-01-29", "2024-02-03", 45321, 45322] * 3)[1][2] == date(2024, 1, 30)


SQL_FORMS = MONEY | {
    "clock": lambda x: clock(int(abs(x) * 30)),
    "minutes": lambda x: f"{int(abs(x)) // 60}:{int(abs(x)) % 60:02}",
    "placeholder": lambda x: "-999" if x < 0 else f"{x:.2f}",
    "named": lambda x: "77" if x < 0 else "refused" if x > 3000 else f"{x:.2f}",
    "initials": lambda x: f"{abs(x):.2f} {'SH'[x < 0]}",
    "category": lambda x: "Refused" if x < 0 else "ab"[x > 1000],
}


@pytest.mark.parametrize("form", SQL_FORMS)
def test_sql_reads_cells_as_the_model_does(form, database):
    cells = [*map(SQL_FORMS[form], amounts(90)), "NA"]
    frame = pl.DataFrame({"x": cells, "y": ["ab"[x > 1000] for x in [*amounts(90), 0]]})
    named = [77, "refused"] if form in ("named", "category") else []
    model = rb.classify(frame, target="y", method="c45", folds=2, missing=named).model
    expected = rb.apply(model, frame).rows["probability_b"]
    assert expected.n_unique() > 1
    database.load_frame("t", frame[["x"]])
    _, rows = database.run(rb.export(model, to="sql", table="t").text)
    np.testing.assert_allclose([row[-1] for row in rows], expected)


@pytest.mark.parametrize(("debit", "credit"), [(" S", " H"), ("D", "C")])
def test_a_ledgers_initials_are_signs(load, debit, credit):
    amounts = [(-1 if at % 7 == 2 else 1) * (at * 13 + 0.25) for at in range(40)]
    cells = [f"{abs(x):.2f}".replace(".", ",") + (credit if x < 0 else debit) for x in amounts]
    table = load("konto;umsatz\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert table.values["umsatz"].to_list() == amounts
    later = load(f"konto;umsatz\na;5,00{credit}\n", schema=table.schema)
    assert later.values["umsatz"].to_list() == [-5]


def test_one_initial_alone_is_a_unit(load):
    assert load("temp\n20.50 C\n21.25 C\n19.00 C\n").values["temp"].to_list() == [20.5, 21.25, 19]


@pytest.mark.parametrize("form", ["2024年3月{}日", "2024년 03월 {:02}일"])
def test_east_asian_dates(load, form):
    table = load("a,x\n" + "".join(f"{form.format(day)},1\n" for day in range(1, 20)))
    assert table.values["a"].cast(str).to_list() == [f"2024-03-{day:02}" for day in range(1, 20)]


def test_a_stopwatch_runs_past_24(load):
    seconds = [*range(960, 1440, 7), 1450, 1475]
    table = load("Zeit\n" + "".join(f"{x // 60}:{x % 60:02}\n" for x in seconds))
    assert table.values["Zeit"].to_list() == seconds
