"""A user's corrections to how a file is read: reading options, kept as JSON data."""

from collections.abc import Collection, Mapping
from typing import Any

from rarebird.core.options import declared
from rarebird.runner import JOBS
from rarebird.tables.options import StructureOptions
from rarebird.workbench.fields import CELLS, READING, SEPARATOR, STRUCTURE
from rarebird.workbench.forms import Choices, values_of
from rarebird.workbench.records import Run

Reading = Mapping[str, Any]

# The reading option that gives a column each role which the user can choose.
ROLE_OPTIONS = {"number": "numeric", "category": "categorical", "ignore": "ignore"}


def with_choices(reading: Reading, choices: Choices) -> dict[str, Any]:
    """Take what the reading form says, and keep the roles, which it does not show."""
    roles = {name: reading[name] for name in ROLE_OPTIONS.values() if name in reading}
    return roles | values_of(READING, declared(StructureOptions), choices)


def as_choices(reading: Reading) -> dict[str, str]:
    """Fill in the reading form."""
    choices = {field.name: _typed(reading[field.name]) for field in CELLS if field.name in reading}
    for part in {field.option for field in STRUCTURE} & reading.keys():
        names = (field.name for field in STRUCTURE if field.option == part)
        choices |= zip(names, _listed(reading[part]), strict=False)
    return choices


def with_role(reading: Reading, column: str, role: str) -> dict[str, Any]:
    """Give a column one of `ROLE_OPTIONS`, or for any other `role` the one that was found."""
    changed = dict(reading)
    for each, option in ROLE_OPTIONS.items():
        others = [name for name in changed.pop(option, ()) if name != column]
        if names := others + [column] * (each == role):
            changed[option] = names
    return changed


def chosen_roles(reading: Reading) -> dict[str, str]:
    return {name: role for role, option in ROLE_OPTIONS.items() for name in reading.get(option, ())}


def cells_only(reading: Reading) -> dict[str, Any]:
    """Return the options that find a file's cells, without those that name its columns."""
    return {field.name: reading[field.name] for field in CELLS if field.name in reading}


def within(reading: Reading, columns: Collection[str]) -> dict[str, Any]:
    """Drop the corrections to columns that are not there, as on another sheet."""
    kept, known = cells_only(reading), {*columns, "none"}
    for option in reading.keys() - kept.keys():
        given = reading[option]
        if names := [n for n in _listed(given) if n in known or known.issuperset(n.split(","))]:
            kept[option] = names if isinstance(given, list) else given
    return kept


def for_job(job: str, reading: Reading) -> dict[str, Any]:
    """Return the corrections that a job takes."""
    options = {name: reading[name] for name in _taken_by(job) if name in reading}
    if job == "forecast" and reading.get("time", "none") != "none":
        options["time"] = [reading["time"]]
    return options


def of_run(run: Run, latest: Reading) -> dict[str, Any]:
    """Return how a run read its file. Parts that its job has no use for are the `latest`."""
    taken = _taken_by(run.job)
    own = {name: run.options[name] for name in taken if name in run.options}
    unused = {name: value for name, value in latest.items() if name not in taken}
    return own | (unused if cells_only(own) == cells_only(latest) else {})


def _taken_by(job: str) -> list[str]:
    known = declared(JOBS[job])
    return [name for name, each in declared(StructureOptions).items() if known.get(name) == each]


def _listed(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


def _typed(value: object) -> str:
    if isinstance(value, list):
        return f"{SEPARATOR} ".join(map(_typed, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)
