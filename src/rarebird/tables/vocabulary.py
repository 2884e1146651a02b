"""The one vocabulary: month names, words for totals, and what a heading says about its column."""

import re
from collections import defaultdict
from collections.abc import Collection

from rarebird.tables.text import fold, tidy, unaccented, words


def _terms(spaced: str) -> tuple[str, ...]:
    return tuple(spaced.split())


_LANGUAGES = (
    "january february march april may june july august september october november december",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "януари февруари март април май юни юли август септември октомври ноември декември",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    "январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "januari februari maret april mei juni juli agustus september oktober november desember",
    "ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık",
    "styczeń luty marzec kwiecień maj czerwiec lipiec sierpień wrzesień październik listopad "
    "grudzień",
    "มกราคม กุมภาพันธ์ มีนาคม เมษายน พฤษภาคม มิถุนายน กรกฎาคม สิงหาคม กันยายน ตุลาคม พฤศจิกายน ธันวาคม",
)
MONTH_NAMES = _terms(_LANGUAGES[0].title())


def _month_numbers() -> dict[str, int]:
    meanings = defaultdict(set)
    for language in _LANGUAGES:
        for number, name in enumerate(language.split(), 1):
            for length in range(3, len(name) + 1):
                meanings[name[:length]].add(number)
    return {start: numbers.pop() for start, numbers in meanings.items() if len(numbers) == 1}


# Each name in lower case, and each start of one that can mean only one month.
MONTH_NUMBERS = _month_numbers()

# Labels of summary rows and footnotes, matched against folded text.
TOTAL_LABEL = re.compile(
    r"(?:grand |overall )?(?:totals?|totale|sum|summe|gesamt|tổng(?: cộng| số)?|tong (?:cong|so)"
    r"|cộng|итого|всего|общо)(?: ?\(.*\))? ?:?"
)
# These may also be ordinary answers, so they count only beside the strata that they would sum.
_ALL_STRATA = re.compile(
    r"(?:all|both)(?: (?:age|age group|sexe|gender|person|case|type|serotype|area|district)s?)?"
    r"|overall"
)
STATISTIC_LABEL = re.compile(r"(?:average|avg|mean|median|min|max|count|trung bình) ?:?")
FOOTNOTE_START = re.compile(
    r"```|\x1a|\(\d+ rows|\*|#\s|(?:sources?|notes?|nguồn|ghi chú|източник|источник)\s*:"
)

DATE_WORDS = frozenset(_terms("date datetime day when dob ngày дата datum fecha"))
TEMPORAL_WORDS = DATE_WORDS.union(_terms("time timestamp ts epoch at year week age"))

