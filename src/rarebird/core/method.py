"""What every detector and classifier has in common."""

import inspect
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

from rarebird.core.errors import InputError, unknown_name
from rarebird.core.notes import Note

Value = TypeVar("Value")
Seed = int | np.random.RandomState | None


class Method:
    """A learning method that follows scikit-learn's conventions without importing it.

    That import takes longer than most jobs do. `rarebird.estimators` adds scikit-learn's base
    classes to each registered method, for use in pipelines and searches.

    `__init__` only stores its keywords. The model file holds those, and every attribute that the
    class annotates under a name ending in an underscore.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments."""
        return {name: getattr(self, name) for name in parameter_defaults(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments."""
        known = parameter_defaults(type(self))
        for name, value in params.items():
            if name not in known:
                raise unknown_name(f"{type(self).__name__} parameter", name, known)
            setattr(self, name, value)
        return self

    def notes(self) -> list[Note]:
        """Say what fitting decided for the user."""
        return []

    def holds_training_rows(self) -> bool:
        """Tell whether the fitted state contains rows of the training data."""
        return False

    def check(self) -> None:
        """`require` all that kernels take on trust; called on state read from a model file."""

    def _check_fitted(self) -> None:
        if "encoder_" not in vars(self):
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_input(self, X: Any, *, fitting: bool) -> Any:
        """Let scikit-learn's side of an estimator validate `X` in its own way."""
        return X


class deferred(Generic[Value]):
    """A fitted attribute that is worked out when first needed, and can be assigned.

    Values live in the owner's `_deferred` dict, which `fit` replaces: scikit-learn requires that
    predicting leaves an estimator's own attributes alone.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Value: ...
    def __get__(self, instance: Any, owner: type) -> Self | Value:
        if instance is None:
            return self
        known: dict[str, Value] | None = vars(instance).get("_deferred")
        if known is None:
            raise AttributeError(f"{self.name} is not available before fit")
        if self.name not in known:
            known[self.name] = self.compute(instance)
        return known[self.name]

    def __set__(self, instance: object, value: Value) -> None:
        vars(instance).setdefault("_deferred", {})[self.name] = value


def parameter_defaults(method: type) -> dict[str, Any]:
    """Return a method's parameters and their defaults."""
    return {name: item.default for name, item in inspect.signature(method).parameters.items()}


def make_rng(random_state: Seed) -> np.random.Generator:
    """Turn scikit-learn's `random_state` into a generator."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        message = f"The seed must be a whole number of at least 0, not {random_state!r}."
        raise InputError(message) from error
