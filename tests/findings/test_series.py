"""Episodes and gaps: planted ones, their innocent look-alikes, and naive twins."""

from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from benchmarks.logs import NOISES, judged
from rarebird.findings.finders import Context
from rarebird.findings.series import logs, scan
from rarebird.jobs.findings import find_in_table
from rarebird.reports.detect.timeline import episode_chart, timeline_charts
from rarebird.tables.read import load_table

N = 2_000
HOURS = np.arange(N)
DAILY = 10 * np.sin(HOURS * 2 * np.pi / 24)


def times(n_rows=N, start=datetime(2024, 5, 6), step=timedelta(hours=1)):
    return [start + at * step for at in range(n_rows)]


def noise(n_rows=N, seed=0):
    return np.random.default_rng(seed).normal(90, 1, n_rows).round(3)


def log(values=None, stamps=None):
    values = noise(len(stamps)) if values is None else values
    return pl.DataFrame({"timestamp": stamps or times(len(values)), "value": values})


def found(frame, notes=None):
    table = load_table(frame)
    notes = [] if notes is None else notes
    context = Context(finders=("series",), schema=table.schema, n_rows=frame.height, notes=notes)
    return find_in_table(table, context)


def changed(values, start, stop, change):
    values = values.copy()
    values[start:stop] = change(values[start:stop])
    return values


@pytest.mark.parametrize(
    ("start", "stop", "change", "words"),
    [
        (700, 701, lambda v: 130, "rose from about 90 to 130 at 2024-06-04 04:00"),
        (700, 900, lambda v: v - 88, "fell from about 90 to about 1.9 between 2024-06-04 04:00"),
        (700, 900, lambda v: np.where(np.arange(200) == 150, 2, v - 40), "from about 90 to 2 "),
        (700, 800, lambda v: v + 4, "rose from about 90 to about 94"),
        (700, 900, lambda v: 90 + 5 * (v - 90), "more erratic"),
        (700, 900, lambda v: 90 + (v - 90) / 10, "steadier"),
        (700, 740, lambda v: 90.5, "stuck at 90.50"),
        (700, N, lambda v: 90.5, "stuck at 90.50"),
    ],
)
def test_an_episode_is_one_finding_with_its_rows(start, stop, change, words):
    (episode,) = found(log(changed(noise(), start, stop, change)))
    planted = set(range(start + 1, stop + 1))
    assert words in episode.summary
    assert len(planted ^ set(episode.rows)) <= 0.3 * len(planted)


@pytest.mark.parametrize("base", [noise(), np.full(N, 90.0)])
def test_a_lasting_shift_is_told_where_it_starts(base):
    (episode,) = found(log(changed(base, 1_200, N, lambda v: v + 10)))
    assert "rose from about 90 to about 100 from" in episode.summary
    assert abs(episode.rows[0] - 1_201) <= 3


@pytest.mark.parametrize(("n_rows", "size"), [(4_000, 7), (100, 10)])
def test_a_lone_spike_is_seldom_missed(n_rows, size):
    logs_with = [changed(noise(n_rows, seed), 60, 61, lambda v: 90 + size) for seed in range(10)]
    assert sum([61] in [each.rows for each in found(log(values))] for values in logs_with) >= 9


@pytest.mark.parametrize("seed", range(3))
def test_a_spike_shows_in_a_series_that_wanders_much_further(seed):
    walk = (noise(seed=seed) - 90).cumsum()
    (episode,) = found(log(changed(walk, 700, 701, lambda v: v + 14)))
    assert episode.rows == [701]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (changed(noise() - 36, 700, 701, lambda v: 5_000), "from about 54 to 5000"),
        (changed(noise() + HOURS - 85, 700, 701, lambda v: 1_500), "from about 700 to 1500"),
        (changed(noise(), 700, 701, lambda v: 900).cumsum(), "increase in value rose from about 9"),
        (changed(noise().cumsum(), 700, N, lambda v: v - v[0]), "increase in value fell"),
    ],
    ids=["huge", "trend", "meter", "reset"],
)
def test_a_jump_is_told_against_the_level_just_before(values, words):
    (episode,) = found(log(values))
    assert (episode.rows, words in episode.summary) == ([701], True)


def test_a_steady_meter_has_no_episode_over_a_hole():
    frame = log(HOURS * 0.1).with_columns(other=noise())
    assert [each.kind for each in found(pl.concat([frame[:500], frame[600:]]))] == ["gap"]


