"""Which layer and property of a map identify the areas, and which property names them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rarebird.core.errors import InputError, unknown_name
from rarebird.forecasting.geography.map_files import Features, Layer
from rarebird.forecasting.geography.names import NameMatching, match_places

Properties = dict[str, list[str]]

_NAME_HEADING = re.compile(r"nam|nom|naam|navn|nazw|label|^ten|^gen$", re.IGNORECASE)


class MapKey(NamedTuple):
    """`matching` pairs `ours`, the areas' codes or their names, with the values of `name`."""

    layer: Layer
    properties: Properties
    name: str
    ours: Sequence[str]
    matching: NameMatching

    @property
    def values(self) -> list[str]:
        return self.properties[self.name]

    def partners(self) -> list[str | None]:
        return [self.matching.pairs.get(area) for area in self.ours]

    def rank(self) -> tuple[int, bool, int, int]:
        # A layer of districts names their provinces too, but the provinces' own is plainer.
        found = self.matching
        return len(found.pairs), not found.ambiguous, -len(self.values), len(set(self.values))


def find_key(
    layers: Sequence[Layer], codes: Sequence[str], names: Sequence[str], wanted: str | None
) -> MapKey:
    """Match by the areas' codes or by their names, which may be the same list."""
    tables = [(layer, _properties(layer.features)) for layer in layers]
    known = [name for _, properties in tables for name in properties]
    if not known:
        raise InputError(
            f"The features of {layers[0].name} have no properties to name the areas by."
        )
    if wanted is not None and wanted not in known:
        raise unknown_name(f"property of {layers[0].name} named", wanted, dict.fromkeys(known))

    def best(ours: Sequence[str]) -> MapKey:
        keys = (
            MapKey(layer, properties, name, ours, match_places(ours, _distinct(values)))
            for layer, properties in tables
            for name, values in properties.items()
            if wanted in (None, name)
        )
        return max(keys, key=MapKey.rank)

    key = best(codes)
    if list(names) != list(codes):
        by_name = best(names)
        if len(by_name.matching.pairs) > len(key.matching.pairs) or _contradicts(by_name, key):
            key = by_name
    key.matching.refuse_ambiguity(key.layer.name)
    if not key.matching.pairs:
        raise key.matching.unmatched(f'{key.layer.name} (property "{key.name}")')
    return key


def _contradicts(by_name: MapKey, by_code: MapKey) -> bool:
    """Tell whether codes matched by chance, as 1, 2, 3 do any numbering of the shapes."""
    same = by_name.layer is by_code.layer
    together = set(zip(by_name.values, by_code.values, strict=True)) if same else set()
    pairs = zip(by_name.partners(), by_code.partners(), strict=True)
    n_differing = sum(pair not in together for pair in pairs if pair[0] is not None)
    return 2 * n_differing > len(by_name.ours)


def is_code(name: str) -> bool:
    """Tell a code from a name.

    >>> [is_code(name) for name in ("VN-13", "42", "AL", "Quận 1", "DURANGO", "北京")]
    [True, True, True, False, False, False]
    """
    return bool(re.fullmatch(r"[A-Z]{1,3}|[A-Z]{2}[-_.][A-Z]{1,3}|(?=.*\d)[!-`{-~]+", name))


def names_by_code(key: MapKey) -> dict[str, str]:
    """Return what the map calls the places, if some property has a name for nearly each."""
    found = {}
    for heading, values in key.properties.items():
        pairs = {pair for pair in zip(key.values, values, strict=True) if all(pair)}
        named = {code: name for code, name in pairs if re.search(r"[^\W\d]", name)}
        words = {name for name in named.values() if not is_code(name) and len(name) < 60}
        if len(pairs) == len(named) and len(words) >= 0.5 * len(_distinct(key.values)):
            found[bool(_NAME_HEADING.search(heading)), len(words), -len(found)] = named
    return found[max(found)] if found else {}


def _distinct(values: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))


def _properties(features: Features) -> Properties:
    """Return each property's value for every feature, as text. A feature's own id is one too."""
    labels: Properties = defaultdict(lambda: [""] * len(features))
    for position, feature in enumerate(features):
        properties = feature.get("properties")
        properties = dict(properties) if isinstance(properties, dict) else {}
        properties.setdefault("id", feature.get("id"))
        for name, value in properties.items():
            if isinstance(value, str | int | float) and value == value:
                whole = isinstance(value, float) and value.is_integer()
                labels[name][position] = str(int(value) if whole else value).strip()
    return dict(labels)
