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
from rarebird.core.method import Method, deferred, parameter_defaults
from rarebird.core.stored import stored_key, stored_tag
from rarebird.model.registry import method_class, names_by_class

Arrays = list[NDArray[Any]]
# No attribute can have these names, so they never collide with a field's key.
TYPE, PARAMS, PAIRS, ARRAY, FLOAT = "$type", "$params", "$pairs", "$array", "$float"


def pack(value: Any, arrays: Arrays) -> Any:
    """Return `value` as JSON data, appending its arrays to `arrays`."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {FLOAT: str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        arrays.append(np.array(value.tolist()) if value.dtype == object else value)
        return {ARRAY: len(arrays) - 1}
    if isinstance(value, Method):
        name = names_by_class()[type(value).__name__]
        params = {k: _pack_parameter(v, arrays) for k, v in value.get_params(False).items()}
        return {TYPE: name, PARAMS: params} | _pack_fields(value, method_class(name), arrays)
    if is_record(type(value)):
        tag = stored_tag(type(value))
        return ({TYPE: tag} if tag else {}) | _pack_fields(value, type(value), arrays)
    if isinstance(value, dict):
        return {PAIRS: [[pack(k, arrays), pack(v, arrays)] for k, v in value.items()]}
    if isinstance(value, list | tuple):
        return [pack(item, arrays) for item in value]
    raise TypeError(f"a {type(value).__name__} cannot be stored in a model file")


def resolve(data: Any, arrays: Arrays, array_key: str = ARRAY, float_key: str = FLOAT) -> Any:
    """Return JSON data with arrays, infinities and NaN in the place of their references."""
    if isinstance(data, list):
        return [resolve(item, arrays, array_key, float_key) for item in data]
    if not isinstance(data, dict):
        return data
    if data.keys() == {float_key}:
        return float(data[float_key])
    if data.keys() == {array_key}:
        position = data[array_key]
        require(type(position) is int and 0 <= position < len(arrays), "an array's name")
        return arrays[position]
    return {key: resolve(item, arrays, array_key, float_key) for key, item in data.items()}


def unpack(data: Any, expected: Any) -> Any:
    """Rebuild a value of the type `expected` from resolved data, or raise `DamagedState`."""
    origin, arguments = type_parts(expected)
    if origin is Any:
        return _unpack_plain(data)
    if origin in (Union, UnionType):
        return _unpack_union(data, arguments)
    if origin is Literal:
        require(not isinstance(data, np.ndarray) and data in arguments, "an option")
        return data
    if origin is np.ndarray:
        scalar = get_args(arguments[1])[0] if arguments else Any
        require(isinstance(data, np.ndarray), "a missing array")
        require(scalar is Any or data.dtype == scalar, "an array's type")
        return data
    if issubclass(origin, Enum):
        return origin(unpack(data, Literal[tuple(member.value for member in origin)]))
    if issubclass(origin, Method):
        return _unpack_method(data, origin)
    if is_record(origin):
        require(isinstance(data, dict) and data.get(TYPE, "") == stored_tag(origin), "a record")
        return _checked(origin(**_unpack_fields(data, origin)))
    if origin is dict:
        return {unpack(k, arguments[0]): unpack(v, arguments[1]) for k, v in _member(data, PAIRS)}
    if origin in (list, tuple):
        require(isinstance(data, list | tuple), "a list")
        kinds = arguments[:1] * len(data) if origin is list or ... in arguments else arguments
        require(len(kinds) == len(data), "a list's length")
        return origin(unpack(item, kind) for item, kind in zip(data, kinds, strict=True))
    value = float(data) if origin is float and type(data) is int else data
    require(type(value) is origin, f"a {origin.__name__}")
    return value


def is_record(kind: type) -> bool:
    """Tell whether a class is a dataclass or a named tuple."""
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


def type_parts(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """Return an annotation's origin and arguments."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    # NumPy's `NDArray` is a `type` statement's alias on newer Pythons.
    if hasattr(origin, "__value__"):
        return type_parts(origin.__value__[arguments] if arguments else origin.__value__)
    return origin, arguments


@cache
def stored_fields(kind: type) -> dict[str, tuple[str, Any]]:
    """Return the attribute and the annotation of each key that a record or a method stores."""
    hints = get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        hints = {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.init}
    elif issubclass(kind, Method):
        for parent in reversed(kind.__mro__):
            for name, attribute in vars(parent).items():
                if isinstance(attribute, deferred):
                    hints[name] = get_type_hints(attribute.compute)["return"]
        hints = {name: hint for name, hint in hints.items() if name[-1] == "_" and name[0] != "_"}
    fields = {stored_key(kind, name): (name, hint) for name, hint in hints.items()}
    assert len(fields) == len(hints), f"two fields of {kind.__name__} have one key"
    return fields


def _pack_fields(value: Any, kind: type, arrays: Arrays) -> dict[str, Any]:
    fields = stored_fields(kind)
    return {key: pack(getattr(value, name), arrays) for key, (name, _) in fields.items()}


def _pack_parameter(value: Any, arrays: Arrays) -> Any:
    # A generator's state matters only while fitting, and a wrapped method is stored fitted.
    return None if isinstance(value, np.random.RandomState | Method) else pack(value, arrays)


def _member(data: Any, key: str) -> Any:
    require(isinstance(data, dict) and key in data, f"a missing {key}")
    return data[key]


def _require_keys(found: set[str], expected: set[str]) -> None:
    # Nothing falls back on a default, which a later release might change.
    require(found == expected, f"the fields {sorted(found ^ expected)!r:.100}")


def _unpack_fields(data: dict[str, Any], kind: type) -> dict[str, Any]:
    fields = stored_fields(kind)
    _require_keys(data.keys() - {TYPE, PARAMS}, set(fields))
    return {name: unpack(data[key], hint) for key, (name, hint) in fields.items()}


def _unpack_method(data: Any, expected: type) -> Any:
    kind, params = method_class(_member(data, TYPE)), _member(data, PARAMS)
    require(issubclass(kind, expected), "the method")
    _require_keys(set(params), set(parameter_defaults(kind)))
    method = kind(**{name: _unpack_plain(value) for name, value in params.items()})
    for name, value in _unpack_fields(data, kind).items():
        setattr(method, name, value)
    return _checked(method)


def _unpack_union(data: Any, choices: tuple[Any, ...]) -> Any:
    if data is None and NoneType in choices:
        return None
    tag = data.get(TYPE) if isinstance(data, dict) else None
    tagged = [choice for choice in choices if stored_tag(choice) == tag]
    *others, last = tagged or (choice for choice in choices if choice is not NoneType)
    for choice in others:
        try:
            return unpack(data, choice)
        except DamagedState:
            continue
    return unpack(data, last)


def _unpack_plain(data: Any) -> Any:
    """Rebuild a value that holds no records: scalars, arrays, and tuples and dicts of them."""
    if isinstance(data, list):
        return tuple(_unpack_plain(item) for item in data)
    return unpack(data, dict[Any, Any]) if isinstance(data, dict) else data


def _checked(value: Any) -> Any:
    if hasattr(value, "check"):
        value.check()
    return value
