"""From a filled-in form to a job's options."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from rarebird.core.errors import InputError
from rarebird.core.method import parameter_defaults
from rarebird.core.options import Declared, declared, read_number
from rarebird.core.params import parse_value
from rarebird.model.registry import CLASSIFIERS, DETECTORS, method_class
from rarebird.runner import JOBS
from rarebird.tables.options import ReadOptions
from rarebird.workbench.equivalents import setting_text
from rarebird.workbench.fields import FORMS, READING, SECOND, SEPARATOR, YES_NO, Field

Choices = Mapping[str, str]

# The reading option that gives a column each role which the user can choose.
ROLE_OPTIONS = {"number": "numeric", "category": "categorical", "ignore": "ignore"}

_METHODS = {"detect": DETECTORS, "classify": CLASSIFIERS}
_PARAMETER = "set."
# The job has its own option for each of these, or they don't change the result.
_NOT_SETTINGS = ("contamination", "clean", "random_state", "n_jobs", "class_weight")
_PARAMETER_LABELS = {
    "n_estimators": "Trees",
    "max_samples": "Sample size",
    "n_neighbors": "Neighbours",
    "confidence": "Pruning confidence",
    "min_leaf": "Fewest rows in a leaf",
    "learning_rate_init": "Learning rate",
    "max_iter": "Rounds of training",
}


@cache
def method_settings(job: str) -> dict[str, list[Field]]:
    """Return a field for each parameter of each of the job's methods; `empty` is its default."""
    return {
        method: [
            Field(_PARAMETER + name, _parameter_label(name), empty=setting_text(default))
            for name, default in parameter_defaults(method_class(method)).items()
            if name not in _NOT_SETTINGS
        ]
        for method in _METHODS.get(job, ())
    }


def options_of(job: str, choices: Choices) -> dict[str, Any]:
    """Return the keywords that differ from the defaults, files aside."""
    known = declared(JOBS[job])
    for field in FORMS[job].main:
        is_required = field.name not in known or known[field.name].is_required
        if is_required and not choices.get(field.name):
            raise InputError(f'Choose the "{field.label}" first.')
    options = _values(FORMS[job].fields, known, choices)
    params = {
        field.name.removeprefix(_PARAMETER): parse_value(text)
        for field in method_settings(job).get(options.get("method", "auto"), ())
        if (text := choices.get(field.name, "").strip()) not in ("", field.empty)
    }
    return options | ({"params": params} if params else {})


def attached_of(job: str, choices: Choices) -> dict[str, str | list[str]]:
    """Return the ids of the uploads that the form names, by keyword."""
    return {
        field.name: choices[field.name].split(",") if field.kind == "files" else choices[field.name]
        for field in FORMS[job].fields
        if field.kind in ("file", "files") and choices.get(field.name)
    }


def with_reading(reading: Mapping[str, Any], choices: Choices) -> dict[str, Any]:
    """Replace how a file is read. Its columns may change with that, so their roles start anew."""
    options = _values(READING, declared(ReadOptions), choices)
    return (dict(reading) if has_same_cells(reading, options) else {}) | options


def has_same_cells(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Tell whether two sets of options find the same rows and columns in a file."""
    return all(one.get(field.name) == other.get(field.name) for field in READING)


def reading_choices(reading: Mapping[str, Any]) -> dict[str, str]:
    given = (field.name for field in READING if field.name in reading)
    return {name: _typed(reading[name]) for name in given}


def _typed(value: object) -> str:
    if isinstance(value, list):
        return f"{SEPARATOR} ".join(map(_typed, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def with_role(reading: Mapping[str, Any], column: str, role: str) -> dict[str, Any]:
    """Give a column one of `ROLE_OPTIONS`, or for any other `role` the one that was found."""
    changed = dict(reading)
    for each, option in ROLE_OPTIONS.items():
        others = [name for name in changed.pop(option, ()) if name != column]
        if names := others + [column] * (each == role):
            changed[option] = names
    return changed


def chosen_roles(reading: Mapping[str, Any]) -> dict[str, str]:
    return {name: role for role, option in ROLE_OPTIONS.items() for name in reading.get(option, ())}


def _parameter_label(name: str) -> str:
    return _PARAMETER_LABELS.get(name, name.replace("_", " ").capitalize())


def _values(
    fields: Iterable[Field], known: Mapping[str, Declared], choices: Choices
) -> dict[str, Any]:
    """Return what was filled in, as JSON data. The job checks it."""
    values: dict[str, Any] = {}
    for field in fields:
        text = choices.get(field.name, "")
        if not text.strip() or field.kind in ("file", "files"):
            continue
        each = known[field.name if field.name in known else field.name.removeprefix(SECOND)]
        value: Any = text
        if each.is_switch:
            value = YES_NO.get(text, True)
        elif each.option.many and field.kind == "column":
            value = [*values.get(each.name, ()), text]
        elif each.option.many:
            value = [part.strip() for part in text.split(SEPARATOR) if part.strip()]
        elif each.option.between:
            value = read_number(text.strip())
        if value != each.default:
            values[each.name] = value
    return values