# Words of headings, without accents, for `is_named` and `is_only`.
TIME = _terms("date period time day week month yearmonth yearweek epiweek onset ngay fecha")
YEARS = _terms("year yr epiyear isoyear nam ano anio annee jahr anno jaar tahun година год 年 ปี")
YEARS += _terms("vuosi rok")
MONTHS = _terms("month mon thang mes mois monat mese maand bulan месец месяц 月")
WEEKS = _terms("week wk weekofyear epiweek isoweek yearweek tuan semana semaine woche")
WEEKS += _terms("mmwrweek kalenderwoche meldewoche settimana minggu седмица 周 週")
WEEKS += _terms("viikko vecka uge uke tydzien tyden hafta неделя")
# These mean other things too, such as kilowatts, so the cells must bear them out.
WEEK_INITIALS = _terms("kw se ew sem")
QUARTERS = _terms("quarter qtr quartal trimestre quy")
DAYS = _terms("day doy dayofyear weekday")
START = _terms("start starting begin beginning commencing from inicio debut beginn anfang")
END = _terms("end ending ended enddate weekending fin fim ende")
GRAINS = {
    "day": _terms("d day daily dia diario jour quotidien tag taglich"),
    "week": (*WEEKS, *_terms("w weekly semanal hebdomadaire wochentlich settimanale")),
    "month": (*MONTHS, *_terms("m monthly mensual mensal mensuel monatlich mensile")),
    "quarter": (*QUARTERS, *_terms("q quarterly trimestral trimestriel")),
    "year": (*YEARS, *_terms("y a yearly annual anual annuel jahrlich annuale")),
}
# In order of preference, for columns that name the same areas.
AREA = _terms(
    "area district location county province region state department municipality city town "
    "township commune ward village zone place site country areaid admin adm huyen tinh"
)
STATION = _terms("station stn gauge site tram")
COUNT = _terms("cases case count counts notifications admissions infections casos")
CUMULATIVE = _terms("cumulative cumul cum ytd")
POPULATION = _terms("population pop inhabitants")
AGE = _terms("age agegroup ages tuoi")
SEX = _terms("sex gender")
# Columns that divide people, so that their rows add up.
DEMOGRAPHIC = (
    AGE
    + SEX
    + _terms(
        "agegrp alter altersgruppe edad idade eta leeftijd umur wiek sexe sexo sesso geschlecht "
        "geslacht kon plec gioi race ethnicity ethnic nationality"
    )
)
SEXES = _terms(
    "m f w h v male female males females men women man woman boys girls mannlich weiblich manner "
    "frauen homme femme hommes femmes hombre mujer hombres mujeres masculino femenino feminino "
    "masculin feminin maschi femmine vrouw nam nu мъже жени мужчины женщины 男 女 ชาย หญิง"
)
DISEASE = _terms(
    "disease diseases pathogen illness condition syndrome organism krankheit erreger enfermedad "
    "maladie doenca agravo malattia ziekte benh penyakit choroba болест болезнь заболевание"
)
# Stems that most languages share, matched in lower case without accents.
DISEASE_NAME = re.compile(
    r"dengue|malari|ch?oler|measles|masern|rougeole|saramp|mumps|rub[eé]o?l|pertuss|hepatit\w* ?\w?"
    r"|influenza|grip+e|covid|\brsv\b|zika|chikung|t[iy](?:ph|f)o|mening|tubercul|polio|salmonel"
    r"|varicel|ebola|noro|campylo|leptosp|shigel|diarr|diph?t"
)
RATE = _terms(
    "rate rates percent percentage pct proportion ratio share positivity inzidenz tasa taux taxa"
)
CLINICAL = _terms("patient case onset diagnosis symptom symptoms outcome admission dob")
CODE = _terms("id code index no fips areaid")
DURATION = _terms(
    "duration dur elapsed length lap pace wait waiting spent taken talk handle hold runtime delay "
    "downtime uptime overtime worked dauer duree duracion duracao durata duur durasi sure "
    "длительность продолжительность"
)
CLOCK_TIME = _terms(
    "clock at start started end ended begin arrival departure timestamp tod sunrise sunset hour "
    "uhrzeit heure hora ora saat"
)
HOURS = _terms("hours hrs hh hhmm worked overtime shift flight sleep stunden heures horas ore часы")
LONGITUDE = _terms("longitude lon lng long")
LATITUDE = _terms("latitude lat")
POSITION = (*LONGITUDE, *LATITUDE, "elevation", "altitude", "elev")
# Weather that adds up over a period; anything else is averaged.
SUMMED = _terms(
    "rain rainfall precip precipitation prcp rf rr snow snowfall sunshine sun sh evaporation mua"
)
WEATHER = _terms("rain rainfall precip precipitation temp temperature humidity")
CALENDAR = (*TIME, *YEARS, *MONTHS, *WEEKS, *QUARTERS, *DAYS)
_FILLER = _terms(
    "of epi epidemiologica epidemiologique iso mmwr calendar number num no report onset"
)


def heading_words(heading: str) -> list[str]:
    """Split "DateOfOnset" or "date_of_onset" into lower-case words without accents or digits."""
    return words(re.sub(r"\d+", " ", unaccented(heading)))


def is_named(heading: str, vocabulary: Collection[str]) -> bool:
    """Tell whether any word of a heading is in `vocabulary`."""
    return any(word in vocabulary for word in heading_words(heading))


def is_only(heading: str, vocabulary: Collection[str]) -> bool:
    """Tell whether a heading is a word of `vocabulary` and no more: "week", not "rain_week"."""
    found = heading_words(heading)
    informative = [word for word in found if word not in _FILLER]
    return "".join(found) in vocabulary or (len(informative) == 1 and informative[0] in vocabulary)


def names_a_date(heading: str) -> bool:
    """Tell whether a heading names a date, and not something measured by or up to one.

    >>> [names_a_date(name) for name in ("OrderDate", "day", "sales_to_date", "revenue_per_day")]
    [True, True, False, False]
    """
    found = words(heading)
    at = next((at for at, word in enumerate(found) if word in DATE_WORDS), None)
    if at is None or len(found) == 1:
        return at is not None
    if found[at] in ("day", "when"):
        return False
    if at == 0:
        return True
    is_object = at > 1 and not {"to", "per", "by", "on", "at", "la", "zum", "на"}.isdisjoint(
        found[1:at]
    )
    return not is_object and found[at] != "ngày" and all(map(str.isdigit, found[at + 1 :]))


def means_total(label: str) -> bool:
    """Tell whether a cell may stand for all the others.

    >>> [means_total(label) for label in ("Gesamt", "All_ages", "Total (n=40)", "Totalán")]
    [True, True, True, False]
    """
    spaced = " ".join(words(tidy(label)))
    is_total = TOTAL_LABEL.fullmatch(fold(label)) or TOTAL_LABEL.fullmatch(spaced)
    return bool(is_total or _ALL_STRATA.fullmatch(spaced))


def is_total_heading(heading: str) -> bool:
    """Tell whether a column such as "Total 2020" may be the sum of the others."""
    found = words(re.sub(r"\d+", " ", tidy(heading)))
    return means_total(" ".join(word for word in found if word not in _FILLER))
