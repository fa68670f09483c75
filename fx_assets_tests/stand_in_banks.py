"""What an older Frankfurter answers for a national bank, with each of its traps."""

from datetime import date, timedelta

HOMES = {"NBP": "PLN", "CNB": "CZK", "MNB": "HUF", "BNR": "RON", "BOC": "CAD", "RBA": "AUD"}
PEGGED = {"AED", "SAR", "QAR", "BHD", "OMR", "JOD", "XOF"}
CARRIED_DAYS = 14
ROW = '{{"date":"{}","base":"{}","quote":"{}","rate":{}}}'.format


def reply(bank, days, base, codes, first, last):
    """`days` has the bank's own digits, as {day: {foreign currency: rate}}."""
    home, oldest = HOMES[bank], str(date.fromisoformat(first) - timedelta(CARRIED_DAYS))
    days = {day: days[day] for day in sorted(days) if oldest <= day <= last}
    if base == home:
        rows = _true_days(days, codes, first)
    else:
        rows = [] if base in PEGGED else _carried(days, base, home, first)
    if (base == home) != (bank == "RBA"):
        rows = [(day, code, f"{1 / (float(rate) or 1):.5g}") for day, code, rate in rows]
    return f"[{','.join(ROW(day, base, code, rate) for day, code, rate in rows)}]".encode()


def _true_days(days, codes, first):
    """On the first day, each currency has its last rate of the past two weeks."""
    rows = [(day, code, days[day][code]) for day in days for code in codes if code in days[day]]
    opening = {code: (day, code, rate) for day, code, rate in rows if day <= first}
    return sorted(opening.values()) + [row for row in rows if row[0] > first]


def _carried(days, base, home, first):
    """The last rate of the past two weeks, under the date of each of the bank's fixings."""
    rows, rate, expires = [], None, ""
    for day, rates in days.items():
        if base in rates:
            rate, expires = rates[base], str(date.fromisoformat(day) + timedelta(CARRIED_DAYS))
        if day <= expires:
            rows.append((day, home, rate))
    return [row for row in rows if row[0] <= first][-1:] + [row for row in rows if row[0] > first]
