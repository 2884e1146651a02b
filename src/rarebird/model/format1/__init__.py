"""The migration of a format 1 model file, which rarebird 0.1 wrote, to today's format.

It turns data into data, so what it returns goes through every check that a new file does. The
names in this package are those that format 1 files hold, and never follow a rename in the code.
"""

from typing import Any

from rarebird.model.format1 import classifiers, compute, detectors, tables
from rarebird.model.format1.change import Change
from rarebird.model.state import PAIRS, PARAMS, TYPE, Arrays, resolve

_RANKS = Change("Ranks", add={"tolerance": 1e-11})
_MODELS = Change(("DetectorModel", "ClassifierModel"), add={"baseline": None})
_CHANGES = (
    _RANKS,
    _MODELS,
    *tables.CHANGES,
    *compute.CHANGES,
    *detectors.CHANGES,
    *classifiers.CHANGES,
)
_KINDS = {"DetectorModel": "detector", "ClassifierModel": "classifier"}
# Format 1 gave each of three names to two records. The one with this field is called otherwise.
_HOMONYMS = {
    "Views": ("forest", "AutoViews"),
    "Space": ("modes", "AutoSpace"),
    "Tree": ("is_companion", "CompanionTree"),
}


def migrate(manifest: dict[str, Any], arrays: Arrays) -> tuple[str, Any]:
    """Return the kind of model that a format 1 manifest holds, and its data, ready to unpack."""
    model = resolve(manifest["model"], arrays, "array", "float")
    return _KINDS[model["record"]], _converted(model)


def _converted(data: Any) -> Any:
    if isinstance(data, list):
        return [_converted(item) for item in data]
    if not isinstance(data, dict):
        return data
    if "pairs" in data:
        return {PAIRS: _converted(data["pairs"])}
    fields = {key.removesuffix("_"): _converted(value) for key, value in data["fields"].items()}
    if "method" in data:
        name = fields[TYPE] = data["method"]
        fields[PARAMS] = {key: _converted(value) for key, value in data["params"].items()}
    else:
        name = data["record"]
        if name in _HOMONYMS and _HOMONYMS[name][0] in fields:
            name = _HOMONYMS[name][1]
    for change in _CHANGES:
        if change.concerns(name):
            change.apply(fields)
    return fields
