"""Which rate a line of a ledger gets."""

from datetime import date, timedelta
from enum import StrEnum

from fx_assets.books.periods import month_end


class Rule(StrEnum):
    same_day = "same-day"
    previous_fixing = "previous-fixing"
    month_average = "month-average"
    month_end = "month-end"

    @property
    def is_monthly(self) -> bool:
        return self in (Rule.month_average, Rule.month_end)

    def rate_day(self, day: date) -> date:
        """The day whose rate applies, or for a mean the last one."""
        if self.is_monthly:
            return month_end(day)
        # New Year's Day has the previous fixing anyway, and legal rates begin on it.
        is_new_year = (day.month, day.day) == (1, 1)
        return day if self is Rule.same_day or is_new_year else day - timedelta(days=1)
