"""Which answer is in force, held or outranked, whatever comes in whatever order."""

import json
import random
from datetime import date, timedelta
from itertools import pairwise

import openpyxl
import pytest

from fx_assets.home import Home
from fx_assets.rates import decisions
from fx_assets.settings import Settings
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.stand_in import ecb_history, wide_csv

# These days are around ISK's return and the end of a month.
FIRST, LAST = date(2018, 1, 22), date(2018, 2, 9)
DAY = "2018-01-25"
ALL_ROWS = "SELECT * EXCLUDE loaded_at FROM fx_rates ORDER BY as_of, currency"


@pytest.fixture
def answer(server, home, tmp_path, sql):
    """Has a source answer for DAY with some rates changed. Returns GBP as it is then stored."""

    def give(source, **changed):
        server.days = {DAY: ecb_history()[DAY]}
        server.edit(DAY, **changed)
        if source == "file":
            (source := tmp_path / "rates.csv").write_text(wide_csv({DAY: server.days[DAY]}))
        load_directly(home, *[date.fromisoformat(DAY)] * 2, str(source))
        query = f"SELECT rate_per_eur::DOUBLE, source FROM fx_rates WHERE as_of = '{DAY}'"
        return next(iter(sql(query + " AND currency = 'GBP'")), None)

    return give


@pytest.mark.parametrize("seed", range(4))
def test_any_order_batching_and_repetition_ends_in_the_same_rates(
    history_folder, server, home, sql, seed
):
    rng = random.Random(seed)
    server.days = {day: quotes for day, quotes in server.days.items() if day.startswith("2018")}
    edges = [0, *sorted(rng.sample(range(1, 19), 3)), 19]
    batches = [(start, end - 1, "ecb") for start, end in pairwise(edges)]
    for source in rng.choices(["bundled", "frankfurter", "ecb"], k=2):
        batches.append((*sorted(rng.choices(range(19), k=2)), source))
    rng.shuffle(batches)
    for *offsets, source in batches:
        load_directly(home, *(FIRST + timedelta(days=n) for n in offsets), source)
    expected = f"""SELECT * EXCLUDE loaded_at REPLACE ('ecb' AS source) FROM fx_rates
        WHERE as_of BETWEEN '{FIRST}' AND '{LAST}' ORDER BY as_of, currency"""
    assert sql(ALL_ROWS) == sql(expected, history_folder)
    assert sql("FROM fx_revisions") == sql("FROM fx_quarantine") == []


def test_a_correction_is_recorded_and_only_an_equal_or_higher_rank_undoes_it(answer, sql):
    assert answer("frankfurter", GBP="0.871") == (0.871, "frankfurter")
    assert answer("bundled") == (0.87038, "bundled")
    assert answer("frankfurter", GBP="0.871") == (0.87038, "bundled")
    assert answer("file", GBP="0.872") == (0.872, "file")
    assert answer("bundled") == (0.872, "file")
    assert answer("ecb", GBP="0.873") == (0.873, "ecb")
    assert answer("file", GBP="0.872") == (0.872, "file")
    assert sql("SELECT new_rate_per_eur::DOUBLE, old_source, new_source FROM fx_revisions") == [
        (0.87038, "frankfurter", "bundled"),
        (0.872, "bundled", "file"),
        (0.873, "file", "ecb"),
        (0.872, "ecb", "file"),
    ]
    said = sql("SELECT source, state, quotes FROM fx_answers ORDER BY first_seen")
    gbp = [(*row[:2], next(q for _, c, q in json.loads(row[2]) if c == "GBP")) for row in said]
    assert gbp == [
        ("frankfurter", "outranked", "0.871"),
        ("bundled", "outranked", "0.87038"),
        ("file", "in force", "0.872"),
        ("ecb", "outranked", "0.873"),
    ]


def test_loaded_at_moves_with_a_rows_figures_and_with_nothing_else(answer, sql, clock):
    def hours_after(hour, source, **changed):
        clock(f"2026-01-02 {hour + 1}:00")
        answer(source, **changed)
        hours = dict(sql("SELECT currency, hour(loaded_at) FROM fx_rates"))
        return hours.pop("GBP"), set(hours.values())

    assert hours_after(10, "frankfurter") == (10, {10})
    assert hours_after(11, "frankfurter") == hours_after(12, "ecb") == (10, {10})
    assert hours_after(13, "ecb", GBP="0.872") == (13, {10})
    assert hours_after(14, "ecb", GBP="0.872", USD="1.2408") == (14, {14})


