"""The names of the months."""

from collections import defaultdict

_LANGUAGES = (
    "january february march april may june july august september october november december",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "януари февруари март април май юни юли август септември октомври ноември декември",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
)
MONTHS = tuple(_LANGUAGES[0].title().split())


def _numbers_by_spelling() -> dict[str, str]:
    meanings = defaultdict(set)
    for language in _LANGUAGES:
        for number, name in enumerate(language.split(), 1):
            for length in range(3, len(name) + 1):
                meanings[name[:length]].add(str(number))
    return {start: numbers.pop() for start, numbers in meanings.items() if len(numbers) == 1}


# Each name in lower case, and each start of one that can mean only one month.
MONTH_NUMBERS = _numbers_by_spelling()
