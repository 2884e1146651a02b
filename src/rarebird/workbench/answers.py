"""Answers to a question: the values that a message suggests, each applied by one click."""

from collections.abc import Iterable
from typing import Any

from rarebird.core.errors import InputError
from rarebird.core.mentions import mentions
from rarebird.core.options import declared
from rarebird.runner import JOBS
from rarebird.tables.options import StructureOptions
from rarebird.workbench import readings
from rarebird.workbench.fields import FORMS, READING, SEPARATOR, Field, field_text, label_of
from rarebird.workbench.forms import Choices
from rarebird.workbench.readings import ROLE_OPTIONS, Reading

# A form's choices bring an answer under this name, as OPTION=TEXT.
ANSWER = "answer"

_ROLES = {option: role for role, option in ROLE_OPTIONS.items()}


def suggested_by(template: str) -> list[str]:
    """List a message's answers. Costs and edges are only examples, for the user to replace."""
    suggested = (
        f"{mention.name}={field_text(mention)}"
        for mention in mentions(template)
        if mention.value is not None
        and not (mention.name in ("cost", "bins") and "=" in mention.value)
    )
    return list(dict.fromkeys(suggested))


def offered(answers: Iterable[str], job: str, choices: Choices, reading: Reading) -> dict[str, str]:
    """Label the answers that would change something: a message may quote a value at fault."""
    labels = {}
    for answer in answers:
        name, _, text = answer.partition("=")
        if _can_take(job, name) and applied(answer, job, choices, reading) != (choices, reading):
            labels[answer] = f"{label_of(job, name)}: {text}"
    return labels


def applied(
    answer: str, job: str, choices: Choices, reading: Reading
) -> tuple[dict[str, str], dict[str, Any]]:
    """Return a job's choices and the file's reading, with the answer in the one that takes it."""
    name, _, text = answer.partition("=")
    if not _can_take(job, name):
        raise InputError("That choice is no longer offered. Reload the page.")
    if name in _ROLES:
        return dict(choices), readings.with_role(reading, text, _ROLES[name])
    if own := _fields_for(job, name):
        return _filled(choices, own, text, declared(JOBS[job])[name].option.many), dict(reading)
    fields = [field for field in READING if field.option == name]
    many = declared(StructureOptions)[name].option.many
    filled = _filled(readings.as_choices(reading), fields, text, many)
    return dict(choices), readings.with_choices(reading, filled)


def _fields_for(job: str, name: str) -> list[Field]:
    return [field for field in FORMS[job].fields if field.option == name] if job in FORMS else []


def _can_take(job: str, name: str) -> bool:
    """Of a job's fields, those for files are left out: no request may name a path."""
    own = _fields_for(job, name)
    return own[0].kind not in ("file", "files") if own else name in declared(StructureOptions)


def _filled(choices: Choices, fields: list[Field], text: str, many: bool) -> dict[str, str]:
    first, *further = fields
    if many and first.kind == "text" and (earlier := choices.get(first.name, "").strip()):
        is_there = _bare(text) in map(_bare, earlier.split(SEPARATOR))
        text = earlier if is_there else f"{earlier}{SEPARATOR} {text}"
    emptied = {field.name: "" for field in further if field.name in choices}
    return {**choices, **emptied, first.name: text}


def _bare(text: str) -> str:
    return "".join(text.split()).casefold()
