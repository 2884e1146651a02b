"""Deciding whether a table is a log, and cutting it into series in order of time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.words import cell_text
from rarebird.findings.finders import Context
from rarebird.tables.schema import Role
from rarebird.tables.text import quoted

FEWEST_ROWS = 20
# A tick is a microsecond of local time, or a millionth of a plain number such as a year.
SECOND = 1_000_000
HOUR, DAY = 3_600 * SECOND, 86_400 * SECOND
PIECE_ROWS = 1_000_000
_SAMPLE_ROWS = 20_000
_DISTINCT, _REGULAR = 0.8, 0.7
# Wide enough for February among other months.
_JITTER = 0.12
_UNIX_SECONDS, _UNIX_MILLISECONDS = 9e8, 9e11


@dataclass(frozen=True)
class Clock:
    """How to show ticks. `name` is the time's column, and `shown` is what a reader needs of it."""

    name: str
    is_calendar: bool
    shown: str

    def value(self, tick: int) -> date | float:
        if not self.is_calendar:
            return tick / SECOND
        moment = datetime(1970, 1, 1) + timedelta(microseconds=int(tick))
        return moment.date() if self.shown == "days" else moment

    def text(self, tick: int) -> str:
        value = self.value(tick)
        if isinstance(value, datetime):
            return value.isoformat(" ", self.shown)
        return cell_text(value) if self.is_calendar else f"{self.name} {cell_text(value)}"

    def when(self, first: int, last: int) -> str:
        if first == last:
            return f"{'on' if self.shown == 'days' else 'at'} {self.text(first)}"
        end = self.text(last)
        is_same_day = self.is_calendar and first // DAY == last // DAY
        return f"between {self.text(first)} and {end.partition(' ')[2] if is_same_day else end}"


