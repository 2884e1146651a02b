"""Finding the numbers, such as -999, that a table writes where it has no value.

A placeholder recurs, lies far outside the rest of its column, and either looks like a code or is
shared by several columns. The whole table is the evidence, so the order of its rows plays no part.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.tables.headings import MONEY, PRICES
from rarebird.tables.vocabulary import is_named, is_only

_SAMPLE_ROWS = 256
_NINES = re.compile(
    r"9|-?9+[6-9](?:\.9+)?|-9(?:\.9+)?|-[78]|-?(?:7{3,}|8{3,}|[67]999)|-(?:66+|77|88|1111+|999\.25)"
    r"|-?3276[78]|-?3276\.[78]|65535|6553\.5|-?214748364[78]|4294967295|-?[0-9.]+e\+(?:[2-9].|...)"
)
_MONEY = MONEY | PRICES | {"balance", "credit", "refund", "discount", "subtotal"}
_ROUND = re.compile(r"-[1-9]00+|-1")


class _Tally(NamedTuple):
    """A column's distinct values in order, rounded but for the suspects, and their counts."""

    values: Floats
    counts: Floats


class _Sighting(NamedTuple):
    """A value that stands apart in a column. If not `alone`, it needs other columns' support."""

    column: str
    n_cells: int
    alone: bool


def find_placeholders(
    parts: Callable[[], Iterable[pl.DataFrame]], *, lone: bool = False
) -> dict[float, dict[str, int]]:
    """Return each placeholder, with its count in each column where it is one.

    `parts` yields a table's columns of numbers, a run of rows at a time, and is called again
    only on suspicion. With `lone`, a value such as -999 or 1e36 need not recur.
    """
    suspects: dict[str, set[float]] = defaultdict(set)
    n_rows = 0
    for frame in parts():
        n_rows += frame.height
        for name, value in _suspects(frame):
            suspects[name].add(value)
    if not suspects:
        return {}
    tallies: dict[str, _Tally] = {}
    for frame in parts():
        for name, values in suspects.items():
            tallies[name] = _tallied(frame.get_column(name), values, tallies.get(name))
    sightings = defaultdict(list)
    for name, tally in tallies.items():
        for value in sorted(suspects[name]):
            if sighting := _sighting(name, value, tally, suspects[name]):
                sightings[value].append(sighting)
    return {
        value: {each.column: each.n_cells for each in found}
        for value, found in sorted(sightings.items())
        if _is_code(value, found, n_rows, lone)
    }


def _digits(value: float) -> str:
    """Spell a value without the error of single precision."""
    return f"{value:.10g}" if value % 1 == 0 else f"{value:.7g}"


def _looks_coded(value: float) -> bool:
    text = _digits(value)
    return bool(_NINES.fullmatch(text) or _ROUND.fullmatch(text))


def _is_blatant(value: float) -> bool:
    return (value < -99 or value >= 1e20) and bool(_NINES.fullmatch(_digits(value)))


