"""Find, explain and forecast rare events in tables.

Names are imported when first used, so that `import rarebird` is instant.
"""

from importlib import import_module
from typing import Any

from rarebird.core.errors import InputError
from rarebird.model.registry import NAMES_BY_CLASS

__version__ = "0.1.0"

_JOBS = ("apply", "classify", "detect", "export", "forecast", "inspect", "sweep")
_MODULES = {
    "load": "model.file",
    "save": "model.file",
    "read_table": "tables.read",
    "write_report": "reports.html",
} | dict.fromkeys(NAMES_BY_CLASS, "estimators")

__all__ = ["InputError"]


def __getattr__(name: str) -> Any:
    if name in _JOBS:
        value = import_module("rarebird.api").public_job(name)
    elif name in _MODULES:
        value = getattr(import_module(f"rarebird.{_MODULES[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_JOBS, *_MODULES})
