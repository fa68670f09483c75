"""Errors that a market could nearly have made, from sources that are not the ECB's own word."""

from datetime import date

import pytest

from fx_assets import calendar
from fx_assets_tests.conftest import load_directly, load_history
from fx_assets_tests.stand_in import HISTORY, ecb_history, later_days, wide_csv

HOLDS = "SELECT DISTINCT as_of::VARCHAR, rule FROM fx_quarantine ORDER BY 1"
MARCH = {day: quotes for day, quotes in ecb_history().items() if day.startswith("2024-03")}
LATER = later_days("2026-12-31")


@pytest.fixture
def give(home, tmp_path, server, sql, clock):
    """Has a source answer with these days. Returns the holds."""
    clock("2026-12-31 18:00")

    def answer(source, days):
        server.days = days
        if source == "file":
            (source := tmp_path / "rates.csv").write_text(wide_csv(days))
        load_directly(home, *map(date.fromisoformat, (min(days), max(days))), str(source))
        return sql(HOLDS)

    return answer


def scaled(days, day, code, factor):
    return days | {day: days[day] | {code: f"{float(days[day][code]) * factor:.4f}"}}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["frankfurter", "file"])
@pytest.mark.parametrize(("days", "day"), [(MARCH, "2024-03-13"), (LATER, "2026-12-09")])
def test_a_rate_that_is_far_off_is_held_until_the_ecb_confirms_it(give, source, days, day):
    for factor in (1.1, 0.55):
        assert give(source, wrong := scaled(days, day, "JPY", factor)) == [(day, "extreme_move")]
    assert give("ecb", wrong) == []


def test_an_error_that_lasts_does_not_pass_in_time(give):
    wrong = LATER
    for day in sorted(LATER)[2:]:
        wrong = scaled(wrong, day, "JPY", 1.12)
    assert [day for day, _ in give("frankfurter", wrong)] == sorted(LATER)[2:]


@pytest.mark.slow
@pytest.mark.parametrize("behind", [0, 6, 25])
def test_a_day_is_judged_however_far_behind_the_home_is(give, home, behind, stored_days):
    day = sorted(LATER)[behind]
    assert give("file", scaled({day: LATER[day]}, day, "JPY", 100)) == [(day, "jump")]
    assert give("frankfurter", LATER) == []
    assert stored_days() == sorted(LATER)


def test_a_later_fixing_is_the_reference_if_it_is_nearer(give):
    give("ecb", {"2026-12-31": LATER["2026-12-31"]})
    wrong = scaled({"2026-12-30": LATER["2026-12-30"]}, "2026-12-30", "JPY", 1.15)
    assert give("file", wrong) == [("2026-12-30", "extreme_move")]


def saved(days, spelling):
    return {d: {c: f"{float(q):{spelling}}" for c, q in days[d].items()} for d in days}


@pytest.mark.slow
@pytest.mark.parametrize("spelling", [".2f", ".3f", ".4f", ".5g"])
def test_rounded_rates_never_replace_exact_ones(give, home, sql, spelling):
    load_history(home, date(2024, 3, 31), date(2024, 3, 1))
    held = give("file", saved(MARCH, spelling))
    assert (sql("FROM fx_revisions"), {rule for _, rule in held} >= {"rounded"}) == ([], True)


@pytest.mark.parametrize("spelling", [".2f", ".3f"])
def test_rounded_rates_of_new_days_are_held(give, spelling):
    held = give("file", saved(LATER, spelling))
    assert [day for day, rule in held if rule == "rounded"] == sorted(LATER)


def test_a_file_with_a_few_currencies_is_complete_in_a_home_with_those(give, fx):
    few = {day: {code: MARCH[day][code] for code in ("USD", "GBP")} for day in MARCH}
    assert give("file", few) == []
    fx("check")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["ecb", "bundled", "file"])
def test_a_currency_that_only_frankfurter_had_is_lost_as_a_revision(give, sql, source):
    give("frankfurter", {day: MARCH[day] | {"XAU": "0.0005"} for day in MARCH})
    assert give(source, MARCH) == []
    assert sql(
        "SELECT currency, count(*), count(new_rate_per_eur) FROM fx_revisions GROUP BY 1"
    ) == [("XAU", 20, 0)]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["bundled", "frankfurter", "ecb", str(HISTORY)])
def test_no_real_day_is_held_or_incomplete(server, home, sql, source):
    load_directly(home, calendar.FIRST_DAY, date(2026, 11, 23), source)
    assert sql("SELECT count(DISTINCT as_of), count(*) FROM fx_rates") == [(7142, 229_308)]
    assert sql("FROM internal.findings WHERE check_name <> 'unusual'") == []
