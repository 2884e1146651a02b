"""The names under which a class is stored in a model file. See docs/model-file.md."""

from collections.abc import Callable, Mapping
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_TAGS: dict[type, str] = {}
_KEYS: dict[type, Mapping[str, str]] = {}


def stored(tag: str = "", keys: Mapping[str, str] | None = None) -> Callable[[Class], Class]:
    """Declare what a model file calls a class and its fields. Most classes need no declaration.

    `tag` tells a class from the others of a union. `keys` maps an attribute to its key, which is
    otherwise its own name without a trailing underscore. Subclasses inherit keys, but not the tag.

    >>> @stored("range", keys={"upper_": "high"})
    ... class Interval: ...
    >>> stored_tag(Interval), stored_key(Interval, "upper_"), stored_key(Interval, "low_")
    ('range', 'high', 'low')
    """

    def declare(kind: Class) -> Class:
        _TAGS[kind], _KEYS[kind] = tag, keys or {}
        return kind

    return declare


def stored_tag(kind: type) -> str:
    """Return the class's tag, which is empty if it declares none."""
    return _TAGS.get(kind, "")


def stored_key(kind: type, attribute: str) -> str:
    """Return the key under which an attribute of the class is stored."""
    for parent in kind.__mro__:
        if attribute in _KEYS.get(parent, {}):
            return _KEYS[parent][attribute]
    return attribute.removesuffix("_")
