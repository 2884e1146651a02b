"""What saves time in reading must agree with the slow, obvious way."""

import re
import unicodedata

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.tables import dates
from rarebird.tables.inference import number_formats
from rarebird.tables.text import NFC_STABLE


def test_letters_that_skip_normalising_never_change():
    letters = re.findall(f"[{NFC_STABLE}]", "".join(map(chr, range(0xD800))))
    joining = {unicodedata.normalize("NFD", chr(code))[1:2] for code in range(0xD800)}
    assert not any(map(unicodedata.combining, letters))
    assert joining.isdisjoint(letters)
    assert all(unicodedata.is_normalized("NFC", letter) for letter in letters)


@pytest.mark.parametrize("form", ["{}", "{}e-3", "{} m2", "{}/-", "Dr kr {}.00", "{} F CFA"])
def test_wordy_text_is_ruled_out_only_if_parsing_would(form, monkeypatch):
    others = ["inf", "no", "3 of 4", "2024-01-02", "not at all", "1:30", "n.k."]
    columns = [
        number_formats.NumericText(pl.Series([*map(form.format, range(n)), *others[:k] * 4]))
        for n, k in ((3, 7), (3, 1), (8, 2), (27, 7), (28, 7), (200, 7), (400, 7))
    ]
    quick = [number_formats.are_numbers(cells) for cells in columns]
    monkeypatch.setattr(number_formats, "_are_too_wordy", lambda _: False)
    assert quick == [number_formats.are_numbers(cells) for cells in columns]
    assert set(quick) == {True, False}


def test_a_profile_counts_as_numpy_does():
    rng = np.random.default_rng(0)
    x, label = rng.lognormal(size=500).round(1), rng.choice(["a", "b"], 500, p=[0.8, 0.2])
    x[::7] = np.nan
    profile = rb.inspect(pl.DataFrame({"x": x, "y": label}), label="y").profiles[0]
    edges, filled = profile.histogram.edges, x[~np.isnan(x)]
    naive = [np.histogram(x[label == y].clip(edges[0], edges[-1]), edges)[0] for y in "ab"]
    assert np.array_equal(profile.histogram.counts, naive)
    assert profile.histogram.beyond == np.sum((filled < edges[0]) | (filled > edges[-1])) > 0
    assert profile.distinct == len(set(filled))
    assert profile.values.endswith(f"median {np.median(filled):g}")


@pytest.mark.parametrize("first", ["2024-03-04T05:06:07.123Z", "2024-03-04 05:06:07+02:00"])
def test_iso_timestamps_are_read_as_any_others_are(first):
    days = ["2024-03-04T", "2024-02-30 ", "9999-12-31T", "3/4/24 ", "13.04.2024, ", "1.2.10 ", ""]
    days += ["Mon, 5th Feb 2024 ", "5 févr. 2024 ", "Jan 5 ", "2024年1月5日 ", "20240105 "]
    clocks = ["", "24:00", "1:05 PM", "05:06:07.1234567Z", "05:06:07Z", "23:59:60Z", "25:00"]
    clocks += ["05:06:07+02:00", "05:06:07.5-03:00", "12:00:00 2024", "10h30", "9:30 cet", "2 pm"]
    text = pl.Series([first, None, *(day + clock for day in days for clock in clocks)])
    (whole,) = dates.parse_in_orders(text, "dmy")
    assert dates.parse_dates(text, "dmy").to_list() == whole.to_list()
    assert whole.count() > 50
