from datetime import UTC, date, datetime, timedelta

from fx_assets.rates import calendar, catch_up
from fx_assets.rates.catch_up import Asked, Ledger, Load

FIRST, LAST = date(2024, 3, 4), date(2024, 3, 22)


def march(first, last):
    return set(calendar.days(date(2024, 3, first), date(2024, 3, last)))


def ledger(stored=(), held=(), waiting=(), asked=None):
    stored, waiting = ({d for d in days if calendar.is_open(d)} for days in (stored, waiting))
    return Ledger(stored, set(held), waiting, set(), asked or {})


def test_downtime_is_one_run():
    days = ledger(stored=march(4, 7))
    ask = catch_up.worth_asking(days, FIRST, LAST)
    assert catch_up.plan(days, march(4, 7), FIRST, LAST, ask) == [
        Load(date(2024, 3, 8), LAST, True)
    ]


def test_days_around_a_held_one_are_finished_without_fetching():
    days = ledger(held=march(13, 13), waiting=march(4, 22) - march(13, 13))
    assert catch_up.plan(days, set(), FIRST, LAST) == [
        Load(FIRST, date(2024, 3, 12), False),
        Load(date(2024, 3, 14), LAST, False),
    ]


def test_weekends_inside_an_outage_start_no_run():
    assert catch_up.plan(ledger(stored=march(4, 7)), march(4, 7), FIRST, LAST) == []


def asks_within(hours, held):
    day, now, asked, times = LAST, datetime(2024, 3, 22, 15, 15, tzinfo=UTC), {}, []
    for minute in range(hours * 60):
        moment = now + timedelta(minutes=minute)
        if catch_up.rested(ledger(held=[day] * held, asked=asked), [day], moment):
            times.append(minute)
            asked = {day: Asked(len(times), moment)}
    return times


def test_a_late_fixing_is_asked_for_through_the_evening_but_never_in_a_storm():
    assert asks_within(8, held=False) == [0, 5, 15, 35, 75, 135, 195, 255, 315, 375, 435]
    assert len(asks_within(7 * 24, held=False)) < 55
    assert len(asks_within(7 * 24, held=True)) < 12
