"""The jobs' options as form fields. A field left empty takes the job's default."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rarebird.core.mentions import Mention
from rarebird.core.options import Declared, declared
from rarebird.runner import JOBS
from rarebird.tables.options import ReadOptions, StructureOptions

FieldKind = Literal["text", "flag", "choice", "column", "file", "files"]

# An option that takes several columns gets further fields, under these prefixes.
_FURTHER = ("second_", "third_")
YES_NO = {"yes": True, "no": False}
# Divides the values of a repeatable option in one text field.
SEPARATOR = ";"
# Where an option's help leans on what the command line shows beside it.
_HINTS = {"where": "Such as region=North or amount>=100."}
# Settings that few need, which are one more click away.
_ADVANCED = {
    *("reduce", "reduce_to", "false_alarms", "fill", "bins", "generalise", "select", "seed"),
    *("map_key", "neighbours", "weeks", "as_of", "split", "lags", "features", "scope"),
    *("classes", "cut", "balance", "compare"),
}


@dataclass(frozen=True)
class Field:
    """`name` is the job's keyword, and `empty` says what leaving the field empty means."""

    name: str
    label: str
    kind: FieldKind = "text"
    empty: str = ""
    hint: str = ""
    choices: tuple[str, ...] = ()

    @property
    def is_further(self) -> bool:
        return self.name.startswith(_FURTHER)

    @property
    def is_advanced(self) -> bool:
        return self.name in _ADVANCED

    @property
    def option(self) -> str:
        return self.name.partition("_")[2] if self.is_further else self.name


# The workbench's own way to give `bins` for the target.
CUT_AT = Field(
    "cut_at",
    "Cut the target at",
    hint=f"To make classes of a number: 9 gives “up to 9” and “over 9”. Put {SEPARATOR} between "
    "several.",
)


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
        empty += " (default)" * (empty in YES_NO)
    elif spec.kind == "file":
        kind = "files" if spec.many else "file"
    elif spec.kind == "column":
        kind, empty = "column", empty or ("" if each.is_required else "none")
        choices = (*spec.choices, *spec.metavar.split("|")[1:])
    elif spec.choices and spec.between is None:
        kind, empty = "choice", empty or "no"
        choices = tuple(choice for choice in spec.choices if choice != empty)
    elif spec.many:
        hint = _HINTS.get(each.name, hint)
        hint += f" Put {SEPARATOR} between several."
    yield Field(each.name, spec.label, kind, empty, hint, choices)
    if kind == "column" and (spec.many or each.name == "time"):
        for prefix in _FURTHER:
            label = f"{prefix[:-1].capitalize()} {spec.label.lower()}"
            yield Field(prefix + each.name, label, kind, "none")


def _form(job: str) -> Form:
    kind = JOBS[job]
    placed: dict[str, list[Field]] = {"main": [], "settings": [], "none": []}
    for model in kind.arguments[:-1]:
        placed["main"].append(Field(model.name, "Saved model", "file", hint=model.help))
    for name, each in declared(kind).items():
        # The reading options have a form of their own, and each method has fields for its settings.
        if each != declared(StructureOptions).get(name) and each.option.kind != "settings":
            placed[each.option.place] += _fields(each)
    placed["main"] += [CUT_AT] * (job == "classify")
    return Form(job.capitalize(), str(kind.__doc__), (*placed["main"],), (*placed["settings"],))


FORMS = {job: _form(job) for job in ("detect", "classify", "forecast", "sweep", "apply")}
CELLS = tuple(
    field
    for each in declared(ReadOptions).values()
    if each.option.place != "none"
    for field in _fields(each)
)
STRUCTURE = tuple(
    field
    for name in ("key", "entity", "time", "amount")
    for field in _fields(declared(StructureOptions)[name])
)
READING = CELLS + STRUCTURE


def label_of(job: str, name: str) -> str:
    owners = (declared(kind) for kind in (JOBS[job], *JOBS.values()))
    return next((known[name].option.label for known in owners if name in known), name)


def field_text(mention: Mention) -> str:
    """Write a mention's value as its field takes it."""
    text = str(mention.value)
    return text if mention.is_text else {"True": "yes", "False": "no"}.get(text, text)


def as_label(job: str, mention: Mention) -> str:
    """Spell an option that a message mentions as the label of its field."""
    if mention.name == "bins" and "=" in (mention.value or ""):
        return f'"{CUT_AT.label}"'
    value = "" if mention.value is None else f": {field_text(mention)}"
    return f'"{label_of(job, mention.name)}{value}"'
