"""How one kind of record in a format 1 file differs from today's."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from rarebird.model.state import PARAMS, TYPE

Fields = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """Steps for the records or methods that format 1 calls `names`, taken in the order below.

    Keys have no trailing underscore. A value is a number, text, a list, a NumPy array, a dict of
    a record's fields, or `{PAIRS: [[key, value], ...]}`. Write each value out: a constant imported
    from today's code would change old models when it is retuned.

    `convert` edits the fields in place, for what the other steps cannot say. The records within
    are already converted, but nothing is checked yet: it must not call a kernel.
    """

    names: str | tuple[str, ...]
    _: KW_ONLY
    tag: str = ""
    rename: Mapping[str, str] = field(default_factory=dict)
    add: Mapping[str, Any] = field(default_factory=dict)
    add_params: Mapping[str, Any] = field(default_factory=dict)
    convert: Callable[[Fields], None] | None = None
    drop: tuple[str, ...] = ()

    def concerns(self, name: str) -> bool:
        return name == self.names if isinstance(self.names, str) else name in self.names

    def apply(self, fields: Fields) -> None:
        if self.tag:
            fields[TYPE] = self.tag
        fields |= {new: fields.pop(old) for old, new in self.rename.items()}
        fields |= deepcopy(dict(self.add))
        if self.add_params:
            fields[PARAMS] |= self.add_params
        if self.convert:
            self.convert(fields)
        for key in self.drop:
            del fields[key]