@dataclass
class Piece:
    """Some series end to end, each in order of time, from `bounds[i]` to before `bounds[i + 1]`.

    `n_series` counts the whole table's. `limits` gathers what was left unexamined, as sentences.
    """

    source: pl.LazyFrame
    order: Ints | slice
    rows: Ints
    ticks: Ints
    bounds: Ints
    owners: pl.DataFrame
    clock: Clock
    n_series: int
    is_ledger: bool
    limits: set[str] = field(default_factory=set)

    def values(self, at: int) -> Floats:
        column = self.source.select(f"value{at}").collect(engine="streaming").to_series()
        return column.to_numpy()[self.order]

    def has_blanks(self, at: int) -> bool:
        blanks = self.source.select(pl.col(f"value{at}").null_count())
        return bool(blanks.collect(engine="streaming").item())

    def part(self, series: int) -> slice:
        return slice(int(self.bounds[series]), int(self.bounds[series + 1]))

    def entity(self, series: int) -> str | None:
        return ", ".join(self.owners.row(series)) if self.owners.width else None

    def whose(self, series: int) -> str:
        names = (f"{cells.name} {quoted(cells[int(series)])}" for cells in self.owners)
        return ", ".join(names)

    def total(self, per_row: Bools | Floats | Ints) -> Floats:
        return np.add.reduceat(per_row, self.bounds[:-1], dtype=np.float64)

    @cached_property
    def steps(self) -> Ints:
        """The ticks since the row before, or -1 for a series' first."""
        steps = np.diff(self.ticks, prepend=0)
        steps[self.bounds[:-1]] = -1
        return steps

    @cached_property
    def usual_steps(self) -> Ints:
        """Each series' median step, from 31 spread over it."""
        lengths = np.diff(self.bounds)[:, None]
        places = (np.arange(31) * 0.618034 % 1 * (lengths - 1)).astype(np.int64)
        some = np.sort(self.steps.take(self.bounds[:-1, None] + 1 + places, mode="clip"))
        middle = np.minimum((31 + (some <= 0).sum(axis=1)) // 2, 30)
        usual: Ints = np.maximum(some[np.arange(len(some)), middle], 1)
        return usual

    @cached_property
    def is_regular(self) -> Bools:
        usual = np.repeat(self.usual_steps, np.diff(self.bounds))
        on_time = self.total(np.abs(self.steps - usual) <= _JITTER * usual)
        return on_time >= _REGULAR * self.total(self.steps > 0)

    @cached_property
    def is_log(self) -> Bools:
        """Whether each series is of readings. Payments come when they come, and several a day."""
        lengths = np.diff(self.bounds)
        are_distinct = self.total(self.steps != 0) >= _DISTINCT * lengths
        is_frequent = (self.usual_steps < 4 * HOUR) & self.clock.is_calendar
        is_loose = (is_frequent | self.owners.is_empty()) & (not self.is_ledger)
        is_log = (lengths >= FEWEST_ROWS) & are_distinct & (self.is_regular | is_loose)
        # Among many careers or aircraft, a few are regular by chance.
        is_typical: Bools = is_log & (lengths[is_log].sum() >= lengths.sum() / 3)
        return is_typical


def ticks(times: pl.Series) -> dict[str, pl.Series]:
    """Return each row's `tick`, and whether it `is_calendar` time."""
    if times.dtype in (pl.Date, pl.Datetime):
        local = times.dt.replace_time_zone(None) if times.dtype == pl.Datetime else times
        tick = local.dt.epoch("us")
        return {"tick": tick, "is_calendar": tick.is_not_null()}
    number = pl.lit(times.cast(pl.Float64, strict=False))
    scale = pl.when(number >= _UNIX_MILLISECONDS).then(SECOND / 1_000).otherwise(SECOND)
    tick_of = pl.when(number.abs() < 100 * _UNIX_MILLISECONDS).then((number * scale).round())
    both = pl.select(tick=tick_of.cast(pl.Int64, strict=False), is_calendar=number >= _UNIX_SECONDS)
    return both.to_dict()


def entity_columns(rows: pl.LazyFrame) -> list[str] | None:
    """Choose the entities that have about one row for each time, or None if nothing does."""
    names = [name for name in rows.collect_schema() if name.startswith("entity")]
    sample = rows.select("tick", *names).head(_SAMPLE_ROWS).collect(engine="streaming")
    if sample.height < FEWEST_ROWS:
        return None
    choices = [[name] for name in names] + [names] * (len(names) != 1)
    shares = [sample.n_unique([*choice, "tick"]) / sample.height for choice in choices]
    if max(shares) < _DISTINCT:
        return None
    chosen = next(c for c, share in zip(choices, shares, strict=True) if share >= max(shares) - 0.1)
    # The operators who take turns at one machine don't each have a series.
    if chosen and _evenness(sample, []) > max(_evenness(sample, chosen) + 0.01, _DISTINCT):
        return []
    return chosen


def _evenness(sample: pl.DataFrame, entities: list[str]) -> float:
    step = pl.col("tick").diff().over(entities or pl.lit(0))
    steps = sample.sort("tick").select(step).to_series().drop_nulls().to_numpy()
    usual = np.median(steps) if len(steps) else 0
    return float(np.mean(np.abs(steps - usual) < _JITTER * usual)) if usual else 0.0


def pieces(rows: pl.LazyFrame, entities: list[str], context: Context) -> Iterator[Piece]:
    """Yield about a million rows at a time: whole series, or a period of a longer one."""
    owner = pl.struct(entities).hash() if len(entities) > 1 else pl.col(entities).hash()
    rows = rows.with_columns(owner=owner if entities else pl.lit(0, pl.UInt64))
    if context.n_rows <= PIECE_ROWS:
        yield from _piece(rows, entities, context, 0)
        return
    tick = pl.col("tick")
    counts = rows.group_by("owner").agg(pl.len(), first=tick.min(), last=tick.max())
    sizes = counts.filter(pl.col("len") >= FEWEST_ROWS).sort("owner").collect(engine="streaming")
    is_long = pl.col("len") > PIECE_ROWS
    short = sizes.filter(~is_long).with_columns(piece=pl.col("len").cum_sum() // PIECE_ROWS)
    for some in short.partition_by("piece"):
        chosen = pl.col("owner").is_in(some["owner"].implode())
        yield from _piece(rows.filter(chosen), entities, context, sizes.height)
    for own, n_rows, *_ in sizes.filter(is_long).iter_rows():
        whole = rows.filter(pl.col("owner") == pl.lit(own, pl.UInt64))
        sample = whole.filter(pl.col("row").hash() % 100 == 0).select("tick")
        known = np.sort(sample.collect(engine="streaming").to_series().to_numpy())
        n_pieces = -(-n_rows // PIECE_ROWS)
        edges = [-(2**62), *known[np.arange(1, n_pieces) * len(known) // n_pieces], 2**62]
        for at in range(n_pieces):
            # Neighbours share a row, so that no hole falls between them.
            period = whole.filter(tick.is_between(int(edges[at]), int(edges[at + 1])))
            for piece in _piece(period, entities, context, sizes.height * n_pieces):
                piece.limits.add(f"A series was judged {PIECE_ROWS:,} rows at a time.")
                yield piece


def _piece(
    rows: pl.LazyFrame, entities: list[str], context: Context, n_series: int
) -> Iterator[Piece]:
    frame = rows.select("row", "tick", "is_calendar", "owner", *entities).collect(
        engine="streaming"
    )
    times, owners = frame["tick"].to_numpy(), frame["owner"].to_numpy()
    order: Ints | slice = slice(None)
    if entities or np.any(times[1:] < times[:-1]):
        keys = ["owner"] if frame["tick"].is_sorted() else ["owner", "tick"]
        by_time = frame.select(pl.arg_sort_by(keys, maintain_order=True))
        order = by_time.to_series().to_numpy().astype(np.int64)
    times, owners = times[order], owners[order]
    bounds = np.concatenate([[0], np.flatnonzero(owners[1:] != owners[:-1]) + 1, [len(times)]])
    n_long = int(np.sum(np.diff(bounds) >= FEWEST_ROWS))
    if not n_long:
        return
    structure = context.schema.structure
    firsts = bounds[:-1] if isinstance(order, slice) else order[bounds[:-1]]
    names = [frame[e].gather(firsts).alias(structure.entities[int(e[-1])]) for e in entities]
    is_calendar = bool(frame["is_calendar"].all())
    some = times[:: len(times) // 1_000 + 1]
    units = {"days": DAY, "minutes": 60 * SECOND}
    shown = next((name for name, unit in units.items() if not np.any(some % unit)), "seconds")
    has_names = any(
        c.role in (Role.CODE, Role.IDENTIFIER, Role.TEXT) for c in context.schema.columns
    )
    yield Piece(
        source=rows,
        order=order,
        rows=frame["row"].to_numpy()[order],
        ticks=times,
        bounds=bounds,
        owners=pl.DataFrame(names),
        clock=Clock(structure.time[0], is_calendar, shown if is_calendar else ""),
        n_series=n_series or n_long,
        is_ledger=bool(structure.amount and (structure.entities or has_names)),
    )
