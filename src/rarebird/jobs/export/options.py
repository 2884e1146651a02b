"""The options of `export`."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from rarebird.core.files import PathLike
from rarebird.core.options import Option
from rarebird.jobs.options import Argument, JobOptions, output

if TYPE_CHECKING:
    from rarebird.jobs.export.job import ExportResult  # noqa: F401

# Each format, with how it starts a comment.
FORMATS = {"rules": "#", "text": "#", "dot": "//", "sql": "--"}


@dataclass(frozen=True)
class ExportOptions(JobOptions["ExportResult"]):
    """Print a classifier as SQL, or its tree as rules or DOT."""

    job = "export"
    arguments = (Argument("model", "MODEL", "A model saved by classify."),)

    to: Annotated[str, Option("Format", "What to write.", "FORMAT", choices=FORMATS)] = "rules"
    _: KW_ONLY
    table: Annotated[str, Option("Table", "The table, or schema.table, to read.", "NAME")] = "data"
    out: Annotated[PathLike | None, output("export", "Write to a file.")] = None
