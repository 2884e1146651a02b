"""Text that is safe to show on a terminal."""

import re

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Blank out the characters with which a cell could steer a terminal, or reorder its line."""
    return CONTROL.sub("�", text)
