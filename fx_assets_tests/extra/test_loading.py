import json
import time
from collections import defaultdict
from datetime import date
from decimal import Decimal

import pytest

from fx_assets.errors import FxError, SourceError, UsageError
from fx_assets.home import Home
from fx_assets.providers import BDI
from fx_assets.rates import decisions, healths, loading
from fx_assets.settings import Settings, load_settings
from fx_assets.upkeep import repairs
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.extra.conftest import DAYS, LAST, load_extra, pegged, scale, tell
from fx_assets_tests.stand_in import answer, ecb_history

DAY, NEXT = "2024-03-13", "2024-03-14"


def accept(day, code):
    decisions.accept_rate(home := Home(Settings()), date.fromisoformat(day), code, "checked")
    loading.publish(home, BDI, (date.min, date.max))


def health():
    return healths.of(Home(Settings()), BDI)


@pytest.mark.parametrize(
    ("text", "scope"),
    [("aed; twd usd", ["AED", "TWD"]), ("All", ["all"]), ("ALL", ["ALL"]), ("GBP", [])],
)
def test_the_setting_tells_all_from_the_albanian_lek(monkeypatch, text, scope):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", text)
    assert load_settings().selection(BDI).scope == scope


@pytest.mark.parametrize(("text", "why"), [("AED,all", "stands alone"), ("dirham", "three-letter")])
def test_a_bad_setting_is_named(monkeypatch, text, why):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", text)
    with pytest.raises(UsageError, match=f"FX_EXTRA_CURRENCIES: .*{why}"):
        load_settings()


@pytest.mark.parametrize(
    ("setting", "file", "first", "last", "count"),
    [
        ("all", "bdi_day", "2026-02-10", "2026-02-10", 121),
        ("AED,ARS,VND,XOF,RUB", "bdi_range", "2026-02-09", "2026-02-11", 12),
    ],
)
def test_recorded_replies_load_digit_for_digit(
    server, samples, home, monkeypatch, sql, setting, file, first, last, count
):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", setting)
    load_directly(home, date.fromisoformat(first), date.fromisoformat(last))
    body = (samples / "frankfurter-bdi" / f"{file}.json").read_bytes()
    server.extra_faults = [answer(body)]
    load_extra(first, last)
    said = {
        (row["date"], row["quote"], Decimal(row["rate"]), "BDI")
        for row in json.loads(body, parse_float=str)
        if row["quote"] not in {"EUR", *ecb_history()[first]}
    }
    stored = sql("SELECT as_of::VARCHAR, currency, rate_per_eur, provider FROM fx_extra_rates")
    assert (set(stored), len(stored)) == (said, count)
    money = "SELECT DISTINCT fx_money(367.25, 'AED', 'USD', as_of) FROM fx_rates"
    assert sql(money) == [(100,)]


def test_a_bad_rate_holds_up_nothing_else_and_is_not_carried_over(march, loaded, held, sql):
    scale(march, "TWD", 2, "2024-03-15")
    march.extra[DAY] |= {"EGP": "0", "AED": "4.01234567"}
    load_extra()
    assert held() == [
        (DAY, "AED", "extra_digits"),
        (DAY, "EGP", "bad_rate"),
        ("2024-03-15", "TWD", "jump"),
    ]
    assert [len(loaded(code)) for code in ("AED", "EGP", "TWD", "JOD")] == [19, 19, 19, 0]
    daily = "SELECT day::VARCHAR FROM fx_rates_daily WHERE currency = 'TWD' AND day(day) IN {}"
    assert sorted(sql(daily.format((14, 15, 16, 17, 18)))) == [(NEXT,), ("2024-03-18",)]
    assert health().problems() == []
    with pytest.raises(FxError, match="malformed"):
        accept(DAY, "EGP")


def test_a_devaluation_releases_itself_at_the_next_fixing(march, loaded, held):
    scale(march, "EGP", 2.2, DAY, LAST)
    load_extra(last=DAY)
    assert (held(), DAY in loaded("EGP")) == ([(DAY, "EGP", "jump")], False)
    load_extra(last=NEXT)
    assert (held(), loaded("EGP")[DAY]) == ([], float(march.extra[DAY]["EGP"]))


def test_a_new_unit_is_told_once_waits_for_accept_and_is_never_averaged(march, loaded, held, sql):
    scale(march, "EGP", 0.01, DAY, LAST)
    load_extra(last=NEXT)
    tell()
    load_extra()
    tell()
    assert ["held" in title for title in march.titles()] == [True, False]
    assert f"accept {DAY} --currency EGP" in march.messages[0]["message"]
    assert max(loaded("EGP")) < DAY
    accept(DAY, "EGP")
    assert (held(), list(loaded("EGP"))) == ([], DAYS)
    means = "SELECT currency, avg_rate IS NULL, provider FROM fx_rates_monthly WHERE currency IN {}"
    assert sorted(sql(means.format(("AED", "EGP", "GBP")))) == [
        ("AED", False, "BDI"),
        ("EGP", True, "BDI"),
        ("GBP", False, "ECB"),
    ]


