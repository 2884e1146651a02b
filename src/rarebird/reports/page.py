"""A report as plain data, which the HTML file, the workbench and the terminal each draw."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

import polars as pl

from rarebird.core.notes import Note
from rarebird.core.words import column_texts
from rarebird.jobs.result import Result


@dataclass(frozen=True, kw_only=True)
class _Block:
    """`role` says what a block shows, for an interface that shows that in its own way."""

    role: Literal["", "flag-count", "findings", "rows", "rules", "map", "bulletin"] = ""


@dataclass(frozen=True)
class Chart(_Block):
    """A Vega-Lite spec with its data inline; see `charts.chart`."""

    title: str
    spec: dict[str, Any]
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Grid(_Block):
    """A small table. `marked` rows are highlighted, and so are `suspect` cells, by row and column.

    `figures` names columns of text that hold numbers, which a terminal aligns as such.
    `grouped` writes 1200 as 1,200.
    """

    frame: pl.DataFrame
    title: str = ""
    caption: str = ""
    marked: tuple[int, ...] = ()
    wide: bool = True
    suspect: frozenset[tuple[int, str]] = frozenset()
    figures: tuple[str, ...] = ()
    grouped: bool = False

    def texts(self) -> list[tuple[str, ...]]:
        """Return each row's cells as they are shown."""
        columns = (
            ["" if value is None else f"{value:,}" for value in column]
            if self.grouped and column.dtype.is_integer()
            else column_texts(column.to_list())
            for column in self.frame
        )
        return list(zip(*columns, strict=True))


@dataclass(frozen=True)
class Figures(_Block):
    """Headline numbers, by label."""

    values: dict[str, str]


@dataclass(frozen=True)
class Text(_Block):
    """A paragraph, or with `code` a block whose spaces and line breaks matter."""

    text: str
    code: bool = False


@dataclass(frozen=True)
class Drawing(_Block):
    """HTML or SVG that goes into the page as it is: its maker must have escaped all user text."""

    title: str
    markup: str
    caption: str = ""
    scrolls: bool = True


Block = Chart | Grid | Figures | Text | Drawing


@dataclass(frozen=True)
class Section:
    """Blocks that are not `wide` sit two to a line. `new_page` starts one in print."""

    title: str
    blocks: list[Block]
    new_page: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    summary: str
    sections: list[Section]
    notes: list[Note] = field(default_factory=list)

    def only(self, role: str) -> "Page":
        """Keep the sections that begin with a block of this role, and of the notes the warnings."""
        sections = [each for each in self.sections if each.blocks[0].role == role]
        return Page(self.title, self.summary, sections, [n for n in self.notes if n.is_warning])


def page_for(result: Result) -> Page:
    """Lay out the full report: each job has its own `reports/<job>/html.py`."""
    page: Page = _module_for(result, "html").page(result)
    return page


def brief_for(result: Result) -> list[Block]:
    """Lay out what the terminal shows, without importing any chart library."""
    blocks: list[Block] = _module_for(result, "brief").brief(result)
    return blocks


def _module_for(result: Result, name: str) -> Any:
    return import_module(f"rarebird.reports.{result.job}.{name}")
