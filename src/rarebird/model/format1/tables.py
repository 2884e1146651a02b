"""What has changed since format 1 in schemas and encoders."""

from rarebird.model.format1.change import Change

CHANGES: tuple[Change, ...] = (
    Change("Column", add={"buddhist": False, "missing": [], "duration": "", "minus": "unread"}),
    Change("Schema", add={"structure": {"key": None, "entities": [], "time": [], "amount": None}}),
)
