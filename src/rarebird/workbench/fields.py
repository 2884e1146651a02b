"""The jobs' options as form fields. A field left empty takes the job's default."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rarebird.core.mentions import Mention
from rarebird.core.options import Declared, declared
from rarebird.runner import JOBS
from rarebird.tables.options import ReadOptions

FieldKind = Literal["text", "flag", "choice", "column", "file", "files"]

# An option that takes several columns gets a second field, under this prefix.
SECOND = "second_"
YES_NO = {"yes": True, "no": False}
# Divides the values of a repeatable option in one text field.
SEPARATOR = ";"


@dataclass(frozen=True)
class Field:
    """`name` is the job's keyword, and `empty` says what leaving the field empty means."""

    name: str
    label: str
    kind: FieldKind = "text"
    empty: str = ""
    hint: str = ""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Form:
    """The `main` fields are always in sight, and the `settings` one click away."""

    title: str
    purpose: str
    main: tuple[Field, ...]
    settings: tuple[Field, ...]

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.main + self.settings


def _fields(each: Declared) -> Iterator[Field]:
    spec, empty, hint = each.option, each.blank, each.option.help
    kind: FieldKind = "text"
    choices: tuple[str, ...] = ()
    if each.is_switch:
        kind, choices = ("flag", ()) if each.default is False else ("choice", tuple(YES_NO))
    elif spec.kind == "file":
        kind = "files" if spec.many else "file"
    elif spec.kind == "column":
        kind, empty = "column", empty or ("" if each.is_required else "none")
        choices = (*spec.choices, *spec.metavar.split("|")[1:])
    elif spec.choices and spec.between is None:
        kind, empty = "choice", empty or "no"
        choices = tuple(choice for choice in spec.choices if choice != empty)
    elif spec.many:
        hint += f" Put {SEPARATOR} between several."
    yield Field(each.name, spec.label, kind, empty, hint, choices)
    if kind == "column" and spec.many:
        yield Field(SECOND + each.name, f"Second {spec.label.lower()}", kind, "none")


def _form(job: str) -> Form:
    kind = JOBS[job]
    placed: dict[str, list[Field]] = {"main": [], "settings": [], "none": []}
    for model in kind.arguments[:-1]:
        placed["main"].append(Field(model.name, "Saved model", "file", hint=model.help))
    for name, each in declared(kind).items():
        # The reading options have a form of their own, and each method has fields for its settings.
        if name not in declared(ReadOptions) and each.option.kind != "settings":
            placed[each.option.place] += _fields(each)
    return Form(job.capitalize(), str(kind.__doc__), (*placed["main"],), (*placed["settings"],))


FORMS = {job: _form(job) for job in ("detect", "classify", "forecast", "sweep", "apply")}
READING = tuple(
    field
    for each in declared(ReadOptions).values()
    if each.option.place != "none"
    for field in _fields(each)
)


def as_label(job: str, mention: Mention) -> str:
    """Spell an option that a message mentions as the label of its field."""
    name, value, is_text = mention
    owners = (declared(kind) for kind in (JOBS[job], *JOBS.values()))
    label = next((known[name].option.label for known in owners if name in known), name)
    if value is None or (not is_text and value == "True"):
        return f'"{label}"'
    return f'"{label}: {"no" if not is_text and value == "False" else value}"'
