"""The options of `inspect`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from rarebird.core.options import Option
from rarebird.jobs.options import Out, TableOptions
from rarebird.tables.options import StructureOptions

if TYPE_CHECKING:
    from rarebird.jobs.inspect.job import Inspection  # noqa: F401


@dataclass(frozen=True, kw_only=True)
class InspectOptions(TableOptions["Inspection"], StructureOptions):
    """Show how a file is read, and what each column holds."""

    job = "inspect"
    extends_rows = True

    label: Annotated[
        str | None,
        Option("Label column", "Draw the report's histograms by this class.", "COL", "column"),
    ] = None
    out: Out = None
