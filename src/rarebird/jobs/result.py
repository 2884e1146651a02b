"""What every job returns."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, cast

import polars as pl

from rarebird.core.notes import Note, by_level
from rarebird.core.printable import printable

if TYPE_CHECKING:
    from rarebird.tables.table import Table


class _Rows:
    """Holds a frame, or a function that makes it when first asked: it may not fit in memory."""

    def __get__(self, result: object, owner: type) -> pl.DataFrame:
        if result is None:
            raise AttributeError("rows has no default")
        held = vars(result)
        if callable(held["rows"]):
            held["rows"] = held["rows"]()
        rows: pl.DataFrame = held["rows"]
        return rows

    def __set__(self, result: object, rows: pl.DataFrame | Callable[[], pl.DataFrame]) -> None:
        vars(result)["rows"] = rows


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """`summary` says what was found in a sentence, and `notes` each decision made for the user.

    `metrics` holds only what JSON can: numbers, text, lists and dicts. `lines` holds each row's
    place in a source that was read whole, and is named "line", "sheet row" or "row".
    """

    job: ClassVar[str]

    source_name: str
    summary: str
    rows: pl.DataFrame = _Rows()  # type: ignore[assignment]
    metrics: dict[str, Any]
    notes: list[Note]
    lines: pl.Series | None = None

    @property
    def warnings(self) -> list[Note]:
        """The notes without which the result could mislead."""
        return by_level(self.notes)[0]

    def preview(self) -> pl.DataFrame:
        """Return the few rows most worth a first look."""
        return self.rows.head(10)

    def leading_lines(self) -> list[str]:
        """Return what a console shows between the warnings and the preview."""
        return []

    def leading_json(self) -> dict[str, Any]:
        """Return what the result's JSON holds between the summary and the metrics."""
        return {}

    def to_pandas(self, frame: pl.DataFrame | None = None) -> Any:
        """Return `rows`, or another `frame` such as `findings`, for pandas. It needs no pyarrow.

        If the job was given a pandas frame, `rows` come back with its index and its types.
        """
        from rarebird.tables.to_pandas import to_pandas

        if frame is None and "as_given" in vars(self):
            return vars(self)["as_given"](self.rows)
        return to_pandas(self.rows if frame is None else frame)

    def __repr__(self) -> str:
        warnings = (f"Warning: {note}" for note in self.warnings)
        with pl.Config(fmt_str_lengths=300, tbl_width_chars=160):
            preview = str(self.preview())
        return printable("\n".join([self.summary, *warnings, *self.leading_lines(), preview]))

    def _repr_html_(self) -> str:
        # Reports are a layer above, so this one is only called by name.
        return str(import_module("rarebird.reports.notebook").render_notebook(self))


def on_demand(make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Stand in for a result's `rows`, to be made only if they are asked for."""
    return cast(pl.DataFrame, make)


def source_lines(table: "Table") -> pl.Series | None:
    """Return a result's `lines`."""
    is_known = len(table.lines) == table.rows.height
    return pl.Series(table.line_label, table.lines) if is_known else None


def with_added_columns(rows: pl.DataFrame, added: pl.DataFrame, notes: list[Note]) -> pl.DataFrame:
    """Put a job's columns after the input's, renaming any input column that is in the way."""
    taken = {name.casefold() for name in (*rows.columns, *added.columns)}
    added_names = {name.casefold() for name in added.columns}
    renamed = {}
    for name in rows.columns:
        if name.casefold() in added_names:
            new_name = f"{name}_input"
            while new_name.casefold() in taken:
                new_name += "_input"
            renamed[name] = new_name
            text = f'The input\'s own column "{name}" is kept as "{new_name}".'
            notes.append(Note("column-renamed", text))
    return (rows.rename(renamed) if renamed else rows).hstack(added)


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """Copy rows gathered from a chunk, which would otherwise keep all of its text in memory."""
    if all(dtype.is_numeric() or dtype.is_temporal() for dtype in rows.dtypes):
        return rows
    return pl.read_ipc(rows.write_ipc(None).getvalue())


def unnamed(column: pl.Series) -> pl.Series:
    """Drop a user's column name, which Polars would read as a pattern if it is `*` or `^...$`."""
    return column.alias("")
