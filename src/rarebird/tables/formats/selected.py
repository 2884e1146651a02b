"""A reader that hands over only some of another's rows, numbered anew."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.core.arrays import Bools, Ints
from rarebird.tables.formats.base import RawBatch, Reader, Span
from rarebird.tables.schema import ParseSpec


class SelectedReader(Reader):
    """The rows of `reader` that are `kept`."""

    def __init__(self, reader: Reader, kept: Bools) -> None:
        vars(self).update(vars(reader))
        self.format, self._reader, self._kept = reader.format, reader, kept

    def _mask(self, span: Span) -> Bools:
        return self._kept[span.first_row : span.first_row + span.n_rows]

    def _selected(self, batches: Iterator[RawBatch]) -> Iterator[RawBatch]:
        n_before = 0
        for batch in batches:
            yield (selected := batch.filter(self._mask(batch), n_before))
            n_before += selected.n_rows

    def samples(self) -> Iterator[RawBatch]:
        # Roles come from the first sample, so it is filled up to the size that it had.
        wanted = next(self._reader.samples()).n_rows
        samples = self._selected(self._reader.samples())
        head = next(samples)
        while head.n_rows < min(wanted / 2, self._kept.sum()) and (more := next(samples, None)):
            lines = np.concatenate([head.places, more.places])
            head = replace(head, frame=pl.concat([head.frame, more.frame]), lines=lines)
        yield head
        yield from samples

    def batches(self, spec: ParseSpec) -> Iterator[RawBatch]:
        return self._selected(self._reader.batches(spec))

    def select_spans(self, spans: Sequence[Span]) -> list[Span]:
        """Narrow the other reader's spans to the rows that are kept."""
        selected, n_before = list[Span](), 0
        for span in spans:
            mask = self._mask(span)
            selected.append(_SelectedSpan(span, np.packbits(mask), n_before, int(mask.sum())))
            n_before += selected[-1].n_rows
        return [span for span in selected if span.n_rows] or selected[:1]

    def may_hold_decimals(self) -> bool:
        return self._reader.may_hold_decimals()


@dataclass(frozen=True)
class _SelectedSpan:
    span: Span
    packed: NDArray[np.uint8]
    first_row: int
    n_rows: int

    def read(self, spec: ParseSpec) -> RawBatch:
        mask = np.unpackbits(self.packed, count=self.span.n_rows).astype(bool)
        return self.span.read(spec).filter(mask, self.first_row)

    def take(self, spec: ParseSpec, positions: Ints) -> pl.DataFrame:
        return self.span.take(spec, np.flatnonzero(np.unpackbits(self.packed))[positions])
