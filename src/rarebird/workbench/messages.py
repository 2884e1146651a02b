"""Errors and notes as the workbench shows them: options by their labels, and files by name."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from rarebird.core.errors import InputError
from rarebird.core.mentions import as_choice, spelled
from rarebird.core.notes import Note
from rarebird.workbench.fields import as_label
from rarebird.workbench.workspace import without_paths


def error_text(error: InputError, job: str, root: Path) -> str:
    return without_paths(spelled(as_choice(error.template), partial(as_label, job)), root)


def shown_notes(notes: Iterable[Note], job: str, root: Path) -> list[Note]:
    spelling = partial(as_label, job)
    reworded = (note.reworded(without_paths(as_choice(note.template), root)) for note in notes)
    return [note.spelled(spelling) for note in reworded]
