"""Facts about currencies: their codes, their minor units, and the euro's legal rates."""

from datetime import date
from decimal import Decimal
from functools import cache
from typing import NamedTuple


class LegalRate(NamedTuple):
    since: date
    per_eur: Decimal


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

USUAL_DECIMALS = 2
# ISO 4217's current list no longer has these.
_WITHDRAWN_WITHOUT_DECIMALS = ("BEF", "ESP", "GRD", "ITL", "LUF", "PTE", "ROL", "TRL")


@cache
def decimals() -> dict[str, int]:
    """The decimals of the minor unit, for each current code and each that the ECB once quoted."""
    from iso4217 import Currency

    current = {c.code: USUAL_DECIMALS if c.exponent is None else c.exponent for c in Currency}
    withdrawn = dict.fromkeys(_WITHDRAWN_WITHOUT_DECIMALS, 0)
    return dict.fromkeys(LEGAL_RATES, USUAL_DECIMALS) | withdrawn | current


def is_known(code: str) -> bool:
    return code in decimals()
