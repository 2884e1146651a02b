"""The part of the vocabulary that says which columns name things, and which hold money."""

import re
from enum import IntEnum
from functools import lru_cache

from rarebird.tables.vocabulary import AREA, CALENDAR, COUNT, POPULATION, WEATHER, heading_words


def _terms(spaced: str) -> frozenset[str]:
    return frozenset(word for term in spaced.split() for word in heading_words(term))


# Who or what many rows may be about.
PARTIES = _terms(
    "vendor vend supplier payee merchant merch seller provider prov contractor customer cust "
    "client card cardholder account acct member employee emp user patient subject participant "
    "person individual respondent student pupil household family firm company store shop branch "
    "school hospital clinic facility sensor device machine meter station vehicle tail product sku "
    "lieferant kreditor kunde kunden konto karte karten mitarbeiter filiale fournisseur compte "
    "carte magasin proveedor cliente cuenta tarjeta paciente empleado tienda fornecedor fornitore "
    "paziente leverancier klant dostawca klient pacjent поставщик клиент пациент доставчик"
)
# Those whose spending has a limit.
SPENDERS = _terms("card cardholder buyer employee karte karten mitarbeiter carte tarjeta empleado")
PLACES = frozenset(AREA) | _terms("community commune gemeinde kreis municipio comuna район")
# What one row, or a few rows, record.
DOCUMENTS = _terms(
    "invoice inv order receipt voucher cheque check document doc transaction trans txn claim "
    "ticket record rec row case sample test rechnung rechnungs beleg facture factura fattura "
    "factuur faktura pedido commande фактура"
)
MONEY = _terms(
    "amount amt payment paid spend spent debit betrag summe montant importe monto importo valor "
    "bedrag kwota belopp tutar сумма сума tien 金额 金額 금액"
)
PRICES = _terms(
    "price cost charge charges fee fare revenue sales expense expenses expenditure preis kosten "
    "umsatz prix cout precio costo prezzo preco цена стоимость usd eur gbp"
)
# Beside a word for money, these say that it is not what the row is worth.
SIDE_AMOUNTS = _terms("tax vat discount tip unit original foreign balance mwst tva iva")
RATES = _terms("per rate ratio avg average mean median log ln pct percent share")
NOT_SUMS = RATES | frozenset(WEATHER) | _terms("mm mg ml kg dose qty quantity days hours")
KINDS = ("type", "typ", "tipo", "category", "categorie", "categoria", "kategorie")
BIRTH = _terms("birth dob born birthdate geburtsdatum naissance nacimiento sinh рождения")
SIDE_DATES = _terms("due end updated modified posted expiry expires closed")
_QUANTITIES = (
    frozenset((*CALENDAR, *COUNT, *POPULATION))
    | MONEY
    | PRICES
    | RATES
    | _terms(
        "age size income salary wage total sum qty quantity weight height length distance score "
        "value rank percentile t zeit temps tiempo tempo timestamp ts epoch "
        "years months weeks days hours minutes seconds"
    )
) - {"case"}
_CODES = _terms(
    "id uuid guid identifier code zip zipcode postcode postal phone telephone ssn sku fips iban "
    "isbn plz codigo codice telefon telefono kod код"
)
CHANNELS = _terms("phone telephone telefon telefono postal")
_NUMBERS = _terms("no nr num number nummer numero nbr idx key ref serial stt номер") | {"#"}
_GLUED = re.compile(r"(.{3,}?)(id|code|zip|plz|phone|nummer|number|num|nr|no)")
THINGS = (
    PARTIES
    | PLACES
    | DOCUMENTS
    | _terms("item passenger unit stratum cluster index dept agency team")
)
_CURRENCY = re.compile(r"[A-Z]{3}|(?i:rs|rp|rm|kr|zł|kč|ft|fr|lei|лв|руб|đ|euros?|元|円)\.?")
_OTHER_UNITS = {"BPM", "RPM", "MPH", "KPH", "PSI", "PPM", "PPB", "KWH", "MWH", "LBS", "KGS", "PCS"}


class Naming(IntEnum):
    """How firmly a heading says that its column names things."""

    QUANTITY = -1
    SILENT = 0
    # A thing alone: "school" may also be years of schooling.
    POSSIBLE = 1
    # A thing's number: "child_num" may also be a count.
    LIKELY = 2
    CERTAIN = 3


@lru_cache(maxsize=4096)
def terms_of(heading: str) -> tuple[str, ...]:
    """Split a heading into words, glued ones included.

    >>> terms_of("CARDNUM"), terms_of("Kundennummer"), terms_of("amount_paid")
    (('card', 'num'), ('kunden', 'nummer'), ('amount', 'paid'))
    """
    found: list[str] = []
    for word in heading_words(heading):
        found += _unglued(word)
    return tuple(found)


def _unglued(word: str) -> tuple[str, ...]:
    if word.startswith("id") and word[2:] in THINGS | _NUMBERS:
        return "id", word[2:]
    glued = None if word in _CODES or word in _NUMBERS else _GLUED.fullmatch(word)
    # Many words end in "id" or "no" by chance.
    if glued and (glued[1] in THINGS or glued[2] not in ("id", "no")):
        return glued.groups()
    return (word,)


def mentions(heading: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(terms_of(heading))


def naming(heading: str) -> Naming:
    terms = terms_of(heading)
    if not terms:
        return Naming.SILENT
    # Accents count: "mã" is a code, and "MA" an average.
    leads = terms[0] in ("id", "codigo", "codice", "cod", "код") or heading.lower().startswith("mã")
    if leads or (terms[-1] in _CODES and "of" not in terms):
        return Naming.CERTAIN
    if len(terms) > 1 and terms[-1] in _NUMBERS and terms[-2] in _CODES:
        return Naming.CERTAIN
    if mentions(heading, _QUANTITIES):
        return Naming.QUANTITY
    if terms[-1] in _NUMBERS or (terms[0] in ("numero", "номер", "nr") and len(terms) > 1):
        return Naming.LIKELY
    return Naming.POSSIBLE if len(terms) == 1 and terms[0] in THINGS else Naming.SILENT


def is_id(heading: str) -> bool:
    """Tell "id" and "CardNum", which number individuals, from "zip" and "status_code"."""
    return naming(heading) > Naming.SILENT and mentions(heading, _NUMBERS | {"id", "uuid", "guid"})


def is_currency(unit: str) -> bool:
    """Tell whether a unit, such as "NGN" or "Rp", is money. Those of three capitals mostly are."""
    return bool(_CURRENCY.fullmatch(unit)) and unit not in _OTHER_UNITS