def test_a_reply_that_contradicts_the_ecb_is_refused(march, loaded, held):
    march.extra[DAY]["USD"] = march.extra[NEXT]["USD"] = "1.2"
    march.extra[LAST]["USD"] = None
    load_extra()
    assert [rule for *_, rule in held()] == ["contradicts_ecb", "contradicts_ecb", "no_usd"]
    assert set(DAYS) - set(loaded("AED")) == {DAY, NEXT, LAST}
    accept(NEXT, "USD")
    del march.extra[DAY]["USD"], march.extra[LAST]["USD"]
    load_extra()
    assert (held(), list(loaded("AED"))) == ([], DAYS)


def test_revisions_are_recorded_and_a_bad_one_replaces_nothing(march, loaded, held, sql):
    load_extra()
    times = "SELECT count(DISTINCT loaded_at) FROM fx_extra_rates"
    right = march.extra[DAY]["AED"]
    for said, kept in (("4.02", "4.02"), ("40.2", "4.02"), (right, right)):
        march.extra[DAY]["AED"] = said
        load_extra(DAY, NEXT, refetch=True)
        assert (loaded("AED")[DAY], bool(held())) == (float(kept), said != kept)
    revised = sql("SELECT currency, new_rate_per_eur::DOUBLE FROM fx_revisions ORDER BY revised_at")
    assert (revised, sql(times)) == ([("AED", 4.02), ("AED", float(right))], [(2,)])


def test_codes_are_added_and_removed_without_loss(march, monkeypatch, loaded, sql):
    load_extra()
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "JOD,RUB,XYZ,GBP")
    load_extra()
    assert list(loaded("JOD")) == list(loaded("AED")) == DAYS
    assert "no rate for RUB, XYZ" in health().remarks[0]
    assert "GBP always come from the ECB" in health().remarks[1]
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED")
    load_extra()
    asked = [request["quotes"] for request in march.extra_requests()]
    assert asked == ["AED,EGP,TWD,USD", "JOD,RUB,USD,XYZ", "JOD,RUB,USD"]
    assert sql("FROM fx_revisions") == []


def test_the_ecbs_rates_are_never_filled_from_elsewhere(bank, home, monkeypatch, sql, stored_days):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "all")
    for day in DAYS:
        bank.extra[day] |= ecb_history()[day]
    bank.scale(DAY, "JPY", 100)
    bank.edit(NEXT, JPY=None, BGN=None)
    load_directly(home, date(2024, 3, 12), date(2024, 3, 14), "frankfurter")
    before = sql("FROM fx_rates")
    load_extra()
    assert (sql("FROM fx_rates"), stored_days("fx_extra_rates")) == (before, ["2024-03-12", NEXT])
    assert {code for (code,) in sql("SELECT currency FROM fx_extra_rates")} == {*pegged(DAY)}


def test_a_currency_that_the_ecb_takes_up_becomes_the_ecbs(march, home, loaded, sql):
    load_extra()
    march.edit(LAST, AED="3.97")
    load_directly(home, date.fromisoformat(LAST), date.fromisoformat(LAST), "ecb")
    assert list(loaded("AED")) == DAYS[:-1]
    quote = f"SELECT fx_quote('EUR', 'AED', '{LAST}')"
    assert sql(quote) == [({"rate": 3.97, "as_of": date.fromisoformat(LAST), "provider": "ECB"},)]


def test_a_hole_is_a_problem_for_three_tries_and_still_loads_if_it_comes(march, loaded):
    del march.extra[DAYS[0]], march.extra[DAY]
    for _ in range(2):
        with pytest.raises(SourceError, match=f"has no fixing for {DAY}"):
            load_extra()
    assert DAY in load_extra()[0]
    assert (load_extra(), health().problems()) == ([], [])
    march.extra[DAY] = pegged(DAY)
    load_extra()
    assert list(loaded("AED")) == DAYS[1:]
    # The day before the provider's first is never asked for again.
    assert (load_extra(), len(march.extra_requests())) == ([], 5)


def test_a_rate_that_comes_late_is_asked_for_again(march, loaded):
    late = march.extra[LAST].pop("TWD")
    load_extra()
    assert f"Incomplete {LAST}" in health().problems()[0]
    march.extra[LAST]["TWD"] = late
    load_extra()
    assert (list(loaded("TWD")), health().problems()) == (DAYS, [])


