"""Importing scikit-learn only when a fit needs it, safely from any thread."""

import threading
from importlib import import_module
from typing import Any

# Its modules import each other in circles, so two threads can each find the other's half made.
_importing = threading.Lock()


def lazy_import(module: str) -> Any:
    """Import a module of scikit-learn or imbalanced-learn. Predicting never needs one."""
    with _importing:
        return import_module(module)
