"""Fitted state to JSON and arrays, and back, guided by type annotations alone.

A file never names code to run: it can only choose among the types that an annotation allows, and
among registered methods. Each object that has a `check` method is checked as it is rebuilt.
"""

import dataclasses
import math
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from rarebird.core.checks import DamagedState, require
from rarebird.core.method import Method, deferred
from rarebird.model.registry import NAMES_BY_CLASS, method_class

Arrays = list[NDArray[Any]]


def pack(value: Any, arrays: Arrays) -> Any:
    """Return `value` as JSON data, appending its arrays to `arrays`."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        arrays.append(np.array(value.tolist()) if value.dtype == object else value)
        return {"array": len(arrays) - 1}
    if isinstance(value, Method):
        return {
            "method": NAMES_BY_CLASS[type(value).__name__],
            "params": {k: _pack_parameter(v, arrays) for k, v in value.get_params(False).items()},
            "fields": _pack_fields(value, arrays),
        }
    if _is_record(type(value)):
        return {"record": type(value).__name__, "fields": _pack_fields(value, arrays)}
    if isinstance(value, dict):
        return {"pairs": [[pack(k, arrays), pack(v, arrays)] for k, v in value.items()]}
    if isinstance(value, list | tuple):
        return [pack(item, arrays) for item in value]
    raise TypeError(f"a {type(value).__name__} cannot be stored in a model file")


def unpack(data: Any, expected: Any, arrays: Arrays) -> Any:
    """Rebuild a value of the type `expected`, or raise `DamagedState`."""
    expected = _resolve_alias(expected)
    origin, arguments = get_origin(expected) or expected, get_args(expected)
    if expected is Any:
        return _unpack_plain(data, arrays)
    if origin in (Union, UnionType):
        return _unpack_union(data, arguments, arrays)
    if origin is Literal:
        require(data in arguments, "an option")
        return data
    if origin is np.ndarray:
        return _unpack_array(data, arguments, arrays)
    if issubclass(origin, Enum):
        require(data in [member.value for member in origin], origin.__name__)
        return origin(data)
    if issubclass(origin, Method):
        return _unpack_method(data, origin, arrays)
    if _is_record(origin):
        require(_tag(data, "record") == origin.__name__, origin.__name__)
        return _checked(origin(**_unpack_fields(data, origin, arrays)))
    if origin is dict:
        pairs = _tag(data, "pairs")
        return {unpack(k, arguments[0], arrays): unpack(v, arguments[1], arrays) for k, v in pairs}
    if origin in (list, tuple):
        require(isinstance(data, list), "a list")
        kinds = arguments[:1] * len(data) if origin is list or ... in arguments else arguments
        require(len(kinds) == len(data), "a list's length")
        return origin(unpack(item, kind, arrays) for item, kind in zip(data, kinds, strict=True))
    value = _unpack_plain(data, arrays)
    if origin is float and type(value) is int:
        value = float(value)
    require(type(value) is origin, f"a {origin.__name__}")
    return value


def _is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


def _resolve_alias(expected: Any) -> Any:
    """Expand a `type` statement's alias, which NumPy's `NDArray` is on newer Pythons."""
    alias = get_origin(expected) or expected
    if not hasattr(alias, "__value__"):
        return expected
    return alias.__value__[get_args(expected)] if get_args(expected) else alias.__value__


@cache
def _stored_fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.init}
    if not issubclass(kind, Method):
        return hints
    for parent in reversed(kind.__mro__):
        for name, attribute in vars(parent).items():
            if isinstance(attribute, deferred):
                hints[name] = get_type_hints(attribute.compute)["return"]
    return {name: hint for name, hint in hints.items() if name.endswith("_") and name[0] != "_"}


def _pack_fields(value: Any, arrays: Arrays) -> dict[str, Any]:
    kind: type = type(value)
    if isinstance(value, Method):
        kind = method_class(NAMES_BY_CLASS[kind.__name__])
    return {name: pack(getattr(value, name), arrays) for name in _stored_fields(kind)}


def _pack_parameter(value: Any, arrays: Arrays) -> Any:
    # A generator's state matters only while fitting, and a wrapped method is stored fitted.
    return None if isinstance(value, np.random.RandomState | Method) else pack(value, arrays)


def _tag(data: Any, key: str) -> Any:
    require(isinstance(data, dict) and key in data, f"a missing {key}")
    return data[key]


def _unpack_fields(data: Any, kind: type, arrays: Arrays) -> dict[str, Any]:
    stored, fields = _tag(data, "fields"), _stored_fields(kind)
    require(isinstance(stored, dict) and stored.keys() == fields.keys(), kind.__name__)
    return {name: unpack(stored[name], hint, arrays) for name, hint in fields.items()}


def _unpack_method(data: Any, expected: type, arrays: Arrays) -> Any:
    kind = method_class(_tag(data, "method"))
    require(issubclass(kind, expected), "the method")
    method = kind(**{k: _unpack_plain(v, arrays) for k, v in _tag(data, "params").items()})
    for name, value in _unpack_fields(data, kind, arrays).items():
        setattr(method, name, value)
    return _checked(method)


def _unpack_union(data: Any, choices: tuple[Any, ...], arrays: Arrays) -> Any:
    if data is None and NoneType in choices:
        return None
    *others, last = (choice for choice in choices if choice is not NoneType)
    for choice in others:
        try:
            return unpack(data, choice, arrays)
        except DamagedState:
            continue
    return unpack(data, last, arrays)


def _unpack_array(data: Any, arguments: tuple[Any, ...], arrays: Arrays) -> NDArray[Any]:
    position = _tag(data, "array")
    require(type(position) is int and 0 <= position < len(arrays), "an array's name")
    array: NDArray[Any] = arrays[position]
    scalar = get_args(arguments[1])[0] if arguments else Any
    require(scalar is Any or array.dtype == scalar, "an array's type")
    return array


def _unpack_plain(data: Any, arrays: Arrays) -> Any:
    """Rebuild a value that holds no records: scalars, arrays, and tuples and dicts of them."""
    if isinstance(data, list):
        return tuple(_unpack_plain(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if "float" in data:
        return float(data["float"])
    if "array" in data:
        return _unpack_array(data, (), arrays)
    return unpack(data, dict[Any, Any], arrays)


def _checked(value: Any) -> Any:
    if hasattr(value, "check"):
        value.check()
    return value
