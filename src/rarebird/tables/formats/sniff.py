"""Which character separates a file's cells."""

import re

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 16_384
_QUOTED = re.compile(r'"[^"]*"')
_INNER_COMMA = re.compile(r"(?<=\d),(?=\d)")
_NUMBER = re.compile(r"-?[\d.]+(,\d+)?")


def sniff_delimiter(text: bytes) -> str:
    """Choose among the delimiters that most lines have. CleverCSV decides if there are several."""
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore")
    if len(text) > _SAMPLE_BYTES and sample.count("\n") > 1:
        sample = sample[: sample.rindex("\n")]
    lines = [line.strip(" \r") for line in _QUOTED.sub("x", sample).split("\n") if line.strip()]
    candidates = _candidates(lines)
    if len(candidates) > 1:
        import clevercsv

        dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
        if dialect and dialect.delimiter in candidates:
            return str(dialect.delimiter)
    return candidates[0] if candidates else _without_candidates(lines)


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
    in_first = [mark for mark in _DELIMITERS if mark in "".join(lines[:1])]
    unused = [mark for mark in _DELIMITERS if mark not in "".join(lines)]
    return [*in_first, *unused, ","][0]
