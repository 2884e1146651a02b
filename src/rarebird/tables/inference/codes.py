"""Telling whole numbers that name things from those that measure, whatever the order of rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.sampling import strided_sample
from rarebird.tables.headings import CHANNELS, THINGS, Naming, mentions, naming, terms_of
from rarebird.tables.sample import SampledColumn, estimate_distinct

# Yields the table's other columns, which are drawn only as they are needed.
Others = Callable[[], Iterable[SampledColumn]]

# With fewer different values than this, the cells alone cannot tell.
_FEWEST_NAMES = 15
_COLUMNS_COMPARED = 40
# Years, months as 202401, days as 20240131, and Unix time in seconds and milliseconds.
_CALENDAR_RANGES = (
    (1700, 2100),
    (2400, 2650),
    (190001, 210012),
    (19e6, 21e6),
    (9e8, 2e9),
    (9e11, 2e12),
)


def are_named_codes(heading: str, values: pl.Series) -> bool:
    """Tell whether a heading settles it. Orders by "phone" are far shorter than phone numbers."""
    if naming(heading) != Naming.CERTAIN:
        return False
    return terms_of(heading)[-1] not in CHANNELS or 2 * (values >= 1_000).sum() > len(values)


def are_names(heading: str, column: SampledColumn, others: Others) -> bool:
    """Tell whether a column of whole numbers names things."""
    said = naming(heading)
    if said in (Naming.CERTAIN, Naming.QUANTITY):
        return are_named_codes(heading, column.filled)
    numbers = _WholeNumbers(column)
    if numbers.distinct[0] < 0 or len(numbers.distinct) < 3:
        return False
    if said < Naming.LIKELY and numbers.have_peak:
        return False
    if said > Naming.SILENT and numbers.distinct_share >= 0.9:
        return said == Naming.LIKELY or numbers.width > 2 or numbers.coverage > 0.5
    # "education_num" may be a rank and "dengue_num" a count, but "card_num" is neither.
    is_thing = said > Naming.SILENT and mentions(heading, THINGS)
    is_numbered = is_thing or (said == Naming.LIKELY and len(terms_of(heading)) > 1)
    if is_numbered and numbers.width >= 4 and not numbers.are_rounded:
        return True
    are_many = len(numbers.distinct) > 20 and (numbers.coverage > 0.3 or numbers.width == 3)
    if (is_thing or (is_numbered and are_many)) and not numbers.thin_out:
        first = numbers.distinct[0]
        is_numbering = said == Naming.LIKELY or first <= 1 or numbers.have_even_counts
        if is_numbering and (first > 0 or numbers.coverage == 1):
            return True
    if is_numbered and not numbers.thin_out and has_attributes(column, others, ordered=True):
        return True
    if numbers.are_calendar:
        return False
    if numbers.distinct_share > 0.5:
        return numbers.are_serial
    if len(numbers.distinct) < _FEWEST_NAMES or numbers.thin_out or numbers.are_rounded:
        return False
    if numbers.look_issued or numbers.have_uneven_counts:
        return True
    is_dense = numbers.coverage >= (0.3 if numbers.distinct[0] == 1 else 0.6)
    numbered = is_dense or (numbers.width >= 4 and (numbers.are_clumped or numbers.are_spread))
    return numbered and has_attributes(column, others, ordered=True)


class _WholeNumbers:
    """The different values of a column in rising order, and how often each occurs."""

    def __init__(self, column: SampledColumn) -> None:
        self.distinct, self.counts = np.unique(column.filled.to_numpy(), return_counts=True)
        self.distinct = self.distinct.astype(np.float64)
        self.gaps = np.diff(self.distinct)
        self.n_cells, self.share = len(column.filled), column.share
        self.distinct_share = estimate_distinct(self.counts, self.share) * self.share / self.n_cells

    @cached_property
    def _inner_gaps(self) -> Floats:
        tenth = len(self.gaps) // 10
        return self.gaps[tenth : len(self.gaps) - tenth]

    @property
    def coverage(self) -> float:
        """The share of the whole numbers that occur, away from the ends of the range."""
        return float(1 / self._inner_gaps.mean())

    @cached_property
    def width(self) -> int:
        """The number of digits that nearly all values have, or else 0."""
        spare = len(self.distinct) // 20
        low, high = (len(f"{self.distinct[at]:.0f}") for at in (spare, -1 - spare // 4))
        return low if low == high else 0

    @property
    def are_calendar(self) -> bool:
        """Whether all values could be years, dates, or times of day such as 1745."""
        first, last = self.distinct[[0, -1]]
        if 300 < last <= 2400 and (self.distinct % 100 < 60).all():
            return True
        return any(low <= first and last <= high for low, high in _CALENDAR_RANGES)

    @property
    def are_serial(self) -> bool:
        """Measurements that lie this close together would often be equal."""
        n_adjacent, n_ties = np.count_nonzero(self.gaps == 1), self.n_cells - len(self.distinct)
        if n_adjacent == self.n_cells - 1 and self.distinct[0] <= 1:
            return self.n_cells >= 10
        return bool(n_adjacent >= 99 and n_ties <= n_adjacent / 20)

    @property
    def thin_out(self) -> bool:
        """Whether values get rarer away from the commonest, as those of a measurement do."""
        if np.mean(self.counts > self.counts.max() / 1.5) > 0.7:
            return False
        middle = np.searchsorted(np.cumsum(self.counts), self.n_cells / 2)
        distance = np.abs(np.arange(len(self.counts)) - middle)
        return bool(np.corrcoef(distance, np.log(self.counts))[0, 1] < -0.45)

    @property
    def are_rounded(self) -> bool:
        """Whether values favour a last digit, as prices do, or come in steps."""
        # Switchboards have numbers that end in 00, so long numbers are judged by more digits.
        _, endings = np.unique(
            self.distinct % (10_000 if self.width >= 9 else 10), return_counts=True
        )
        _, n_gaps = np.unique(self.gaps[self.gaps > 1] // 2, return_counts=True)
        stepped = np.sort(n_gaps)[-2:].sum() > 0.7 * len(self.gaps)
        return bool(endings.max() > 0.4 * len(self.distinct) or stepped)

    @property
    def are_clumped(self) -> bool:
        """Whether values lie in tight runs far apart, as those that share a prefix do."""
        return bool(np.median(self._inner_gaps) < 0.2 * self._inner_gaps.mean())

    @property
    def have_peak(self) -> bool:
        """Whether the different values crowd smoothly toward the middle, as measurements do.

        Issued numbers lie evenly or in clumps. A town's population repeats as its postcode does,
        so only this tells them apart.
        """
        if len(self.distinct) < 30 or np.median(self._inner_gaps) < 0.45 * self._inner_gaps.mean():
            return False
        shares = np.array([0.02, 0.15, 0.25, 0.75, 0.85, 0.98])
        # Where most numbers occur, the peak shows in how often they do.
        is_dense = self.coverage > 0.5 and self.thin_out
        values = self.distinct.repeat(self.counts) if is_dense else self.distinct
        low, middle, high = (np.diff(np.quantile(values, shares)) / np.diff(shares))[::2]
        return bool(low > 0.7 * middle and high > 1.5 * middle and low + high > 3.8 * middle)

    @property
    def are_spread(self) -> bool:
        """Whether many values fill a wide range evenly, where a measurement would have a peak."""
        first, lower, upper, last = np.quantile(self.distinct, [0, 0.25, 0.75, 1])
        is_flat = upper - lower > 0.42 * (last - first) and (lower + upper) / (first + last) > 0.7
        return bool(len(self.distinct) >= 50 and is_flat and last > 3 * first)

    @property
    def look_issued(self) -> bool:
        """Long numbers of one width, that repeat though most of their range is unused."""
        enough = len(self.distinct) >= 50 or self.width >= 9 or self.are_clumped
        return self.width >= 5 and self.coverage < 0.2 and enough

    @property
    def have_even_counts(self) -> bool:
        """Whether all values are as common as each other, but for chance."""
        return bool(self.counts.var() < 2 * self.counts.mean())

    @property
    def have_uneven_counts(self) -> bool:
        """Whether neighbouring numbers differ in frequency far more than chance would have it."""
        numbered_from_one = self.distinct[0] == 1 and self.coverage > 0.9
        fewest = max(30 if numbered_from_one else 100, len(self.gaps) / 5)
        # Round numbers are favoured in measurements, and numbered days differ by weekday.
        values, counts = (each[self.distinct % 5 != 0] for each in (self.distinct, self.counts))
        for lag in (1, 7):
            _, one, other = np.intersect1d(values, values + lag, True, return_indices=True)
            one, other = counts[one], counts[other]
            # Each term is chi-squared with one degree of freedom, so 0.1% would pass by chance.
            n_uneven = np.count_nonzero((one - other) ** 2 / (one + other) > 10.8)
            if len(one) < fewest or n_uneven < max(0.03 * len(one), 4):
                return False
        return True


def has_attributes(column: SampledColumn, others: Others, *, ordered: bool = False) -> bool:
    """Tell whether other columns depend on this one as on a name: one value for each of its own.

    If it is `ordered`, a column that changes smoothly with it, as age group with age, counts
    against that.
    """
    smooth = [is_smooth and ordered for is_smooth in _dependents(column, others)]
    return bool(smooth) and sum(smooth) <= len(smooth) / 2


def _dependents(column: SampledColumn, others: Others) -> Iterator[bool]:
    """For each column that this one determines, tell whether it does so smoothly."""
    order = np.argsort(column.coded)[: len(column.filled)]
    is_repeat = np.diff(column.coded[order], prepend=np.nan) == 0
    starts, repeats = np.flatnonzero(~is_repeat), strided_sample(np.flatnonzero(is_repeat), 50)
    ones, twins = order[repeats], order[repeats - 1]
    for other in islice(others(), _COLUMNS_COMPARED):
        # A few pairs of rows with the same name rule out most columns.
        if np.count_nonzero(other.coded[ones] == other.coded[twins]) <= len(ones) / 2:
            continue
        values = other.coded[order]
        lowest, highest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        repeated = np.add.reduceat(~np.isnan(values), starts) > 1
        if repeated.sum() < _FEWEST_NAMES or np.mean((lowest == highest)[repeated]) < 0.95:
            continue
        _, ranks, counts = np.unique(lowest[repeated], return_inverse=True, return_counts=True)
        shares = counts / counts.sum()
        if (unequal := 1 - shares @ shares) < 0.2:
            continue
        if other.is_ordered:
            yield np.mean(np.diff(ranks) ** 2) < 0.5 * 2 * ranks.var()
        else:
            yield np.mean(np.diff(ranks) != 0) < 0.5 * unequal
