"""What a job tells its user beside the result."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from rarebird.core.mentions import Spelling, keyword, mentions, spelled

Level = Literal["info", "warning"]


class Note(str):
    """A decision made for the user: a record that also reads as its text.

    Code tells notes apart by `kind`, never by their words. `options` are those that would overrule
    the decision: the ones given, and any that the text mentions. A warning is a note without which
    the result could mislead, and stands beside the result's first sentence.

    >>> note = Note("sheet-chosen", 'Read the sheet "May".', options=["sheet"])
    >>> note.kind, note.level, note.options, "May" in note
    ('sheet-chosen', 'info', ('sheet',), True)
    """

    kind: str
    level: Level
    options: tuple[str, ...]
    template: str

    def __new__(
        cls,
        kind: str,
        text: str,
        level: Level = "info",
        options: Iterable[str] = (),
        spelling: Spelling = keyword,
    ) -> Self:
        note = super().__new__(cls, spelled(text, spelling))
        note.kind, note.level, note.template = kind, level, text
        note.options = tuple(dict.fromkeys([*options, *(each.name for each in mentions(text))]))
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return Note, (self.kind, self.template, self.level, self.options)

    @property
    def is_warning(self) -> bool:
        return self.level == "warning"

    def reworded(self, text: str) -> "Note":
        """Return the same record with another text, which may build on `template`."""
        return Note(self.kind, text, self.level, self.options)

    def spelled(self, spelling: Spelling) -> "Note":
        """Return the note with its options named as one interface names them."""
        return Note(self.kind, self.template, self.level, self.options, spelling)

    def record(self) -> dict[str, Any]:
        """Return the note as JSON data, from which `Note(**record)` makes it again."""
        return {"kind": self.kind, "text": str(self), "level": self.level, "options": self.options}


def by_level(notes: Iterable[Note]) -> tuple[list[Note], list[Note]]:
    """Return the warnings, and the other notes."""
    every = list(notes)
    return [n for n in every if n.is_warning], [n for n in every if not n.is_warning]
