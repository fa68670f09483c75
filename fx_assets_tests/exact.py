"""What money should come to, from the ECB's file and fractions, with none of the product's code."""

import math
from bisect import bisect_right
from decimal import Decimal
from fractions import Fraction
from functools import cache

from fx_assets_tests.stand_in import ecb_history

DECIMALS = {"JPY": 0, "KRW": 0, "ISK": 0, "KWD": 3}


@cache
def fixing_days():
    return sorted(ecb_history())


def in_force(day):
    return fixing_days()[bisect_right(fixing_days(), str(day)) - 1]


def rate(origin, target, fixing, history=None):
    quotes = (history or ecb_history())[fixing] | {"EUR": "1"}
    return Fraction(quotes[target]) / Fraction(quotes[origin])


def mean_rate(origin, target, first, last):
    days = [day for day in fixing_days() if first <= day <= last]
    return sum(rate(origin, target, day) for day in days) / len(days)


def money(amount, factor, target):
    decimals = DECIMALS.get(target, 2)
    product = Fraction(str(amount)) * factor * 10**decimals
    units = math.floor(abs(product) + Fraction(1, 2))
    return Decimal(f"{units if product > 0 else -units}e-{decimals}")
