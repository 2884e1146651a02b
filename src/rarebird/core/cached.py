"""Values that are worked out once for an object, and last as long as it does."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, Self, TypeVar, overload
from weakref import WeakKeyDictionary

Owner = TypeVar("Owner")
Value = TypeVar("Value")


class cached(Generic[Value]):
    """`functools.cached_property` without its lock, which in Python 3.11 all instances share.

    Two threads may both work out one instance's value, and both get the first.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Value: ...
    def __get__(self, instance: Any, owner: type) -> Self | Value:
        if instance is None:
            return self
        value: Value = vars(instance).setdefault(self.compute.__name__, self.compute(instance))
        return value


def once_each(compute: Callable[[Owner], Value]) -> Callable[[Owner], Value]:
    """Like `functools.cache`, without keeping the argument alive. The value must not hold it."""
    known: WeakKeyDictionary[Owner, Value] = WeakKeyDictionary()

    @wraps(compute)
    def recalled(owner: Owner) -> Value:
        if owner not in known:
            known[owner] = compute(owner)
        return known[owner]

    return recalled
