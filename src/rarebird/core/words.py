"""Numbers and lists, as they appear in sentences and tables."""

import math
from collections.abc import Sequence
from datetime import date, datetime

# A share that needs more is floating-point error.
_MOST_DECIMALS = 9


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float, decimals: int = 1) -> str:
    """Show a share, with more decimals where it would otherwise pass for all or for none.

    >>> percent(0.5), percent(0.99987), percent(0.004, 0), percent(1)
    ('50.0%', '99.99%', '0.4%', '100.0%')
    """
    return f"{100 * share:.{_decimals(100 * share, decimals, 100)}f}%"


def figure_text(figure: float, decimals: int = 3) -> str:
    """Show a figure whose best value is 1, with more decimals where it would round up to that."""
    return f"{figure:.{_decimals(figure, decimals, 1) if figure > 0.5 else decimals}f}"


def _decimals(value: float, fewest: int, whole: int) -> int:
    is_end = (round(value, n) in (0, whole) for n in range(fewest, _MOST_DECIMALS))
    return next((fewest + more for more, end in enumerate(is_end) if not end), fewest)


def listed(names: Sequence[str], limit: int = 6) -> str:
    """Return "a, b and c", or past `limit` names "a, b and 9 more"."""
    shown = [*names[:limit], f"{len(names) - limit:,} more"] if len(names) > limit else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def cell_text(value: object) -> str:
    """Show a cell. Floats keep two decimals, or more where four significant digits need them."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, date):
        return value.isoformat()
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:.0f}"
    if 0.9999 < value < 1:
        return figure_text(value, 4)
    return f"{value:.2f}" if 10 <= abs(value) < 1e15 else f"{value:.4g}"


def column_texts(values: Sequence[object]) -> list[str]:
    """Show a column's cells, its floats to one number of decimals so that they line up."""
    floats = [value for value in values if isinstance(value, float) and abs(value) < 1e15]
    sizes = sorted(abs(value) for value in floats if value) or [1.0]
    most = min(max(3 - math.floor(math.log10(sizes[len(sizes) // 2])), 2), 6)
    decimals = next((d for d in range(most) if all(round(v, d) == v for v in floats)), most)

    def text(value: object) -> str:
        fits = isinstance(value, float) and (value == 0 or 10**-decimals <= abs(value) < 1e15)
        if isinstance(value, float) and 0.5 < value < 1:
            return figure_text(value, decimals)
        return f"{value:.{decimals}f}" if fits else cell_text(value)

    return [text(value) for value in values]
