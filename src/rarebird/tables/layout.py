"""Where a table lay in its file, which a model remembers so as to find the next file's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeVar

from rarebird.core.checks import DamagedState
from rarebird.core.errors import InputError
from rarebird.tables.options import ReadOptions
from rarebird.tables.text import match_names

Found = TypeVar("Found")


@dataclass(frozen=True)
class FileLayout:
    """The reading options that were given, and the sheet that was read, if there was a choice.

    A row filter is not among them: one such as "month=May" would drop all of the next file.
    Formats and codes for a blank are remembered with each column.
    """

    sheet: str | None = None
    sheet_given: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    header_line: int | None = None
    keep_totals: bool = False

    @classmethod
    def of(cls, options: ReadOptions, sheet: str | None) -> Self:
        return cls(
            sheet=sheet,
            sheet_given=sheet is not None and options.sheet is not None,
            encoding=options.encoding,
            delimiter=options.delimiter,
            header=options.header,
            header_line=options.header_line and int(options.header_line),
            keep_totals=bool(options.keep_totals),
        )

    def check(self) -> None:
        try:
            self._filling(ReadOptions(encoding=self.encoding))
        except InputError as error:
            raise DamagedState("the file's layout") from error

    def keeps_totals(self, options: ReadOptions) -> bool:
        return self.keep_totals if options.keep_totals is None else options.keep_totals

    def locate(
        self,
        find: Callable[[ReadOptions], Found],
        options: ReadOptions,
        names_of: Callable[[Found], Sequence[str]],
        known: Sequence[str],
    ) -> Found:
        """Find a header as remembered, unless the file shows more `known` columns another way."""
        attempts, remembered = [], self._filling(options)
        if remembered != options:
            for each in (remembered, options):
                with suppress(InputError):
                    attempts.append(find(each))
        if not attempts:
            return find(options)
        return max(attempts, key=lambda found: len(match_names(known, names_of(found))))

    def _filling(self, options: ReadOptions) -> ReadOptions:
        changed: dict[str, object] = {"delimiter": options.delimiter or self.delimiter}
        if options.header is None and options.header_line is None:
            changed |= {"header": self.header, "header_line": self.header_line}
        return options.of(vars(options) | changed)
