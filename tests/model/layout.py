"""Describe all that a model file can hold. `python -m tests.model.layout` rewrites layout.txt."""

from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args

import numpy as np

from rarebird.core.method import Method, parameter_defaults
from rarebird.core.stored import stored_tag
from rarebird.model.file import MODELS
from rarebird.model.registry import CLASSIFIERS, DETECTORS, WRAPPERS, method_class
from rarebird.model.state import is_record, stored_fields, type_parts

SNAPSHOT = Path(__file__).with_name("layout.txt")
ROOTS = MODELS | DETECTORS | CLASSIFIERS | WRAPPERS


def layout(roots):
    """Return a line for each stored key. A record is named by the first path that reaches it."""
    lines, paths = [], {}

    def add_fields(kind, path):
        for key, (_, hint) in sorted(stored_fields(kind).items()):
            lines.append(f"{path}.{key}: {describe(hint, f'{path}.{key}')}")

    def describe(hint, path):
        origin, arguments = type_parts(hint)
        if origin is np.ndarray:
            return f"array[{get_args(arguments[1])[0].__name__}]"
        if origin is Literal:
            return " | ".join(sorted(map(repr, arguments)))
        if origin in (Union, UnionType):
            tags = [stored_tag(choice) for choice in arguments if is_record(choice)]
            distinct = all(tags) and len(set(tags)) == len(tags)
            assert len(tags) < 2 or distinct, f"each record in {path} needs its own @stored tag"
            return " | ".join(sorted(describe(choice, path) for choice in arguments))
        if arguments:
            inner = ("..." if each is ... else describe(each, path) for each in arguments)
            return f"{'mapping' if origin is dict else 'list'}[{', '.join(inner)}]"
        if issubclass(origin, Enum):
            return " | ".join(sorted(repr(member.value) for member in origin))
        if issubclass(origin, Method):
            return "method"
        if not is_record(origin):
            return "null" if origin is NoneType else origin.__name__
        if origin not in paths:
            paths[origin] = f"{path}({stored_tag(origin)})".removesuffix("()")
            add_fields(origin, paths[origin])
        return f"<{paths[origin]}>"

    for name in sorted(roots, key=lambda name: (name not in MODELS, name)):
        kind = method_class(name, ROOTS)
        if name not in MODELS:
            lines.append(f"{name}.$params: {', '.join(sorted(parameter_defaults(kind)))}")
        add_fields(kind, name)
    return sorted(lines)


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(layout(ROOTS)) + "\n")
