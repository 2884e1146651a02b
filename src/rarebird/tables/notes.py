"""The notes on a table's parts, and how they join into the notes on the whole."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from rarebird.core.notes import Note
from rarebird.core.words import counted, listed

EXAMPLES_SHOWN = 3
BLANK_ROWS = Note("blank-rows-skipped", "Blank rows were skipped.")


class StrayNote(Note):
    """A warning on the cells of one column, at `place`, that are not of its `role`."""

    place: str
    role: str
    n_cells: int
    examples: tuple[str, ...]

    def __new__(cls, place: str, role: str, n_cells: int, examples: Sequence[str]) -> Self:
        examples = tuple(examples[:EXAMPLES_SHOWN])
        what = f"is not a {role} and counts" if n_cells == 1 else f"are not {role}s and count"
        text = f"{place}: {counted(n_cells, 'cell')} {what} as blank: {some_of(examples, n_cells)}."
        note = super().__new__(cls, "stray-cells", text, "warning")
        note.place, note.role, note.n_cells, note.examples = place, role, n_cells, examples
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return StrayNote, (self.place, self.role, self.n_cells, self.examples)


def some_of(examples: Sequence[str], count: int) -> str:
    """List the first examples of `count` cells, and say how many more there are."""
    more = count - len(examples)
    return listed([*examples, f"{more:,} more"] if more else examples)


def merged_notes(notes: Iterable[Note]) -> list[Note]:
    """Join the notes on a file's parts: each sentence once, and one on each column's strays."""
    merged: dict[str, Note] = {}
    for note in notes:
        key = note.place if isinstance(note, StrayNote) else note
        if isinstance(note, StrayNote) and isinstance(earlier := merged.get(key), StrayNote):
            examples = earlier.examples + note.examples
            note = StrayNote(key, note.role, earlier.n_cells + note.n_cells, examples)
        merged[key] = note
    return list(merged.values())
