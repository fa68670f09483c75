from datetime import date, timedelta

import pytest

from fx_assets import calendar
from fx_assets.providers import ECB_SITE, FRANKFURTER
from fx_assets.rates import catch_up
from fx_assets.rates.catch_up import Load
from fx_assets.rates.health import Retry
from fx_assets_tests.rates.healths import NOW, health

SPAN = FIRST, LAST = date(2024, 3, 4), date(2024, 3, 22)


def march(first, last):
    return set(calendar.days(date(2024, 3, first), date(2024, 3, last)))


def unsettled(state, source=FRANKFURTER):
    return catch_up.unsettled(state, SPAN, lambda _: source)


def test_downtime_is_one_run():
    state = health(stored=march(4, 7))
    assert catch_up.plan(state, march(4, 7), SPAN, unsettled(state)) == [
        Load(date(2024, 3, 8), LAST, True)
    ]


def test_green_weekends_do_not_split_a_run():
    assert catch_up.plan(health(), march(4, 22), SPAN, unsettled(health())) == [Load(*SPAN, True)]


def test_days_around_a_held_one_are_finished_without_fetching():
    state = health(held=march(13, 13), waiting=march(4, 22) - march(13, 13))
    assert catch_up.plan(state, set(), SPAN, set()) == [
        Load(FIRST, date(2024, 3, 12), False),
        Load(date(2024, 3, 14), LAST, False),
    ]


def test_weekends_inside_an_outage_start_no_run():
    assert catch_up.plan(health(stored=march(4, 7)), march(4, 7), SPAN, set()) == []


@pytest.mark.parametrize(("source", "asked"), [(FRANKFURTER, set()), (ECB_SITE, march(13, 13))])
def test_a_held_day_is_asked_for_only_where_the_answer_could_replace_it(source, asked):
    assert unsettled(health(stored=march(4, 22), held=march(13, 13)), source) == asked


def asks_within(hours, held):
    retries, times = {}, []
    for minute in range(0, hours * 60, 5):
        state = health(held=[LAST] * held, retries=retries, now=NOW + timedelta(minutes=minute))
        if catch_up.next_try(state, LAST) <= state.now:
            times.append(minute)
            retries = {LAST: Retry(len(times), state.now, None)}
    return times


def test_a_late_fixing_is_asked_for_through_the_evening_but_never_in_a_storm():
    assert asks_within(8, held=False) == [0, 5, 15, 35, 75, 135, 195, 255, 315, 375, 435]
    assert len(asks_within(7 * 24, held=False)) < 55
    assert len(asks_within(7 * 24, held=True)) < 12
