"""The example tables, which a wheel carries inside the package and a checkout keeps beside it."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def example_path(name: str) -> Path:
    """Return the path of an example, such as "orders.csv" or "outbreak/cases.csv"."""
    installed = _PACKAGE / "examples"
    return (installed if installed.is_dir() else _PACKAGE.parent.parent / "examples") / name