def test_a_hold_ends_only_by_an_answer_of_at_least_its_rank(answer, sql):
    held = "SELECT DISTINCT source FROM fx_quarantine"
    assert answer("ecb", GBP="87") is None
    assert (answer("frankfurter"), sql(held)) == ((0.87038, "frankfurter"), [("ecb",)])
    assert (answer("bundled"), sql(held)) == ((0.87038, "bundled"), [("ecb",)])
    assert (answer("ecb"), sql(held)) == ((0.87038, "ecb"), [])
    assert (answer("frankfurter", GBP="87"), sql(held)) == ((0.87038, "ecb"), [])


def test_a_held_file_is_given_up_by_asking_for_the_ecbs_word_without_the_network(answer, sql):
    answer("bundled")
    assert answer("file", GBP="87") == answer("frankfurter") == (0.87038, "bundled")
    assert sql("SELECT DISTINCT source FROM fx_quarantine") == [("file",)]
    answer("bundled")
    assert sql("SELECT state FROM fx_answers WHERE source = 'file'") == [("withdrawn",)]


def test_an_answer_that_passed_once_is_judged_again_when_it_returns(answer, sql):
    answer("frankfurter", INR=None)
    answer("frankfurter")
    answer("frankfurter", INR=None)
    assert sql("SELECT rule, currency FROM fx_quarantine") == [("currency_lost", "INR")]


def test_one_set_of_values_is_one_answer_however_it_is_spelled(answer, sql):
    answer("frankfurter", GBP="0.871")
    answer("frankfurter", GBP="8.710e-1")
    assert sql("SELECT count(*) FROM fx_answers") == [(1,)]


def test_the_later_fetch_wins_even_if_the_clock_went_back(answer, clock):
    clock("2026-01-02 12:00")
    answer("ecb")
    clock("2026-01-01 12:00")
    assert answer("ecb", GBP="0.872") == (0.872, "ecb")


def test_the_first_day_of_all_is_judged_too(server, home, sql):
    server.scale("1999-01-04", "JPY", 100)
    load_directly(home, date(1999, 1, 4), date(1999, 1, 5), "frankfurter")
    assert sql("SELECT as_of::VARCHAR, rule FROM fx_quarantine") == [("1999-01-04", "jump")]
    assert sql("SELECT count(*) FROM fx_rates") == [(len(ecb_history()["1999-01-05"]) + 1,)]


def test_no_monthly_mean_spans_an_accepted_change_of_unit(server, home, sql):
    for day in (day for day in ecb_history() if DAY <= day < "2018-03"):
        server.scale(day, "HUF", 0.01)
    load_directly(home, date(2018, 1, 1), date(2018, 2, 28), "frankfurter")
    decisions.accept(Home(Settings()), date.fromisoformat(DAY), "Two zeros were removed")
    load_directly(home, date(2018, 1, 1), date(2018, 1, 1))
    assert sql("FROM fx_unit_changes") == [(date.fromisoformat(DAY), "HUF")]
    means = "SELECT avg_rate IS NULL, complete FROM fx_rates_monthly WHERE currency = 'HUF'"
    assert sql(f"{means} ORDER BY month") == [(True, False), (False, True)]


@pytest.mark.slow
def test_a_rate_that_only_a_file_has_is_not_shown_as_the_ecbs(answer, home, sql, fx, tmp_path):
    load_directly(home, date(2018, 1, 1), date(2018, 1, 31))
    answer("file", GBP="0.872")
    quotes = f"SELECT fx_quote('EUR', code, '{DAY}').provider FROM unnest(['GBP', 'JPY']) t(code)"
    assert sorted(sql(quotes)) == [("ECB",), ("file",)]
    for table in ("fx_rates_daily", "fx_rates_monthly"):
        assert sql(f"SELECT currency FROM {table} WHERE provider <> 'ECB'") == [("GBP",)]
    assert sql("FROM fx_extra_rates") == []
    assert "from a file that was loaded" in fx(f"convert 1 GBP JPY --on {DAY}").out
    fx("close 2018-01 --out", path := tmp_path / "close.xlsx")
    book = openpyxl.load_workbook(path)
    assert list(book["Rates from a file"].values)[-1][1:] == ("GBP", 0.872)
    assert [row[0] for row in book["Period rates"].values if "file" in row] == ["GBP"]
    answer("ecb", GBP="0.872")
    assert sql(quotes) == [("ECB",)] * 2
