"""Which character separates a file's cells."""

import re

_MARKS = ",;\t|"
_SAMPLE_BYTES = 16_384
_QUOTED = re.compile(r'"[^"]*"')
_INNER_COMMA = re.compile(r"(?<=\d),(?=\d)")
_NUMBER = re.compile(r"-?[\d.]+(,\d+)?")


def sniff(text: bytes) -> str:
    """Choose among the marks that most lines have. CleverCSV decides if there are several."""
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore")
    if len(text) > _SAMPLE_BYTES and sample.count("\n") > 1:
        sample = sample[: sample.rindex("\n")]
    lines = [line.strip(" \r") for line in _QUOTED.sub("x", sample).split("\n") if line.strip()]
    marks = _candidates(lines)
    if len(marks) > 1:
        import clevercsv

        dialect = clevercsv.Detector().detect(sample, delimiters=marks)
        return str(dialect.delimiter if dialect and dialect.delimiter in marks else marks[0])
    return marks[0] if marks else _without_marks(lines)


def _candidates(lines: list[str]) -> list[str]:
    counts = {mark: sum(mark in line for line in lines) for mark in _MARKS}
    marks = [mark for mark in _MARKS if counts[mark] >= max(len(lines) / 2, 1)]
    if marks == [","] and "," not in lines[0] and all(map(_NUMBER.fullmatch, lines[1:])):
        # One named column of numbers with decimal commas.
        return [";"]
    if (
        len(marks) > 1
        and marks[0] == ","
        and max(counts[mark] for mark in marks[1:]) >= counts[","]
    ):
        # Beside another mark, commas that only ever stand inside numbers are no rival to it.
        outside = sum("," in _INNER_COMMA.sub("", line) for line in lines)
        return marks if outside >= len(lines) / 2 else marks[1:]
    return marks


def _without_marks(lines: list[str]) -> str:
    """Decide between numbers lined up with spaces, a few rows, and a single column."""
    widths = {len(line.split()) for line in lines}
    numeric = all(any(map(_NUMBER.fullmatch, line.split())) for line in lines[1:])
    if len(widths) == 1 and widths != {1} and numeric and lines[1:]:
        return " "
    in_first = [mark for mark in _MARKS if mark in "".join(lines[:1])]
    unused = [mark for mark in _MARKS if not any(mark in line for line in lines)]
    return [*in_first, *unused, ","][0]