def test_a_lost_warehouse_comes_back_with_its_extra_rates(march, home, sql):
    scale(march, "TWD", 10, DAY)
    load_extra()
    tables = ("fx_extra_rates", "fx_quarantine", "fx_revisions")
    before = [sql(f"FROM {table} ORDER BY ALL") for table in tables]
    (home / "warehouse" / "warehouse.duckdb").unlink()
    repairs.repair(Home(Settings()))
    load_extra()
    assert [sql(f"FROM {table} ORDER BY ALL") for table in tables] == before
    assert len(march.extra_requests()) == 1


@pytest.mark.slow
def test_a_history_takes_few_requests_and_resumes(bank, home, monkeypatch, loaded):
    load_directly(home, date(1999, 1, 4), date(2026, 11, 23))
    bank.extra = {day: pegged(day) for day in ecb_history()}
    monkeypatch.delenv("FX_UNTIL")
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    bank.extra_faults = [None, None, answer(status=404)]
    with pytest.raises(SourceError, match="HTTP 404"):
        load_extra("1999-01-04", "2026-11-23")
    assert max(loaded("AED")).startswith("2008")
    load_extra("1999-01-04", "2026-11-23")
    assert list(loaded("AED")) == sorted(ecb_history())
    assert (len(bank.extra_requests()), pauses) == (7, [])


@pytest.mark.slow
def test_day_by_day_gives_the_same_as_all_at_once(march, home, monkeypatch, tmp_path, sql):
    scale(march, "EGP", 2.5, "2024-03-05", LAST)
    scale(march, "EGP", 0.4, "2024-03-08")
    scale(march, "TWD", 1000, "2024-03-12", LAST)
    scale(march, "AED", 10, "2024-03-06", "2024-03-07")
    outcomes = defaultdict(list)
    for folder, ends in ((home, DAYS[:11]), (tmp_path / "other", [DAYS[10]])):
        monkeypatch.setenv("FX_HOME", str(folder))
        load_directly(folder, date(2024, 3, 1), date(2024, 3, 28))
        for end in ends:
            load_extra(last=end)
        outcomes[folder] += sql("SELECT * EXCLUDE loaded_at FROM fx_extra_rates ORDER BY ALL")
        outcomes[folder] += sql("SELECT * EXCLUDE held_at FROM fx_quarantine ORDER BY ALL")
    assert outcomes[home] == outcomes[tmp_path / "other"]


@pytest.mark.slow
@pytest.mark.parametrize("factor", [0.85, 1.15, 1.8])
def test_a_rate_that_is_somewhat_off_waits_quietly_and_is_held_once_undone(
    march, loaded, held, factor
):
    scale(march, "AED", factor, DAY)
    load_extra(last=DAY)
    tell()
    assert (DAY in loaded("AED"), [jump.currency for jump in health().open_jumps]) == (
        False,
        ["AED"],
    )
    assert (health().every_hold(), march.titles()) == ([], ["rates loaded"])
    load_extra()
    tell()
    assert (DAY in loaded("AED"), held()) == (False, [(DAY, "AED", "jump")])
    assert march.titles()[1] == "day held, rates loaded"


def test_a_withdrawn_rate_is_removed_as_a_revision_and_may_return(march, loaded, sql):
    load_extra()
    rate = march.extra[DAY].pop("TWD")
    load_extra(DAY, DAY, refetch=True)
    revisions = "SELECT currency, new_rate_per_eur::DOUBLE FROM fx_revisions ORDER BY revised_at"
    assert (DAY in loaded("TWD"), sql(revisions)) == (False, [("TWD", None)])
    march.extra[DAY]["TWD"] = rate
    load_extra(DAY, DAY, refetch=True)
    assert loaded("TWD")[DAY] == float(rate)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("codes", "reply"),
    [
        ("AED,EGP", {}),
        ("AED,EGP,TWD", {"USD": "1.2"}),
        ("AED,EGP,TWD", {"AED": "-1"}),
        ("AED,EGP,TWD", {"AED": None, "EGP": None}),
    ],
)
def test_a_rate_stays_unless_it_was_asked_for_and_the_reply_is_good(
    march, loaded, monkeypatch, codes, reply
):
    load_extra()
    march.extra[DAY] |= {"TWD": None} | reply
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", codes)
    load_extra(DAY, DAY, refetch=True)
    assert list(loaded("TWD")) == DAYS


def test_a_code_that_the_server_refuses_is_not_withdrawn(march, loaded):
    load_extra()
    march.extra_faults = [answer(b'{"status":422,"message":"invalid currency: TWD"}', 422)]
    load_extra(refetch=True)
    assert list(loaded("TWD")) == DAYS
