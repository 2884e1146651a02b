"""The errors that rarebird raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from rarebird.core.mentions import spelled


class InputError(ValueError):
    """The input or the options were at fault. The message says where, and what to do.

    It names options as Python does. `template` keeps them marked, for another interface to spell,
    and is what a longer message should build on.
    """

    def __init__(self, message: str) -> None:
        super().__init__(spelled(message))
        self.template = message


class FindingsError(Exception):
    """There are findings, and `fail_on_findings` was set. Every output has been written."""

    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return str(self.result.summary)


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """Build the error for a name that is not among `known`, with the likeliest alternatives."""
    choices = list(known)
    close = get_close_matches(str(name), choices, n=1)
    if close:
        return InputError(f'There is no {what} "{name}". Did you mean "{close[0]}"?')
    listed = ", ".join(choices[:12]) + (", ..." if len(choices) > 12 else "")
    return InputError(f'There is no {what} "{name}". Choose from: {listed}.')
