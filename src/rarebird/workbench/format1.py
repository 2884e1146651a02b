"""The migration of a format 1 workspace, which rarebird 0.1 wrote.

Only `result.json` differs. It is converted each time it is read, so no stored file is rewritten
and a kill cannot leave a workspace half migrated. A run's model file has its own migration.
"""

from typing import Any

from rarebird.core.notes import Level, Note

# Format 1 kept a note as its text. These are phrases of that release, which never change, for the
# notes that code tells apart and those that are warnings.
_NOTES: dict[str, tuple[str, Level]] = {
    "The ranking follows ": ("verdicts", "info"),
    "Rows whose scores tie at the cut ": ("ties", "warning"),
    " holds rows of the training data.": ("model-holds-rows", "warning"),
    " with an error read as blank: ": ("error-cells", "warning"),
    " as blank: ": ("stray-cells", "warning"),
    ": rows that stop short, as here, ": ("short-rows", "warning"),
    "The first row looks like data, ": ("no-header", "warning"),
    " are read as dates. Pass --numeric": ("numbers-as-dates", "warning"),
    "these classes cannot be both learned and tested": ("single-row-classes", "warning"),
    " the target almost perfectly alone.": ("target-leakage", "warning"),
    "These figures are within what guessing could give": ("no-better-than-chance", "warning"),
    " has nothing for ": ("climate-lacks-areas", "warning"),
    " has no reading in the period of the cases.": ("climate-unused", "warning"),
    ", before the cases do. Later periods ": ("climate-ends-early", "warning"),
    " never fall. If they are running totals": ("maybe-cumulative", "warning"),
    " with no period or no area left out.": ("rows-unplaced", "warning"),
    # The old text does not say whether the latest period was among them, so it may mislead.
    " taken as unknown, not as zero.": ("unknown-counts", "warning"),
    "With no counts of its own, ": ("area-without-counts", "warning"),
    " are two areas. If they are one, ": ("similar-area-names", "warning"),
}


def migrate_result(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a format 1 `result.json` as format 2 has it."""
    return stored | {key: list(map(_note, stored[key])) for key in ("notes", "model_notes")}


def _note(text: str) -> dict[str, Any]:
    found = (meaning for phrase, meaning in _NOTES.items() if phrase in text)
    kind, level = next(found, ("unclassified", "info"))
    return Note(kind, text, level).record()
