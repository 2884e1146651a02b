"""Currencies written in letters beside a number, told from the prefixes of codes."""

import re

import polars as pl

from rarebird.core.sampling import strided_sample

# ISO 4217, and after it the abbreviations that people use at home.
_CURRENCIES = frozenset(
    """AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP
    BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL
    GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF
    KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR
    MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG
    SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS
    VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW ZWG ZWL
    CFA FCFA R RM RMB S/ SR TL
    """.split()  # noqa: SIM905
)
_IN_ANY_CASE = re.compile(r"(?i:birr|bs|dhs?|s?fr|ft|gs|kr|[ktu]?shs?|lei|rp|tk)|R[sS]")
# These have no cents in daily use, and group their thousands with points.
POINTS_FOR_THOUSANDS = r"[₫đ€₲]|VND|IDR|Rp|CLP|COP|PYG|Gs"

_PROBE_CELLS = 101
_GROUPED = "^[0-9]{1,3}(?:[.,' ][0-9]{2,3})*[.,' ][0-9]{3}(?:[.,][0-9]{2})?$"
_PREFIXED = (
    r"^[-+(]? ?(?<prefix>\p{L}[\p{L}\p{M}]{0,3}(?:\.\p{L}{1,2})?/?\.?)(?<space> ?)"
    r"(?<minus>[-(]?)(?<digits>[0-9](?:[0-9.,' ]*[0-9])?)(?:\)|[.,/]?-)?$"
)


def currency_affixes(text: pl.Series, suffixes: pl.Series) -> list[str]:
    """List the currencies around the cells' numbers, given the words that follow them."""
    if len(suffixes) >= len(text) / 2:
        found = suffixes.unique().sort().to_list()
        return found if all(_is_currency(word) and len(word) > 2 for word in found) else []
    return (
        _prefixes(text) if strided_sample(text, _PROBE_CELLS).str.contains(_PREFIXED).any() else []
    )


def _is_currency(word: str) -> bool:
    return word.rstrip(".") in _CURRENCIES or bool(_IN_ANY_CASE.fullmatch(word.rstrip(".")))


def _prefixes(text: pl.Series) -> list[str]:
    """List the currencies that start the cells: "NGN" in NGN 795.42, but not "INV" in INV 1234."""
    cells = text.str.extract_groups(_PREFIXED).struct.unnest().drop_nulls()
    prefixes, digits = cells["prefix"].unique().sort().to_list(), cells["digits"]
    is_hyphenated = ((cells["minus"] == "-") & (cells["space"] == "")).all()
    if is_hyphenated or _share(digits, "^0[0-9]") > 0.02:
        return []
    are_known = all(map(_is_currency, prefixes))
    # RM may be a room, and R anything.
    are_evident = are_known and all(len(p) > 2 or not p.isupper() for p in prefixes)
    if cells.height < len(text) / 2 and not are_evident:
        return []
    is_spaced = (cells["space"] == " ").all()
    has_cents, grouped = _share(digits, "[.,][0-9]{2}$") >= 0.9, _share(digits, _GROUPED)
    widths_vary = digits.str.extract("^([0-9]+)").str.len_bytes().n_unique() > 1
    if not are_known:
        # Any other word must be the only one, before what can only be sums of money.
        is_varied = widths_vary and digits.n_unique() >= 20
        is_money = (has_cents and (grouped or (is_spaced and is_varied))) or (
            is_varied and _share(digits, ",[0-9]{3}$") > 0.3
        )
        return prefixes if len(prefixes) == 1 and is_money else []
    if grouped or (has_cents and (is_spaced or widths_vary or prefixes != ["R"])):
        return prefixes
    # Codes such as RM101 have one width, or count up with hardly a gap.
    is_marked = is_spaced or not any(
        prefix.rstrip("/").isupper() and prefix[-1] != "." for prefix in prefixes
    )
    is_money = sum([is_marked, are_evident, widths_vary]) >= 2 and not _count_up(digits)
    return prefixes if is_money and {"SR", "TOP"}.isdisjoint(prefixes) else []


def _share(text: pl.Series, pattern: str) -> float:
    return int(text.str.contains(pattern).sum()) / len(text)


def _count_up(digits: pl.Series) -> bool:
    whole = digits.cast(pl.Float64, strict=False).drop_nulls().unique().sort()
    return len(whole) > 2 and bool(whole[-1] - whole[0] < 1.2 * len(whole))
