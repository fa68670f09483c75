"""Which rate a line of a ledger gets."""

from datetime import date, timedelta
from enum import StrEnum

from fx_assets.calendar import month_end


class Rule(StrEnum):
    same_day = "same-day"
    previous_fixing = "previous-fixing"
    month_average = "month-average"
    month_end = "month-end"
    year_average = "year-average"

    @property
    def is_mean(self) -> bool:
        return self in (Rule.month_average, Rule.year_average)

    @property
    def period(self) -> str | None:
        """What all the days that get one rate have in common."""
        if self is Rule.year_average:
            return "year"
        return "month" if self in (Rule.month_average, Rule.month_end) else None

    def rate_day(self, day: date) -> date:
        """The day whose rate applies, or for a mean the last one."""
        if self.period:
            return month_end(day.replace(month=12) if self.period == "year" else day)
        return day if self is Rule.same_day or day == date.min else day - timedelta(days=1)

    def first_day(self, day: date) -> date:
        """Of the period that the day is in."""
        return day.replace(month=1, day=1) if self.period == "year" else day.replace(day=1)
