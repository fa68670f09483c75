"""What the three publishers say, day by day, with the errors and delays that a seed gives them."""

from collections import defaultdict
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import count

import holidays

from fx_assets_tests.simulation.reference import DAY, days
from fx_assets_tests.stand_in import ecb_history

# A whole year for `year-average`, and then the year in which the kuna has a legal rate.
FIRST, START, LAST = date(2021, 12, 1), date(2022, 12, 20), date(2023, 12, 31)
CODES = {
    "ECB": ["USD", "GBP", "JPY", "PLN", "CHF", "HRK"],
    "BDI": ["AED", "EGP"],
    "NBP": ["EUR", "USD", "GBP"],
}
_POLISH_HOLIDAYS = holidays.country_holidays("PL")
_WEEKDAYS = [day for day in days(FIRST, LAST) if day.weekday() < 5]
_TARGET = frozenset(day for day in _WEEKDAYS if str(day) in ecb_history())
EXPECTED = {
    "ECB": _TARGET,
    "BDI": _TARGET,
    "NBP": frozenset(day for day in _WEEKDAYS if day not in _POLISH_HOLIDAYS),
}
# A gate tells an error from the days around it, so two errors are at least this far apart.
CALM = 8 * DAY


def true_rates(provider, day):
    """As text, in the provider's direction."""
    fixing = next(str(day - n * DAY) for n in count() if str(day - n * DAY) in ecb_history())
    ecb = ecb_history()[fixing]
    if provider == "ECB":
        return {code: ecb[code] for code in CODES["ECB"] if code in ecb}
    if provider == "BDI":
        return {"AED": scaled(ecb["USD"], "3.6725"), "EGP": scaled(ecb["USD"], "24.7")}
    zloty = float(ecb["PLN"]) * (1 + day.toordinal() % 7 / 4000)
    return {code: f"{zloty / float(ecb.get(code, 1)):.4f}" for code in CODES["NBP"]}


def scaled(rate, factor):
    return str(round(Decimal(rate) * Decimal(factor), 4))


class World:
    def __init__(self, rng, server):
        self.rng, self.server, self.today = rng, server, START
        # By provider and day. An answer that is withheld has not reached the server.
        self.answers = {
            provider: {day: true_rates(provider, day) for day in sorted(EXPECTED[provider])}
            for provider in CODES
        }
        self.withheld = {provider: set() for provider in CODES}
        # By provider and day, the number of the error and the currencies that it makes wrong.
        self.errors = {provider: {} for provider in CODES}
        # The days that an error or its detection rests on, which must arrive as they are.
        self.taken = defaultdict(set)
        self._numbers = count()
        self.new_unit = None

    def published(self, provider):
        return [d for d in self.answers[provider] if d <= self.today and self._is_out(provider, d)]

    def _is_out(self, provider, day):
        return day not in self.withheld[provider]

    def serve(self):
        def texts(provider):
            return {str(day): self.answers[provider][day] for day in self.published(provider)}

        self.server.days, self.server.extra = texts("ECB"), texts("BDI")
        self.server.banks = {"NBP": texts("NBP")}

    def per_home(self, provider, day):
        rates = {code: Fraction(text) for code, text in self.answers[provider][day].items()}
        return {code: 1 / rate for code, rate in rates.items()} if provider == "NBP" else rates

    def coming(self, provider, how_many=1):
        return [day for day in self.answers[provider] if day > self.today][:how_many]

    def is_free(self, provider, day):
        """An extra currency's day is loaded only after the ECB's, so the two share their days."""
        return day not in self.taken["NBP" if provider == "NBP" else "ECB"]

    def _claim(self, provider, first, last):
        around = days(first - CALM, last + CALM)
        if not all(self.is_free(provider, day) for day in days(first, last)):
            return False
        if not self.withheld[provider].isdisjoint(around):
            return False
        self.taken["NBP" if provider == "NBP" else "ECB"].update(around)
        return True

    def withhold(self, provider, day):
        if self.is_free(provider, day):
            self.withheld[provider].add(day)

    def omit(self, provider, day):
        """One currency is absent from a day that has not arrived yet."""
        if self.is_free(provider, day):
            self.answers[provider][day].pop("GBP" if provider == "NBP" else "AED", None)

    def spoil(self, provider, some_days):
        """Only a bank's error may last, since the ECB's crosses show it up."""
        choices = {"ECB": [("JPY", "2.5")], "BDI": [("AED", "2.5")]}
        of_a_bank = [("EUR", "1.5"), ("EUR", "1.065"), ("USD", "0.8"), ("GBP", "1.1")]
        code, factor = self.rng.choice(choices.get(provider, of_a_bank))
        some_days = some_days if provider == "NBP" else some_days[:1]
        answers = [self.answers[provider][day] for day in some_days]
        if any(code not in rates for rates in answers):
            return []
        if not self._claim(provider, some_days[0], some_days[-1]):
            return []
        for rates in answers:
            rates[code] = scaled(rates[code], factor)
        # The ECB's day is held whole.
        self._note(provider, some_days, set(CODES["ECB"]) if provider == "ECB" else {code})
        return some_days

    def freeze(self, how_many):
        """No gate can tell the first repeat, so that counts as right."""
        first, *rest = self.coming("NBP", 2 + how_many)
        if self._claim("NBP", first, rest[-1]):
            for day in (first, *rest):
                self.answers["NBP"][day] = true_rates("NBP", first)
            self._note("NBP", rest[1:], set(CODES["NBP"]))

    def redenominate(self):
        later = self.coming("BDI", 999)
        if not self.new_unit and not self.withheld["ECB"] and self._claim("BDI", *later[:2]):
            self.new_unit = next(self._numbers), later[0]
            for day in later:
                self.answers["BDI"][day]["EGP"] = scaled(self.answers["BDI"][day]["EGP"], "0.01")

    def _note(self, provider, some_days, codes):
        number = next(self._numbers)
        self.errors[provider] |= dict.fromkeys(some_days, (number, codes))

    def errors_of(self, provider, day):
        """The number of the error behind each wrong rate."""
        number, codes = self.errors[provider].get(day, (None, ()))
        found = dict.fromkeys(codes, number)
        if provider == "BDI" and self.new_unit and day >= self.new_unit[1]:
            found["EGP"] = self.new_unit[0]
        return found

    def correct(self, provider, day):
        """Put a whole error right. Returns its days."""
        error = self.errors[provider][day]
        mended = [own for own, other in self.errors[provider].items() if other == error]
        for own in mended:
            right = true_rates(provider, own)
            self.answers[provider][own] |= {code: right[code] for code in error[1] & right.keys()}
            del self.errors[provider][own]
        return mended

    def revise(self, provider, day):
        """A small correction, which no gate objects to. It also brings a rate that was absent."""
        code = "AED" if provider == "BDI" else "GBP"
        factor = f"{self.rng.uniform(0.995, 1.005):.4f}"
        self.answers[provider][day][code] = scaled(true_rates(provider, day)[code], factor)