def _suspects(frame: pl.DataFrame) -> Iterator[tuple[str, float]]:
    """Yield what may be placeholders, from each column's extremes and a sample of its rows."""
    if frame.is_empty():
        return
    # Polars would take some names for patterns.
    names, frame = frame.columns, frame.clone()
    frame.columns = list(map(str, range(frame.width)))
    sample = frame[np.arange(0, frame.height, -(-frame.height // _SAMPLE_ROWS))].to_numpy()
    sample = np.sort(sample.astype(np.float64), axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(sample), axis=0) - 1, 0)
    places = np.arange(frame.width)
    lows, highs = sample[last // 50, places].tolist(), sample[last - last // 50, places].tolist()
    ends = ((pl.min(name).alias(f"-{name}"), pl.max(name)) for name in frame.columns)
    extremes = frame.select(chain.from_iterable(ends)).row(0)
    least, most = extremes[::2], extremes[1::2]
    shared = Counter(least + most)
    for at, name in enumerate(names):
        if least[at] is None:
            continue
        low, high = lows[at], highs[at]
        found = {least[at], most[at], low, high}
        if least[at] < 2 * low - high or most[at] > 2 * high - low:
            # A stray outlier may lie beyond the code, and one code beyond another.
            cells = frame.to_series(at).to_numpy()
            far = np.unique(cells[(cells < 2 * low - high) | (cells > 2 * high - low)])
            found.update(far[:8].tolist(), far[-8:].tolist())
        if any(map(_looks_coded, found)):
            distinct = np.unique(sample[: last[at] + 1, at])
            found.update(distinct[:4].tolist(), distinct[-4:].tolist())
        for value in found:
            is_shared = shared[value] >= 3 and 9 <= abs(value) < np.inf
            if (is_shared or _looks_coded(value)) and _may_stand_apart(sample[:, at], value):
                yield name, float(value)


def _may_stand_apart(sample: Floats, value: float) -> bool:
    shares = sample / value
    between = np.count_nonzero(
        (shares > (0 if value == -1 else 0.56)) & (shares < 0.7 + 0.29 * (value < 0))
    )
    return bool(between <= max(np.count_nonzero(shares <= 0.56) / 30, 2))


def _tallied(cells: pl.Series, suspects: set[float], earlier: _Tally | None) -> _Tally:
    values = cells.alias("").drop_nulls().cast(pl.Float64).to_numpy()
    values, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    # Twelve bits of each value are enough, and bound the tally of a file of any size.
    rounded = (values.view(np.int64) & -(2**40)).view(np.float64)
    rounded = np.where(np.isin(rounded, list(suspects)), np.nextafter(rounded, np.inf), rounded)
    values = np.where(np.isin(values, list(suspects)), values, rounded)
    if earlier:
        values, counts = np.r_[values, earlier.values], np.r_[counts, earlier.counts]
    distinct, places = np.unique(values, return_inverse=True)
    return _Tally(distinct, np.bincount(places, counts).astype(np.float64))


def _sighting(name: str, value: float, tally: _Tally, suspects: set[float]) -> _Sighting | None:
    """Judge one value against the rest of its column."""
    n_cells = int(tally.counts[tally.values == value].sum())
    if not n_cells:
        return None
    # Codes come in families: 997, 998 and 999; -7, -8 and -9; or -99 and 999.
    kin = [v for v in suspects if (v < 0 or v >= 999 if value < 0 else v > 0.7 * value or v <= -99)]
    is_rest = ~np.isin(tally.values, kin)
    # Mirrored, so that the code lies above the rest.
    sign = -1 if value < 0 else 1
    rest = _Tally(sign * tally.values[is_rest][::sign], tally.counts[is_rest][::sign])
    if len(rest.values) < 2:
        # A gauge that never worked, or never saw rain.
        is_code = _is_blatant(value) and not _is_money(name) and (np.abs(rest.values) < 99).all()
        return _Sighting(name, n_cells, True) if is_code else None
    size, (start, edge) = abs(value), _range_of(rest, n_cells)
    gap, spread = size - edge, (edge - start) or np.ptp(rest.values)
    is_only_negative = value < 0 and rest.values[-1] <= 0
    if not _looks_coded(value):
        apart, alone = gap >= 3 * spread and size >= 2 * edge, False
    elif value == -1:
        is_spike = n_cells > 3 * rest.counts[rest.values >= -1].sum()
        apart, alone = is_only_negative and is_spike and len(rest.values) >= 20, not _is_money(name)
    elif value < 0:
        is_far = (gap >= spread and size >= 1.5 * edge) or (size >= 999 and size >= 3 * edge)
        apart = is_far or is_only_negative or (edge <= 0 and size >= 99)
        has_nines = bool(_NINES.fullmatch(_digits(value)))
        is_telling = has_nines or gap >= spread or (is_only_negative and len(rest.values) >= 20)
        alone = is_telling and (not _is_money(name) or (has_nines and size >= 999))
    else:
        apart = gap >= spread and size >= (5 if _has_long_tail(rest, edge) else 1.8) * edge
        # A 9, or a carton of 96, is too ordinary to be a code on its own.
        is_telling = size >= 99 or (size > 9 and 99 in suspects)
        is_price = _is_money(name) or _end_in_nines(rest.values)
        alone = is_telling and (not is_price or size >= max(99_999, 100 * edge) or size >= 999_999)
    return _Sighting(name, n_cells, bool(alone)) if apart and gap > 0 else None


def _is_money(name: str) -> bool:
    """A refund of -200 or a payment of 9999 may recur, and be just what an auditor wants."""
    return is_named(name, _MONEY) or is_only(name, ("total",))


def _range_of(rest: _Tally, n_coded: int) -> Floats:
    """Return the least and greatest values, but for a few outliers."""
    ranks = rest.counts.cumsum()
    n_outliers = min(1 + n_coded // 10, 3 + ranks[-1] // 2_000, ranks[-1] // 20)
    return rest.values[np.searchsorted(ranks, [n_outliers + 1, ranks[-1] - n_outliers])]


def _has_long_tail(rest: _Tally, edge: float) -> bool:
    """Such a column thins out toward its top-code, so a gap below that says little."""
    ranks = rest.counts.cumsum()
    low, median, high = rest.values[np.searchsorted(ranks, ranks[-1] * np.array([0.25, 0.5, 0.75]))]
    return bool(edge - median > 4 * (high - low))


def _end_in_nines(values: Floats) -> bool:
    """Among 19.99, 49 and 199, the value 999 is one more price."""
    return bool((np.floor(values) % 10 == 9).mean() > 0.5)


def _is_code(value: float, found: list[_Sighting], n_rows: int, lone: bool) -> bool:
    """Two or three in thousands of rows are slips, which are for a detector to find."""
    n_cells = sum(each.n_cells for each in found)
    recurs = n_cells >= 20 or n_cells >= max(5, n_rows / 500) or n_cells >= max(3, n_rows / 50)
    # Price, subtotal and total repeat one another, so their agreement is no evidence.
    witnesses = [e for e in found if e.n_cells > 1 and not _is_money(e.column)]
    is_shared = len(witnesses) >= (2 if _looks_coded(value) else 3)
    if not _looks_coded(value):
        is_shared &= len({each.n_cells for each in witnesses}) > 1 or value < 0
    return (recurs or (lone and _is_blatant(value))) and (
        is_shared or any(each.alone for each in found)
    )