def test_a_drop_shows_beneath_frequent_spikes():
    values = noise() + 60 * (np.random.default_rng(1).random(N) < 0.08)
    (episode,) = found(log(changed(values, 1_700, N, lambda v: v - 35)))
    assert "fell" in episode.summary


def test_ordinary_rain_is_no_episode_but_a_flood_is():
    rng = np.random.default_rng(0)
    years = [((rng.random(730) < 0.1) * rng.gamma(0.6, 0.4, 730)).round(2) for _ in range(10)]
    assert sum(bool(found(log(rain))) for rain in years) <= 1
    assert 301 in found(log(changed(years[0], 300, 301, lambda v: 40)))[0].rows


def days(values):
    dates = np.datetime64("2020-01-01") + np.arange(len(values))
    return pl.DataFrame({"date": dates, "value": values})


def test_a_wet_season_is_no_episode_but_a_flood_in_it_is():
    rng = np.random.default_rng(0)
    season = (1 + np.cos(np.arange(1_000) / 365 * 2 * np.pi)) / 2
    rain = ((rng.random(1_000) < 0.8 * season**4) * rng.gamma(0.6, 0.3 + season)).round(2)
    assert found(days(rain)) == []
    (flood,) = found(days(changed(rain, 380, 381, lambda v: 60)))
    assert 381 in flood.rows


def test_a_level_that_returns_each_year_is_a_season():
    day = np.arange(730)
    is_monsoon = (day % 365 > 160) & (day % 365 < 200)
    assert found(days(noise(730) + 40 * is_monsoon)) == []
    assert len(found(days(noise(730) + 40 * is_monsoon * (day > 365)))) == 1


def test_a_wild_answer_to_a_survey_is_no_episode():
    seconds = 1_700_000_000 + np.random.default_rng(0).integers(1, 90_000, N).cumsum()
    heights = changed(noise(), 900, 901, lambda v: 11_111)
    assert found(pl.DataFrame({"timestamp": seconds, "height": heights})) == []


def test_columns_that_go_blank_together_are_one_gap():
    runs = {"a": (700, 740), "b": (701, 740), "c": (900, 940)}
    columns = {name: changed(noise(), *run, lambda v: np.nan) for name, run in runs.items()}
    gaps = found(pl.DataFrame({"timestamp": times(), **columns}))
    assert [(gap.columns, gap.rows[0]) for gap in gaps] == [(("a", "b"), 701), (("c",), 901)]


def test_a_run_of_blanks_is_a_gap_unless_it_is_a_habit():
    (gap,) = found(log(changed(noise(), 700, 740, lambda v: np.nan)))
    assert (gap.kind, gap.rows) == ("gap", list(range(701, 741)))
    for blank in (HOURS % 24 < 10, HOURS < 300, noise(seed=1) > 90):
        assert found(log(np.where(blank, np.nan, noise()))) == []


def test_a_sensor_that_falls_silent_is_a_gap_unless_all_end_when_they_will():
    def sensors(*lengths):
        return pl.concat(
            log(noise(n, at)).with_columns(sensor=pl.lit(f"S{at}")) for at, n in enumerate(lengths)
        )

    (gap,) = found(sensors(500, 499, 300, 500))
    assert gap.summary.startswith('for sensor "S2", there is no row after')
    assert found(sensors(500, 400, 300, 200)) == []


def test_a_missing_daily_peak_is_an_episode_though_its_values_are_common():
    (episode,) = found(log(changed(noise() + DAILY, 720, 732, lambda v: v - 2 * DAILY[720:732])))
    assert "low for the time of day" in episode.summary


