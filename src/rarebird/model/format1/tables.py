"""What has changed since format 1 in schemas and encoders."""

from rarebird.model.format1.change import Change

_NO_LAYOUT = {
    **dict.fromkeys(["sheet", "encoding", "delimiter", "header", "header_line"]),
    **dict.fromkeys(["sheet_given", "keep_totals"], False),
}

CHANGES: tuple[Change, ...] = (
    Change("Column", add={"buddhist": False, "missing": [], "duration": "", "minus": "unread"}),
    Change("Schema", add={"structure": {"key": None, "entities": [], "time": [], "amount": None}}),
    Change("Schema", add={"layout": _NO_LAYOUT}),
)
