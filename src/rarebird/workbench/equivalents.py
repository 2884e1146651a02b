"""A run as the command, and as the Python call, that give the same result."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from rarebird.core.flags import flag
from rarebird.core.options import Declared, declared
from rarebird.runner import JOBS

VERDICTS = "verdicts.csv"

_WIDTH = 88


def command_line(job: str, sources: list[str], options: Mapping[str, Any]) -> str:
    words = [f"./{name}" if name.startswith("-") else name for name in sources]
    for name, value in options.items():
        words += _option_words(declared(JOBS[job]), name, value)
    outputs = ["--out", "results.csv", "--report", "report.html"]
    return shlex.join(["rarebird", job, *words, *outputs])


def python_call(job: str, sources: list[str], options: Mapping[str, Any]) -> str:
    arguments = [_literal(name) for name in sources]
    if job == "apply":
        arguments[0] = f"rb.load({arguments[0]})"
    arguments += [f"{name}={_literal(value)}" for name, value in options.items()]
    call = f"result = rb.{job}({', '.join(arguments)})"
    if len(call) > _WIDTH:
        lines = "".join(f"    {argument},\n" for argument in arguments)
        call = f"result = rb.{job}(\n{lines})"
    return f"import rarebird as rb\n\n{call}"


def _option_words(known: Mapping[str, Declared], name: str, value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        yield flag(known, name, on=value)
        return
    texts = [setting_text(value)]
    if isinstance(value, dict):
        texts = [f"{parameter}={setting_text(setting)}" for parameter, setting in value.items()]
    elif isinstance(value, list) and all(isinstance(each, str) for each in value):
        texts = value
    for text in texts:
        yield from (flag(known, name), text)


def setting_text(value: Any) -> str:
    """Write a value so that `parse_value` reads it back."""
    if isinstance(value, list | tuple):
        return ",".join(map(setting_text, value)) + "," * (len(value) == 1)
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return json.dumps(value) if isinstance(value, dict) else str(value)


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
