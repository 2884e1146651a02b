"""Options as the command line spells them, for it and for the commands that the workbench shows."""

import shlex
from collections.abc import Mapping

from rarebird.core.mentions import Mention
from rarebird.core.options import Declared


def flags_of(each: Declared) -> tuple[str, ...]:
    """Return an option's spellings. A switch that is undecided by default has "--on/--off"."""
    word = each.name.replace("_", "-")
    has_opposite = each.is_switch and each.default is not False
    return each.option.flags or (f"--{word}/--no-{word}" if has_opposite else f"--{word}",)


def flag(known: Mapping[str, Declared], name: str, *, on: bool = True) -> str:
    """Return the flag that gives an option, or turns it off. It may belong to another job."""
    spellings = flags_of(known[name])[0] if name in known else f"--{name.replace('_', '-')}"
    return spellings.split("/")[0 if on else -1]


def as_flag(known: Mapping[str, Declared], mention: Mention) -> str:
    """Spell an option that a message mentions."""
    name, value, is_text = mention
    if value is None or (not is_text and value in ("True", "False")):
        return flag(known, name, on=value != "False")
    return f"{flag(known, name)} {shlex.quote(value)}"
