"""Options, each declared once as an annotated field of a dataclass.

The field gives the keyword, type and default, and its `Option` the help and the check. Python's
signatures, the command line and the workbench's forms are all derived from these.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import MISSING, dataclass, fields
from fractions import Fraction
from functools import cache
from inspect import Parameter, signature
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, get_args

from rarebird.core.checks import check_number
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option

ANY_NUMBER = (float("-inf"), float("inf"))

# What a value names. A "file" is read and an "output" written; "settings" are a method's.
Kind = Literal["text", "column", "file", "output", "settings"]

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


@dataclass(frozen=True)
class Option:
    """How an option is described and checked.

    Parameters
    ----------
    label : its name in a form. That of an output says what the file holds.
    metavar : what stands for its value in the command's help.
    choices, between : the words that it takes, and the range of the numbers. With neither, it
        takes anything. Numbers are whole unless the field's type allows a float.
    many : it is repeatable, and one text or path stands for a list of one.
    bare : its value when given as a switch, alone.
    needs : another option that must be given with it.
    blank : what leaving it out means, where the default does not say.
    flags : its spellings on the command line, where they don't follow from its name.
    place : in a form it is always in sight, among the settings, or left to the workbench.
    """

    label: str
    help: str
    metavar: str = ""
    kind: Kind = "text"
    choices: Collection[str] = ()
    between: tuple[float, float] | None = None
    many: bool = False
    bare: str | None = None
    needs: str | None = None
    blank: str = ""
    flags: tuple[str, ...] = ()
    place: Literal["main", "settings", "none"] = "settings"


class Declared(NamedTuple):
    """An option with what its field adds. `types` are the members of the field's union."""

    name: str
    option: Option
    default: Any
    types: tuple[Any, ...]

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    @property
    def is_switch(self) -> bool:
        return self.types[0] is bool

    @property
    def blank(self) -> str:
        """What leaving the option out means, in words."""
        if self.option.blank or self.is_required or self.is_switch or self.default is None:
            return self.option.blank
        return ",".join(map(str, self.default)) if self.option.many else str(self.default)

    @property
    def description(self) -> str:
        """The help, with the choices and the default."""
        spec = self.option
        choices = "" if spec.metavar.count("|") else ", ".join(spec.choices)
        lead = "Or" if spec.between else "One of"
        parts = [
            spec.help,
            choices and f"{lead}: {choices}.",
            self.blank and f"Default: {self.blank}.",
        ]
        return " ".join(filter(None, parts))

    def read(self, value: Any) -> Any:
        """Return a value as the job takes it, be it typed as text or passed from Python."""
        spec = self.option
        if value is None and not self.is_required:
            return self.default
        if spec.bare is not None and isinstance(value, bool):
            return self.read(spec.bare if value else None)
        if spec.many:
            return self._read_many(value)
        if spec.kind == "column" and isinstance(value, Real):
            return str(value)
        if self.is_switch:
            # In pandas `header=0` names a row, the opposite of False.
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if value not in (True, False) or (is_number and self.default is None):
                raise InputError(f"{option(self.name)} must be true or false, not {value!r}.")
            return bool(value)
        if isinstance(value, str) and value in spec.choices:
            return value
        if spec.between is not None:
            value = read_number(value) if isinstance(value, str) else value
        if spec.choices and (spec.between is None or isinstance(value, str)):
            numbers = ["a number"] * (spec.between is not None)
            raise unknown_name(option(self.name), value, [*spec.choices, *numbers])
        if spec.between is not None:
            check_number(option(self.name), value, *spec.between, whole=float not in self.types)
        return value

    def _read_many(self, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return (value,)
        if self.option.kind == "column":
            # An iterator could be read only once, and a frame's columns may be named by numbers.
            return tuple(map(str, value if isinstance(value, Iterable) else [value]))
        return value


@dataclass(frozen=True, kw_only=True)
class Options:
    """Subclasses annotate their fields with an `Option`. Values are checked as they are given."""

    def __post_init__(self) -> None:
        known = declared(type(self))
        for name, each in known.items():
            object.__setattr__(self, name, each.read(getattr(self, name)))
        for name, each in known.items():
            if (needed := each.option.needs) and self.is_given(name) and not self.is_given(needed):
                raise InputError(f"{option(name)} needs {option(needed)} too.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Like the constructor, with an `InputError` for a name that is no option."""
        names = [each.name for each in fields(cls)]
        for name in given.keys() - names:
            raise unknown_name("option named", name, names)
        return cls(**given)

    def is_given(self, name: str) -> bool:
        """Tell whether an option differs from its default."""
        value, default = getattr(self, name), self.__dataclass_fields__[name].default
        if isinstance(value, list | tuple | dict):
            return bool(value) and value != default
        # A frame can't be compared.
        return value != default if isinstance(value, str | float | int) else value is not default


def declared(kind: type[Options]) -> Mapping[str, Declared]:
    """Return a class's options by name: its own first, then those that it inherits."""
    plain: type = kind
    return _declared(plain)


@cache
def _declared(kind: type) -> Mapping[str, Declared]:
    by_name = {each.name: each for each in fields(kind)}
    found: dict[str, Declared] = {}
    for parent in kind.__mro__:
        for name in getattr(parent, "__annotations__", ()):
            if name in by_name and hasattr(hint := by_name[name].type, "__metadata__"):
                base, spec = get_args(hint)
                types = get_args(base) or (base,)
                found[name] = Declared(name, spec, by_name[name].default, types)
    return found


def read_number(text: str) -> float | str:
    """Read a number as people type one. Other text is returned, for a check to refuse.

    >>> [read_number(text) for text in ("3", "0.25", "1/4", "5%", "1,000", "0,5")]
    [3, 0.25, 0.25, 0.05, 1000, '0,5']
    """
    digits = text.strip()
    if _THOUSANDS.fullmatch(digits):
        digits = digits.replace(",", "")
    try:
        if digits.endswith("%"):
            return float(digits[:-1]) / 100
        if "/" in digits:
            return float(Fraction(digits))
        return int(digits) if digits.lstrip("+-").isdecimal() else float(digits)
    except (ValueError, ZeroDivisionError, OverflowError):
        return text


def keywords_of(kind: type[Options]) -> list[Parameter]:
    """Return a class's fields as the parameters of a function, in the order of `declared`."""
    known, given = declared(kind), signature(kind).parameters
    plain = (given[name].replace(annotation=get_args(given[name].annotation)[0]) for name in known)
    return [*plain, *(each for name, each in given.items() if name not in known)]
