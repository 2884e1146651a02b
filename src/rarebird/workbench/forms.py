"""From a filled-in form to a job's options."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from rarebird.core.errors import InputError
from rarebird.core.method import parameter_defaults
from rarebird.core.options import Declared, declared, read_number
from rarebird.core.params import parse_value
from rarebird.model.registry import CLASSIFIERS, DETECTORS, method_class
from rarebird.runner import JOBS
from rarebird.workbench.equivalents import setting_text
from rarebird.workbench.fields import CUT_AT, FORMS, SEPARATOR, YES_NO, Field, label_of
from rarebird.workbench.records import Run

Choices = Mapping[str, str]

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
        is_required = known[field.name].is_required if field.name in known else field.kind == "file"
        if is_required and not choices.get(field.name):
            raise InputError(f'Choose the "{field.label}" first.')
    options = values_of(FORMS[job].fields, known, choices)
    if CUT_AT in FORMS[job].fields and (edges := choices.get(CUT_AT.name, "").strip()):
        options["bins"] = [*options.get("bins", ()), _target_edges(options["target"], edges)]
    params = {
        field.name.removeprefix(_PARAMETER): _setting(field.name, text)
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


def settings_in_words(run: Run) -> list[str]:
    """Say what sets a run apart from another of its job on the same file."""
    options = dict(run.options)
    if run.threshold is not None:
        options["threshold"] = run.threshold
    named = {label_of(run.job, name): value for name, value in options.items() if name != "params"}
    named |= {_parameter_label(name): value for name, value in options.get("params", {}).items()}
    return [f"{label}: {_in_words(value)}" for label, value in named.items()]


def with_setting_labels(message: str, run: Run) -> str:
    """Call a method's settings in a message what the form calls them."""
    for name in run.options.get("params", ()):
        message = re.sub(rf"(?<![\w\"])`?{name}\b`?", f'"{_parameter_label(name)}"', message)
    return message


def _in_words(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_in_words, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _setting(name: str, text: str) -> Any:
    if text.lower() in YES_NO:
        return YES_NO[text.lower()]
    # For layers, 100,100 is two sizes.
    number = text if name.endswith("_sizes") else read_number(text)
    return parse_value(_without_thousands(text)) if isinstance(number, str) else number


def _without_thousands(numbers: str) -> str:
    """In a list such as 500,1,000, no number starts with a zero."""
    return re.sub(r"(?<=\d),(?=0\d\d\b)", "", numbers)


def _target_edges(target: str, text: str) -> str:
    """Write "Cut the target at" as `bins` takes it, where a last comma marks edges."""
    parts = [part for part in re.split(rf"{SEPARATOR}|,?\s+", text.strip(" ,")) if part]
    if len(parts) == 1 and isinstance(read_number(parts[0]), str):
        parts = parts[0].split(",")
    edges = [edge for edge in map(read_number, parts) if not isinstance(edge, str)]
    if not edges or len(edges) < len(parts) or edges != sorted(edges):
        raise InputError(
            f'"{CUT_AT.label}" takes rising numbers, such as 9.5 or 10{SEPARATOR} 20, not "{text}".'
        )
    return f"{target}={setting_text(edges)}"


def _parameter_label(name: str) -> str:
    return _PARAMETER_LABELS.get(name, name.replace("_", " ").capitalize())


def values_of(
    fields: Iterable[Field], known: Mapping[str, Declared], choices: Choices
) -> dict[str, Any]:
    """Return what was filled in, as JSON data. The job checks it."""
    values: dict[str, Any] = {}
    for field in fields:
        text = choices.get(field.name, "")
        if not text.strip() or field.kind in ("file", "files") or field.option not in known:
            continue
        each = known[field.option]
        value: Any = text
        if each.is_switch:
            value = YES_NO.get(text, True)
        elif each.option.many and field.kind == "column":
            value = [*values.get(each.name, ()), text]
        elif field.is_further:
            value = ",".join(filter(None, [values.get(each.name), text]))
        elif each.option.many:
            text = _without_thousands(text) if each.option.metavar.startswith("N,") else text
            value = [part.strip() for part in text.split(SEPARATOR) if part.strip()]
        elif each.option.between:
            value = read_number(text.strip())
        if value != each.default:
            values[each.name] = value
    return values
