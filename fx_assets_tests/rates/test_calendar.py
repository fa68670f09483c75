from datetime import UTC, date, datetime

import pytest

from fx_assets import calendar
from fx_assets.providers import ECB
from fx_assets_tests.rates.healths import health
from fx_assets_tests.stand_in import ecb_history


def test_open_days_are_exactly_the_days_with_a_fixing():
    days = calendar.open_days(date(1998, 12, 1), date(2026, 11, 23))
    assert [str(day) for day in days] == sorted(ecb_history())


@pytest.mark.parametrize(
    ("moment", "newest", "expected"),
    [
        ("2025-12-29 08:00", "2025-12-24", "fresh"),
        ("2025-12-29 15:14", "2025-12-24", "fresh"),
        ("2025-12-29 15:15", "2025-12-24", "late"),
        ("2025-12-30 15:15", "2025-12-24", "stale"),
        ("2025-07-01 14:14", "2025-06-30", "fresh"),
        ("2025-07-01 14:15", "2025-06-30", "late"),
        ("2024-04-01 22:30", "2024-03-28", "fresh"),
    ],
)
def test_freshness_follows_the_calendar_and_frankfurt_time(moment, newest, expected):
    due = ECB.last_due(datetime.fromisoformat(moment).replace(tzinfo=UTC))
    assert health([date.fromisoformat(newest)], due=due).freshness == expected


def test_days_are_described_as_stretches():
    days = [date(2024, 3, 1), *calendar.open_days(date(2024, 3, 27), date(2024, 4, 3))]
    assert calendar.describe(days) == "2024-03-01, 2024-03-27 to 2024-04-03"
