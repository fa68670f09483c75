"""Facts about currencies: their codes, their minor units, and the euro's legal rates."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal, InvalidOperation
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from fx_assets.errors import plain


class LegalRate(NamedTuple):
    since: date
    per_eur: Decimal


EURO = LegalRate(date(1999, 1, 1), Decimal(1))
# The irrevocable rates of the currencies that joined the euro, each from 1 January of its year.
LEGAL_RATES = {
    code: LegalRate(date(year, 1, 1), Decimal(per_eur))
    for code, year, per_eur in (
        ("ATS", 1999, "13.7603"),
        ("BEF", 1999, "40.3399"),
        ("DEM", 1999, "1.95583"),
        ("ESP", 1999, "166.386"),
        ("FIM", 1999, "5.94573"),
        ("FRF", 1999, "6.55957"),
        ("IEP", 1999, "0.787564"),
        ("ITL", 1999, "1936.27"),
        ("LUF", 1999, "40.3399"),
        ("NLG", 1999, "2.20371"),
        ("PTE", 1999, "200.482"),
        ("GRD", 2001, "340.750"),
        ("SIT", 2007, "239.640"),
        ("CYP", 2008, "0.585274"),
        ("MTL", 2008, "0.429300"),
        ("SKK", 2009, "30.1260"),
        ("EEK", 2011, "15.6466"),
        ("LVL", 2014, "0.702804"),
        ("LTL", 2015, "3.45280"),
        ("HRK", 2023, "7.53450"),
        ("BGN", 2026, "1.95583"),
    )
}

# Two capitals and a small letter, as in GBp. Such a code that is not listed below has no rate.
MINOR_UNIT_CASE = "[A-Z]{2}[a-z]"
# How exchanges and data vendors write pence, cents, agorot and fils. One that differs from its
# currency only in letter case, as USd does, is mostly a slip of the shift key. Only GBp is not.
MINOR_UNITS = {
    minor: code
    for code, minors in {
        "EUR": "EUX",
        "GBP": "GBp GBx GBX",
        "ILS": "ILa ILA",
        "KWD": "KWf KWF",
        "USD": "USc USx USX",
        "ZAR": "ZAc ZAC ZAX",
    }.items()
    for minor in minors.split()
}

# The currencies that each sign beside an amount may stand for.
SIGNS = {
    sign: codes.split()
    for signs, codes in {
        "$": "ARS AUD BBD BMD BND BRL BSD BZD CAD CLP COP CUP CVE DOP FJD GYD HKD JMD KYD LRD MOP "
        "MXN NAD NIO NZD SBD SGD SRD TOP TTD TWD USD UYU WST XCD ZWL",
        "US$ U$": "USD",
        "A$ AU$": "AUD",
        "C$": "CAD NIO",
        "CA$": "CAD",
        "HK$": "HKD",
        "MX$": "MXN",
        "NT$": "TWD",
        "NZ$": "NZD",
        "R$": "BRL",
        "S$ SG$": "SGD",
        "€": "EUR",
        "£": "GBP EGP FKP GIP LBP SHP SSP SYP",
        "¥": "JPY CNY",
        "JP¥ 円": "JPY",
        "CN¥": "CNY",
        "Fr. SFr.": "CHF",
        "kr kr.": "DKK ISK NOK SEK",
        "zł": "PLN",
        "Kč": "CZK",
        "Ft": "HUF",
        "lei": "MDL RON",
        "₹": "INR",
        "₩": "KRW",
        "₺": "TRY",
        "₪": "ILS",
        "₱": "PHP",
        "฿": "THB",
        "₽": "RUB",
        "₴": "UAH",
    }.items()
    for sign in signs.split()
}

# From here on, an amount times a rate may not fit the 128 bits in which it is rounded.
AMOUNT_LIMIT = 10**18

# A factor of 5 between consecutive rates, less what floating point may lose of it.
UNIT_CHANGE = 4.999999999

USUAL_DECIMALS = 2
# ISO 4217's current list no longer has these.
_WITHDRAWN_WITHOUT_DECIMALS = "ADP BEF BYB BYR ESP GRD ITL LUF MGF PTE ROL TPE TRL"


@cache
def decimals() -> dict[str, int]:
    """The decimals of the minor unit, for each current code and the withdrawn ones listed here."""
    from iso4217 import Currency

    current = {c.code: USUAL_DECIMALS if c.exponent is None else c.exponent for c in Currency}
    withdrawn = dict.fromkeys(_WITHDRAWN_WITHOUT_DECIMALS.split(), 0)
    return dict.fromkeys(LEGAL_RATES, USUAL_DECIMALS) | withdrawn | current


def is_known(code: str) -> bool:
    return code in decimals()


def spelling(text: str) -> str:
    """A code in capitals, unless its letter case is how market data marks a minor unit."""
    code = text.strip()
    return code if re.fullmatch(MINOR_UNIT_CASE, code) else code.upper()


def major(code: str) -> str:
    """The currency that a spelling belongs to."""
    return MINOR_UNITS.get(code, code)


def spellings(code: str) -> list[str]:
    """A currency's code, and those of its minor unit."""
    return [code, *(minor for minor in MINOR_UNITS if major(minor) == code)]


def per_major(code: str) -> int:
    """How many of a spelling's units make one of its currency: 100 for GBp, and 1 for GBP."""
    return int(10 ** decimals()[major(code)]) if code in MINOR_UNITS else 1


def parse(text: str) -> str:
    """The spelling of a currency or of its minor unit, or a ValueError."""
    code = spelling(text)
    if code in MINOR_UNITS or re.fullmatch("[A-Z]{3}", code):
        return code
    if re.fullmatch(MINOR_UNIT_CASE, code):
        raise ValueError(
            f"'{code}' is written like a minor unit; write {code.upper()} if it is none"
        )
    raise ValueError(f"'{plain(text)}' is not a three-letter currency code")


def meanings(unit: str) -> list[str]:
    """The spellings that a sign or code beside an amount may stand for. USD$ is a code."""
    return SIGNS.get(unit) or [spelling(unit.removesuffix("$"))]


def decimals_of(code: str) -> int:
    """The decimals that an amount is rounded to. A minor unit, such as GBp, has none."""
    return 0 if code in MINOR_UNITS else decimals().get(code, USUAL_DECIMALS)


def shown(money: Decimal, code: str) -> Decimal:
    """An amount that is already rounded, without the zeros past its currency's decimals."""
    return Decimal(f"{money:.{decimals_of(code)}f}")


def legal_rate(code: str, day: date) -> Decimal | None:
    """Units per euro, if the law sets them on that day."""
    legal = EURO if code == "EUR" else LEGAL_RATES.get(code)
    return legal.per_eur if legal and day >= legal.since else None


def changes_unit(rates: Sequence[float]) -> bool:
    return any(max(one / other, other / one) >= UNIT_CHANGE for one, other in pairwise(rates))


def parse_amount(text: str) -> Decimal:
    try:
        amount = Decimal(text)
    except InvalidOperation:
        raise ValueError(f"'{plain(text)}' is not an amount written like -1234.56") from None
    if not amount.is_finite():
        raise ValueError("The amount must be a finite number")
    if amount.copy_abs() >= AMOUNT_LIMIT:
        raise ValueError(f"'{plain(text)}' is too large to be exact; the limit is 18 digits")
    return amount
