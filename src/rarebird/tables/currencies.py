"""Currencies written in letters beside a number, told from the prefixes of codes."""

import polars as pl

# ISO 4217, and the abbreviations that people use at home.
_CURRENCIES = frozenset(
    """AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP
    BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL
    GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF
    KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR
    MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG
    SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS
    VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW ZWG ZWL
    BIRR BS CFA DH DHS FCFA FR FT GS KR KSH LEI R RM RMB RP RS S/ SFR SH SHS SR TK TL TSH USH
    """.split()  # noqa: SIM905
)
# These have no cents in daily use, and group their thousands with points.
POINTS_FOR_THOUSANDS = r"[₫đ€₲]|VND|IDR|Rp|CLP|COP|PYG|Gs"

_PROBE_CELLS = 20
_PREFIXED = (
    r"^[-+(]? ?(?<prefix>\p{L}[\p{L}\p{M}]{0,3}(?:\.\p{L}{1,2})?/?\.?)(?<space> ?)"
    r"(?<minus>[-(]?)(?<digits>[0-9](?:[0-9.,' ]*[0-9])?)(?:\)|[.,/]?-)?$"
)


def currency_affixes(text: pl.Series, suffixes: pl.Series) -> list[str]:
    """List the currencies around the cells' numbers, given the words that follow them."""
    if len(suffixes) >= len(text) / 2:
        found = suffixes.unique().sort().to_list()
        return found if all(_is_currency(word) and len(word) > 2 for word in found) else []
    return _prefixes(text) if text.head(_PROBE_CELLS).str.contains(_PREFIXED).any() else []


def _is_currency(word: str) -> bool:
    return word.upper().rstrip(".") in _CURRENCIES


def _prefixes(text: pl.Series) -> list[str]:
    """List the currencies that start the cells: "NGN" in NGN 795.42, but not "INV" in INV 1234."""
    cells = text.str.extract_groups(_PREFIXED).struct.unnest().drop_nulls()
    if cells.height < len(text) / 2 or cells.is_empty():
        return []
    prefixes, digits = cells["prefix"].unique().sort().to_list(), cells["digits"]
    is_hyphenated = ((cells["minus"] == "-") & (cells["space"] == "")).all()
    if is_hyphenated or digits.str.contains("^0[0-9]").any():
        return []
    is_spaced = (cells["space"] == " ").all()
    has_cents = int(digits.str.contains("[.,][0-9]{2}$").sum()) >= 0.9 * len(digits)
    is_grouped = digits.str.contains(
        "^[0-9]{1,3}(?:[.,' ][0-9]{2,3})*[.,' ][0-9]{3}(?:[.,][0-9]{2})?$"
    ).any()
    widths_vary = digits.str.extract("^([0-9]+)").str.len_bytes().n_unique() > 1
    if not all(map(_is_currency, prefixes)):
        # Any other word must be the only one, before what can only be sums of money.
        is_money = has_cents and (
            is_grouped or (is_spaced and widths_vary and digits.n_unique() >= 20)
        )
        return prefixes if len(prefixes) == 1 and is_money else []
    if is_grouped or (has_cents and (is_spaced or widths_vary or prefixes != ["R"])):
        return prefixes
    # Codes such as RM101 or SR 1234 have one width, or count up with hardly a gap.
    whole = digits.cast(pl.Float64, strict=False).drop_nulls().unique().sort()
    counts_up = (
        len(whole) > 2 and whole.diff().median() == 1 and whole[-1] - whole[0] < 1.2 * len(whole)
    )
    is_marked = is_spaced or all(
        prefix.endswith(".") or prefix[1:].islower() for prefix in prefixes
    )
    is_evident = all(len(prefix) >= 3 or not prefix.isupper() for prefix in prefixes)
    is_money = (is_marked and (is_evident or widths_vary)) or (is_evident and widths_vary)
    return prefixes if is_money and not counts_up and "rs" not in prefixes else []