@pytest.mark.parametrize(
    "values",
    [
        noise() + 50 * (HOURS % 24 == 3),
        noise() - 40 * (HOURS // 24 % 7 >= 5),
        (noise() - 40 * (HOURS // 24 % 7 >= 5))[:400],
        noise() * (HOURS % 24 >= 10),
        noise() + HOURS / 10,
        noise().cumsum(),
        np.full(N, 5.0),
    ],
    ids=["nightly job", "weekends", "two weekends", "off at night", "trend", "meter", "constant"],
)
def test_habits_are_no_episodes(values):
    assert found(log(values).with_columns(other=noise(len(values), 1))) == []


def test_noise_seldom_has_findings():
    rng = np.random.default_rng(5)
    logs_of_noise = [log(make(rng, n)) for make in NOISES.values() for n in (150, 400, 1_000) * 3]
    assert sum(bool(found(each)) for each in logs_of_noise) <= 3


def test_entities_and_columns_are_judged_apart_in_any_order():
    parts = []
    for at in range(4):
        heat, load = noise(seed=at) + 30 * at, noise(seed=10 + at)
        if at == 1:
            heat[500:520] += 30
            load[505:520] -= 20
        parts.append(log(heat).with_columns(load=load, sensor=pl.lit(f"S{at}")))
    frame = pl.concat(parts).with_row_index("id", 1).sample(fraction=1, shuffle=True, seed=0)
    (episode,) = found(frame)
    assert (episode.entity, set(episode.columns)) == ("S1", {"value", "load"})
    assert set(frame["id"].gather([row - 1 for row in episode.rows])) == set(range(2_501, 2_521))


def test_irregular_and_unix_times():
    seconds = 1_700_000_000 + np.random.default_rng(0).integers(1, 600, N).cumsum()
    frame = pl.DataFrame({"timestamp": seconds, "value": changed(noise(), 50, 60, lambda v: 2)})
    (episode,) = found(frame)
    assert episode.span[0].year == 2023
    assert episode.rows == list(range(51, 61))


def test_one_of_many_series_is_found_and_a_note_says_how():
    values = changed(noise(30_000), 12_340, 12_346, lambda v: v + 40)
    sensors = [f"S{at // 100}" for at in range(30_000)]
    notes = []
    (episode,) = found(log(values, times(100) * 300).with_columns(sensor=pl.Series(sensors)), notes)
    assert episode.entity == "S123"
    assert [note.kind for note in notes] == ["series-bounded"]


def test_a_ledger_has_no_episodes():
    rng = np.random.default_rng(0)
    days = [date(2024, 1, 1) + timedelta(int(day)) for day in np.sort(rng.integers(300, size=N))]
    amounts = changed(rng.lognormal(4, 1, N), 500, 510, lambda v: 100 * v).round(2)
    vendors = [f"V{at}" for at in rng.integers(20, size=N)]
    assert found(pl.DataFrame({"date": days, "vendor": vendors, "amount": amounts})) == []


def test_remedians_and_peaks_match_naive_twins():
    values = changed(noise() - 90, 300, 330, lambda v: v + 12)

    def remedian(at, width):
        third = width // 3
        return (
            np.median([remedian(at + k * third, third) for k in (-1, 0, 1)])
            if third
            else values[at]
        )

    smooth = scan.smoothed(values, 27)[27]
    assert smooth[280:350].tolist() == [remedian(at, 27) for at in range(280, 350)]
    usual = sorted(max(values[at : at + 50]) for at in range(0, N, 50))[29]
    (episode,) = found(log(values))
    assert episode.rows == [at + 1 for at in range(N) if values[at] > 2 * usual]


def test_holes_match_a_naive_twin():
    lost = {*range(100, 130), 700, *range(1_500, 1_504)}
    stamps = [stamp for at, stamp in enumerate(times()) if at not in lost]
    naive = {(a, b) for a, b in pairwise(stamps) if b - a > timedelta(hours=1)}
    gaps = found(log(stamps=stamps))
    assert {gap.span for gap in gaps} == naive
    assert gaps[0].summary.endswith("though one comes every hour: 30 are missing")


def office(stamps):
    return [stamp for stamp in stamps if stamp.weekday() < 5 and 8 <= stamp.hour < 18]


def local(start, zone):
    utc = pl.Series(times(start=start, step=timedelta(minutes=30))).dt.replace_time_zone("UTC")
    return utc.dt.convert_time_zone(zone).dt.replace_time_zone(None).to_list()


DAYS = times(1_200, step=timedelta(days=1))
INNOCENT = {
    "office hours": office(times()),
    "ten days of office hours": office(times(240)),
    "a holiday": [stamp for stamp in office(times()) if stamp.date() != date(2024, 5, 27)],
    "weekdays": [day for day in DAYS if day.weekday() < 5],
    "every August": [day for day in DAYS if day.month != 8],
    "spring": local(datetime(2024, 3, 1), "Europe/Berlin"),
    "autumn": local(datetime(2024, 10, 20), "America/New_York"),
    "months": [datetime(2000 + at // 12, at % 12 + 1, 1) for at in range(100)],
    "newest first": times()[::-1],
    "drop-outs": [stamp for stamp, kept in zip(times(), noise() > 88.7, strict=True) if kept],
}


@pytest.mark.parametrize("name", INNOCENT)
def test_what_is_always_empty_is_no_gap(name):
    assert found(log(stamps=INNOCENT[name])) == []


def test_a_hole_in_office_hours_counts_only_those():
    stamps = office(times())
    (gap,) = found(log(stamps=stamps[:147] + stamps[152:]))
    assert gap.summary.endswith("5 are missing")


def test_repeats_and_steps_back():
    stamps = times()
    (repeat,) = found(log(stamps=stamps[:500] + stamps[499:]))
    assert (repeat.rows, repeat.summary[:25]) == ([500, 501], "2 rows have the same time")
    (back,) = found(log(stamps=stamps[:500] + stamps[490:]))
    assert back.rows == [500, 501]
    assert back.summary.endswith("so that 10 times come twice")


def fleet():
    stamps = times(300) + times()[320:]
    parts = [
        log(noise(len(stamps), at), stamps).with_columns(host=pl.lit(f"h{at}")) for at in range(3)
    ]
    frame = pl.concat(parts)
    return frame.with_columns(value=changed(frame["value"].to_numpy(), 900, 930, lambda v: v - 50))


@pytest.mark.parametrize("piece_rows", [10**6, 2_500, 1_500])
def test_a_shared_hole_is_told_once_however_the_table_is_cut(monkeypatch, piece_rows):
    monkeypatch.setattr(logs, "PIECE_ROWS", piece_rows)
    frame = fleet()
    episode, gap = found(frame)
    assert episode.rows == list(range(901, 931))
    assert gap.summary.startswith('for host "h0" and 2 others, there is no row')


def test_streaming_finds_the_same_and_the_timeline_is_drawn(tmp_path):
    fleet().write_csv(path := tmp_path / "log.csv")
    results = rb.detect(path), rb.detect(path, stream=True, out=tmp_path / "out.csv")
    kept = [each.findings.filter(pl.col("kind").is_in(["episode", "gap"])) for each in results]
    assert kept[0].height == 2
    assert kept[0].equals(kept[1])
    assert not {"low", "relation", "row"} & set(results[0].findings["kind"])
    (chart,) = timeline_charts(results[1].ranked_findings)
    assert chart.title == 'value of host "h0"'
    line = next(each.detail for each in results[0].ranked_findings if each.kind == "episode")
    assert line.whole["value"].min() == line.near["value"].min() == fleet()["value"].min()
    assert episode_chart(line).spec["layer"]


def test_odd_cells_within_an_episode_are_not_told_again():
    result = rb.detect(log(changed(noise(), 700, 704, lambda v: v + np.array([40, 55, 70, 45]))))
    assert result.findings["kind"].to_list() == ["episode"]
    assert result.findings["summary"][0].startswith("rows 701 to 704: ")
    assert set(result.cells["row"]) == {701, 702, 703, 704}


def test_the_measure_joins_near_rows_and_refuses_long_episodes():
    rows = [10, 60, 111, *range(400, 600)]
    assert judged(rows, [(55, 58), (450, 460)], 1_000).tolist() == [1, 3, 1, 2]


@pytest.mark.parametrize(
    ("value", "kind", "words"),
    [(-9999, "placeholder", "a placeholder?"), (901.23, "episode", "decimal point in 90.123?")],
)
def test_a_wrong_cell_in_a_log_is_one_finding_that_names_its_slip(value, kind, words):
    findings = rb.detect(log(changed(noise(), 700, 701, lambda _: value))).findings
    assert findings["kind", "rows"].rows() == [(kind, [701])]
    assert words in findings["summary"][0]


def test_a_placeholder_does_not_hide_what_another_column_did_meanwhile():
    frame = log(changed(noise(), 700, 703, lambda _: -9999))
    frame = frame.with_columns(flow=changed(noise(seed=1), 700, 703, lambda _: [86, 86.01, 86.02]))
    assert rb.detect(frame).findings["summary"].str.contains("flow").any()


def test_a_run_of_slips_is_one_finding_though_some_go_unnamed():
    findings = rb.detect(log(changed(noise(), 700, 706, lambda v: v * 10))).findings
    assert findings["kind"].to_list() == ["episode"]
    assert "a slipped decimal point" in findings["summary"][0]
