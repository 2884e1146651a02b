"""Which layer and property of a map identify the areas, and which property names them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.core.words import listed
from rarebird.forecasting.geography.map_files import Features, Layer
from rarebird.forecasting.geography.names import NameMatching, is_code, match_places
from rarebird.tables.text import fold

Properties = dict[str, list[str]]

_CLOSE = 0.75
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

    @property
    def n_matched(self) -> int:
        return len(self.matching.pairs)

    def partners(self) -> list[str | None]:
        return [self.matching.pairs.get(area) for area in self.ours]

    def rank(self) -> tuple[int, bool, int, int]:
        # A layer of districts names their provinces too, but the provinces' own is plainer.
        found = self.matching
        return len(found.pairs), not found.ambiguous, -len(self.values), len(set(self.values))


def find_key(
    layers: Sequence[Layer],
    codes: Sequence[str],
    names: Sequence[str],
    wanted: str | None,
    column: str,
) -> MapKey:
    """Match by the areas' codes, which `column` holds, or by their names. They may be alike."""
    tables = [(layer, _properties(layer.features)) for layer in layers]
    known = [name for _, properties in tables for name in properties]
    if not known:
        raise InputError(
            f"The features of {layers[0].name} have no properties to name the areas by."
        )
    if wanted is not None and wanted not in known:
        raise unknown_name(f"property of {layers[0].name} named", wanted, dict.fromkeys(known))

    def ranked(ours: Sequence[str]) -> list[MapKey]:
        keys = (
            MapKey(layer, properties, name, ours, match_places(ours, _distinct(values)))
            for layer, properties in tables
            for name, values in properties.items()
            if wanted in (None, name)
        )
        return sorted(keys, key=MapKey.rank, reverse=True)

    by_code = ranked(codes)
    key, most = by_code[0], by_code[0].n_matched
    by_name = ranked(names)[0] if list(names) != list(codes) else None
    # Numbers match any numbering of the shapes, so the count of matches can't choose among those.
    close = [k for k in by_code if k.layer is key.layer and k.n_matched >= _CLOSE * most]
    alike = [k for k in close if column and fold(k.name) == fold(column)]
    key = alike[0] if alike else key
    settled = alike or (by_name and 2 * by_name.n_matched > most)
    rivals = [k for k in close if not settled and k.n_matched == most and _contradicts(k, key)]
    if by_name and (by_name.n_matched > most or _contradicts(by_name, key)):
        key = by_name
    elif rivals:
        choices = listed([option("map_key", k.name) for k in (key, *rivals)], 6)
        raise InputError(
            f"Several properties of {key.layer.name} match the areas, and each gives them other "
            f"shapes. Choose among {choices}."
        )
    key.matching.refuse_ambiguity(key.layer.name)
    if not key.matching.pairs:
        raise key.matching.unmatched(f'{key.layer.name} (property "{key.name}")')
    return _with_leftovers_by_name(key, names)


def _with_leftovers_by_name(key: MapKey, names: Sequence[str]) -> MapKey:
    """Pair an area whose code is not on the map with the spare shape that has its name."""
    found = key.matching
    if not (found.ours_left and found.theirs_left):
        return key
    called = names_by_code(key)
    counts, name_of = Counter(called.values()), dict(zip(key.ours, names, strict=True))
    theirs = {called[c]: c for c in found.theirs_left if counts[called.get(c, "")] == 1}
    ours = {name_of[code]: code for code in found.ours_left}
    more = match_places(list(ours), list(theirs))
    pairs = {} if more.ambiguous else {ours[a]: theirs[b] for a, b in more.pairs.items()}
    ours_left = [code for code in found.ours_left if code not in pairs]
    theirs_left = [code for code in found.theirs_left if code not in pairs.values()]
    return key._replace(matching=NameMatching(found.pairs | pairs, ours_left, theirs_left))


def _contradicts(one: MapKey, other: MapKey) -> bool:
    """Tell whether one key gives most areas a shape that the other does not give them."""
    same = one.layer is other.layer
    together = set(zip(one.values, other.values, strict=True)) if same else set()
    pairs = zip(one.partners(), other.partners(), strict=True)
    n_differing = sum(pair not in together for pair in pairs if pair[0] is not None)
    return 2 * n_differing > len(one.ours)


def names_by_code(key: MapKey) -> dict[str, str]:
    """Return what the map calls the places, if some property has a name for nearly each."""
    found: dict[tuple[bool, int, int], dict[str, str]] = {}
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
