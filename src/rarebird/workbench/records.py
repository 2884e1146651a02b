"""What a workspace remembers. Each record is stored as JSON; docs/workbench.md has the layout.

The fields' names are the stored keys, so a change to them needs a migration.
"""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

ID_PATTERN = "[0-9a-f]{16}"

State = Literal["running", "done", "failed", "cancelled", "interrupted"]


@dataclass(frozen=True, kw_only=True)
class Record:
    """`collection` names the workspace's folder for records of this class."""

    collection: ClassVar[str]

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    created: float = field(default_factory=time.time)


@dataclass(frozen=True, kw_only=True)
class Upload(Record):
    """A table, or with an `owner` a map, a model or another file that goes with that table.

    `reading` holds the corrections to how it is read. `suggested` fills in the forms, by job.
    `problem` is why it could not be read, when that was last tried.
    """

    collection = "files"

    name: str
    size: int = 0
    owner: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    suggested: dict[str, dict[str, str]] = field(default_factory=dict)
    problem: str = ""


@dataclass(frozen=True, kw_only=True)
class Run(Record):
    """One job on one upload.

    `choices` is the form as it was filled in. The job gets `options`, and the uploads that are
    `attached` under an option's name. Each change to `verdicts` or `threshold` is a new
    `revision`, and `shown` is the latest one that has its results. A failed run's `message`
    may be a question, with `answers`. `n_left` counts an earlier run's verdicts that found no row.
    """

    collection = "runs"

    job: str
    file: str
    file_name: str
    choices: dict[str, str]
    options: dict[str, Any]
    attached: dict[str, str | list[str]]
    state: State = "running"
    message: str = ""
    answers: list[str] = field(default_factory=list)
    verdicts: dict[str, bool] = field(default_factory=dict)
    n_left: int = 0
    threshold: float | None = None
    revision: int = 0
    shown: int = 0

    @property
    def marks(self) -> dict[int, bool]:
        """The verdicts by row number, which JSON can only key as text."""
        return {int(row): is_anomaly for row, is_anomaly in self.verdicts.items()}
