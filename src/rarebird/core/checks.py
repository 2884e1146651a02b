"""Checks on what users pass in, and on what a model file claims."""

from collections.abc import Collection
from numbers import Integral, Real

from rarebird.core.errors import InputError, unknown_name


def check_number(
    name: str,
    value: object,
    low: float = float("-inf"),
    high: float = float("inf"),
    *,
    whole: bool = False,
) -> None:
    """Refuse an option that is not a number from `low` to `high`, both included."""
    if isinstance(value, Real) and not isinstance(value, bool):
        in_range = low <= float(value) <= high
        if in_range and (isinstance(value, Integral) or not whole):
            return
    kind = "a whole number" if whole else "a number"
    span = f"of at least {low:,}" if high == float("inf") else f"from {low:,} to {high:,}"
    wanted = kind if (low, high) == (float("-inf"), float("inf")) else f"{kind} {span}"
    raise InputError(f"{name} must be {wanted}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(name, value, choices)


class DamagedState(Exception):
    """Stored state breaks a rule that kernels rely on."""


def require(condition: object, what: str) -> None:
    """Assert a rule about stored state, inside a `check` method. `what` names the part."""
    if not condition:
        raise DamagedState(what)
