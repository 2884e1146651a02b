"""What a column's name says about its contents."""

import re
from collections.abc import Collection

from rarebird.forecasting.names import unaccented
from rarebird.tables import text


def _vocabulary(spaced: str) -> tuple[str, ...]:
    return tuple(spaced.split())


TIME = _vocabulary("date period time day week month yearmonth yearweek epiweek onset ngay fecha")
YEARS = _vocabulary("year yr epiyear isoyear nam ano annee jahr")
MONTHS = _vocabulary("month mon thang mes mois monat")
WEEKS = _vocabulary("week wk weekofyear epiweek isoweek yearweek tuan semana semaine woche")
QUARTERS = _vocabulary("quarter qtr")
DAYS = _vocabulary("day doy dayofyear weekday")
END = _vocabulary("end ending ended")
# In order of preference, for columns that name the same areas.
AREA = _vocabulary(
    "area district location county province region state department municipality city town "
    "township commune ward village zone place site country areaid admin adm huyen tinh"
)
STATION = _vocabulary("station stn gauge site tram")
COUNT = _vocabulary("cases case count counts notifications admissions infections casos")
CUMULATIVE = _vocabulary("cumulative cumul cum ytd")
POPULATION = _vocabulary("population pop inhabitants")
AGE = _vocabulary("age agegroup ages tuoi")
SEX = _vocabulary("sex gender")
CLINICAL = _vocabulary("patient case onset diagnosis symptom symptoms outcome admission dob")
CODE = _vocabulary("id code index no fips areaid")
LONGITUDE = _vocabulary("longitude lon lng long")
LATITUDE = _vocabulary("latitude lat")
POSITION = (*LONGITUDE, *LATITUDE, "elevation", "altitude", "elev")
TOTAL = _vocabulary("total all sum")
_TOTAL_LABEL = re.compile(
    r"(?:all|both)(?: (?:age|age group|sexe|gender|person|case|type|serotype|area|district)s?)?"
    r"|(?:grand )?totals?|overall|tong (?:cong|so)"
)
# Weather that adds up over a period; anything else is averaged.
SUMMED = _vocabulary(
    "rain rainfall precip precipitation prcp rf rr snow snowfall sunshine sun sh evaporation mua"
)
WEATHER = _vocabulary("rain rainfall precip precipitation temp temperature humidity")
CALENDAR = (*TIME, *YEARS, *MONTHS, *WEEKS, *QUARTERS, *DAYS)


def words(heading: str) -> list[str]:
    """Split "DateOfOnset" or "date_of_onset" into plain lower-case words."""
    return text.words(re.sub(r"\d+", " ", unaccented(heading)))


def is_named(heading: str, vocabulary: Collection[str]) -> bool:
    """Tell whether any word of a heading is in `vocabulary`."""
    return any(word in vocabulary for word in words(heading))


def means_total(label: str) -> bool:
    """Tell whether a cell such as "Total" or "All ages" may stand for all the others."""
    return bool(_TOTAL_LABEL.fullmatch(" ".join(text.words(unaccented(label)))))


def is_only(heading: str, vocabulary: Collection[str]) -> bool:
    """Tell whether a heading is a word of `vocabulary` and no more: "week", not "rain_week"."""
    filler = ("of", "epi", "iso", "mmwr", "calendar", "number", "num", "no", "report", "onset")
    telling = [word for word in words(heading) if word not in filler]
    return "".join(words(heading)) in vocabulary or (len(telling) == 1 and telling[0] in vocabulary)
