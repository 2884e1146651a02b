"""Options named in messages, so that each interface can spell them as its user meets them."""

import re
from collections.abc import Callable
from typing import NamedTuple

# Unicode reserves these noncharacters for a program's own use, so no table's text has them.
_START, _TEXT, _LITERAL, _END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_MENTION = re.compile(f"{_START}(\\w+)(?:([{_TEXT}{_LITERAL}])([^{_END}]*))?{_END}")


class Mention(NamedTuple):
    """An option's Python name, and any value suggested for it: text, or else a literal."""

    name: str
    value: str | None = None
    is_text: bool = False


Spelling = Callable[[Mention], str]


def option(name: str, value: object = None) -> str:
    """Mark an option in the message of an `InputError` or a `Note`, and nowhere else.

    >>> spelled(f"Pass {option('date_order', 'dmy')}, or lower {option('top')}.")
    'Pass date_order="dmy", or lower `top`.'
    """
    given = "" if value is None else f"{_TEXT if isinstance(value, str) else _LITERAL}{value}"
    return f"{_START}{name}{given}{_END}"


def keyword(mention: Mention) -> str:
    """Spell an option as in a Python call."""
    name, value, is_text = mention
    if value is None:
        return f"`{name}`"
    return f'{name}="{value}"' if is_text else f"{name}={value}"


def mentions(template: str) -> list[Mention]:
    return [_mention(match) for match in _MENTION.finditer(template)]


def spelled(template: str, spelling: Spelling = keyword) -> str:
    return _MENTION.sub(lambda match: spelling(_mention(match)), template)


def as_choice(template: str) -> str:
    """Where options are fields, one is chosen and not passed."""
    verbs = {"Pass": "Choose", "pass": "choose"}
    return re.sub(f"\\b[Pp]ass(?= {_START})", lambda match: verbs[match[0]], template)


def _mention(match: re.Match[str]) -> Mention:
    return Mention(match[1], match[3], match[2] == _TEXT)
