"""Which character separates a file's cells."""

import csv
import re
from itertools import groupby, islice

from rarebird.tables.formats.preamble import PREAMBLE_ROWS

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES, _PREAMBLE_BYTES = 16_384, 262_144
_TABLE_ROWS = 4
_COMMENTS = re.compile(rb"(?:#[^\n]*\n){3,}")
_QUOTED = re.compile(r'"[^"]*"')
_INNER_COMMA = re.compile(r"(?<=\d),(?=\d)")
_NUMBER = re.compile(r"-?[\d.]+(,\d+)?")


def sniff_delimiter(text: bytes) -> str:
    """Choose among the delimiters that most lines have. Of several, the most regular wins."""
    if (comments := _COMMENTS.match(text)) and text[comments.end() :].strip():
        text = text[comments.end() :]
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore")
    if len(text) > _SAMPLE_BYTES and sample.count("\n") > 1:
        sample = sample[: sample.rindex("\n")]
    lines = [line.strip(" \r") for line in _QUOTED.sub("x", sample).split("\n") if line.strip()]
    candidates = _candidates(lines)
    if not candidates or (candidates == [","] and not _has_table(lines, ",")):
        # Notes may outnumber the rows, or fill the sample.
        further = text[:_PREAMBLE_BYTES].decode(errors="ignore").split("\n")[:PREAMBLE_ROWS]
        marks = [mark for mark in _DELIMITERS if mark.encode() in text[:_PREAMBLE_BYTES]]
        candidates = [mark for mark in marks if _has_table(further, mark)][-1:] or candidates
    if len(candidates) > 1:
        return _most_regular(lines, candidates)
    return candidates[0] if candidates else _without_candidates(lines)


def _most_regular(lines: list[str], candidates: list[str]) -> str:
    sniffer = csv.Sniffer()
    # Ties go to the mark that most lines have, and then to the one that is rarest in prose.
    sniffer.preferred = sorted(
        candidates, key=lambda mark: (-sum(mark in line for line in lines), "\t;|,".index(mark))
    )
    try:
        # Given a quote, it would judge by what stands around that alone.
        return sniffer.sniff(re.sub("['\"]", "x", "\n".join(lines)), "".join(candidates)).delimiter
    except csv.Error:
        return sniffer.preferred[0]


def _has_table(lines: list[str], mark: str) -> bool:
    """Tell whether a header and some rows with numbers have the same count of `mark`."""
    for count, run in groupby((_QUOTED.sub("1", line) for line in lines), lambda x: x.count(mark)):
        rows = (line.strip().split(mark) for line in islice(run, _TABLE_ROWS * bool(count)))
        numeric = [any(_NUMBER.fullmatch(cell.strip()) for cell in row) for row in rows]
        # Commas inside one column of numbers come with no header to match.
        if len(numeric) == _TABLE_ROWS and all(numeric[1:]) and (mark != "," or not numeric[0]):
            return True
    return False


def _candidates(lines: list[str]) -> list[str]:
    counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in _DELIMITERS}
    candidates = [mark for mark, count in counts.items() if count >= max(len(lines) / 2, 1)]
    if candidates == [","] and "," not in lines[0] and all(map(_NUMBER.fullmatch, lines[1:])):
        # One named column of numbers with decimal commas.
        return [";"]
    most_other = max((counts[delimiter] for delimiter in candidates[1:]), default=0)
    if candidates[:1] == [","] and most_other >= counts[","]:
        # Beside another delimiter, commas that occur only inside numbers are decimal marks.
        outside = sum("," in _INNER_COMMA.sub("", line) for line in lines)
        return candidates if outside >= len(lines) / 2 else candidates[1:]
    return candidates


def _without_candidates(lines: list[str]) -> str:
    """Decide between numbers lined up with spaces, a few rows, and a single column."""
    widths = {len(line.split()) for line in lines}
    numeric = all(any(map(_NUMBER.fullmatch, line.split())) for line in lines[1:])
    if len(widths) == 1 and widths != {1} and numeric and lines[1:]:
        return " "
    # Below a title, it takes more rows, and mostly numbers in them.
    width = len(lines[-1].split()) if lines else 0
    rows = [cells for line in lines if len(cells := line.split()) == width]
    n_numbers = sum(bool(_NUMBER.fullmatch(cell)) for cells in rows for cell in cells)
    grouped = all(
        len(cell.partition(",")[0]) == 3 and "." not in cell for cells in rows for cell in cells[1:]
    )
    if (
        width > 1
        and len(rows) > max(_TABLE_ROWS, len(lines) / 2)
        and n_numbers > 0.6 * width * len(rows)
        and not grouped
    ):
        return " "
    in_first = [mark for mark in _DELIMITERS if mark in "".join(lines[:1])]
    unused = [mark for mark in _DELIMITERS if mark not in "".join(lines)]
    return [*in_first, *unused, ","][0]
