"""Parameters typed as text, on the command line or in a form."""

import json
from typing import Any


def parse_value(text: str) -> Any:
    """Read a number, a tuple, JSON, `none`, `true` or `false`; anything else is text."""
    words = {"none": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    for parse in (int, float, json.loads):
        try:
            return parse(text)
        except ValueError:
            continue
    if "," in text:
        return tuple(parse_value(part.strip()) for part in text.strip("()").split(",") if part)
    return text
