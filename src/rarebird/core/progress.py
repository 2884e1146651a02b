"""How a job tells its caller where it is, and how the caller stops it."""

from collections.abc import Callable

# Called with a stage's name ("Scoring rows") and the share of that stage that is done, from 0 to 1.
# It may raise `Cancelled`.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Ignore progress."""
