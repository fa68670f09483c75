from datetime import date
from decimal import Decimal

import dagster as dg
import pytest

from fx_assets import providers
from fx_assets.definitions import build_definitions
from fx_assets.errors import SourceError
from fx_assets.home import Home
from fx_assets.rates import decisions, healths
from fx_assets.settings import Settings
from fx_assets_tests.defs.conftest import instance, tick  # noqa: F401
from fx_assets_tests.extra.conftest import tell
from fx_assets_tests.official.conftest import FIRST, LAST, invented, load_bank
from fx_assets_tests.stand_in import answer

# ruff: noqa: F811

DAY, NBP = "2024-04-10", providers.find("NBP")


def published(days, code):
    return {day: Decimal(rates[code]) for day, rates in days.items() if code in rates}


def health():
    return healths.of(Home(Settings()), NBP)


def test_each_bank_has_its_own_days_direction_and_digits(banks, monkeypatch, sql, rates_of):
    monkeypatch.setenv("FX_OFFICIAL_RATES", " nbp: jpy, USD ; RBA:JPY")
    # The calendar calls these days closed.
    for day in ("2024-03-16", "2024-05-03"):
        banks.banks["NBP"][day] = banks.banks["NBP"]["2024-03-15"]
    for bank, days in banks.banks.items():
        load_bank(bank)
        assert rates_of(bank, "JPY") == published(days, "JPY")
    assert "2024-03-29" in rates_of("NBP", "JPY")
    pairs = sql("SELECT DISTINCT provider, base, quote, until FROM fx_provider_rates ORDER BY ALL")
    assert pairs == [
        ("NBP", "JPY", "PLN", None),
        ("NBP", "USD", "PLN", None),
        ("RBA", "AUD", "JPY", None),
    ]


def test_a_currency_that_has_ended_gets_no_later_day(banks, rates_of, sql):
    for day, rates in banks.banks["NBP"].items():
        if day > DAY:
            del rates["GBP"]
    load_bank("NBP")
    assert max(rates_of("NBP", "GBP")) == DAY
    assert sql("SELECT fx_money(1, 'GBP', 'PLN', '2024-04-11', provider := 'NBP')") == [(None,)]
    assert health().holes(date.fromisoformat(FIRST)) == []


def test_what_cannot_be_loaded_is_named_and_the_rest_loads(banks, monkeypatch, fx, sql):
    for day, rates in banks.banks["NBP"].items():
        rates |= {"AED": "1.0876"} | (
            {"EGP": "0.083"} if date.fromisoformat(day).weekday() == 2 else {}
        )
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:EUR,EGP,AED,XYZ,KES")
    load_bank("NBP")
    assert sql("SELECT DISTINCT base FROM fx_provider_rates") == [("EUR",)]
    said = fx("status --check", code=1).out
    for reason in (
        "EGP is not loaded, because it is fixed only weekly",
        "AED is not loaded, because Frankfurter gives it only rounded",
        "XYZ is not loaded, because Frankfurter does not know",
        "has no rate for KES",
    ):
        assert reason in said
    assert "only weekly" in fx("convert 1 EGP PLN --provider NBP", code=1).err


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("FED:USD", "FED"), ("NBP", "NBP"), ("NBP:euro", "euro"), ("ECB:USD", "ECB")],
)
def test_a_bad_setting_is_named(fx, monkeypatch, setting, cause):
    monkeypatch.setenv("FX_OFFICIAL_RATES", setting)
    said = fx("status", code=2).err
    assert "FX_OFFICIAL_RATES" in said and cause in said


@pytest.mark.slow
def test_a_wrong_rate_is_held_alone_until_it_is_accepted(banks, rates_of, sql, fx, seed_instance):
    banks.banks["NBP"][DAY]["GBP"] = "6.1"
    load_bank("NBP")
    assert DAY in rates_of("NBP", "USD") and DAY not in rates_of("NBP", "GBP")
    assert "it is held" in fx(f"convert 1 GBP PLN --on {DAY} --provider NBP", code=1).err
    assert "--provider NBP" in fx(f"accept {DAY} --reason Checked --currency GBP", code=1).err
    seed_instance()
    fx(f"accept {DAY} --provider nbp --currency GBP --reason Checked")
    assert rates_of("NBP", "GBP")[DAY] == Decimal("6.1")
    assert sql("SELECT provider, currency FROM fx_acceptances") == [("NBP", "GBP")]


def test_a_correction_is_a_revision_and_is_told(nbp, banks, sql, rates_of):
    old, nbp[DAY]["USD"] = nbp[DAY]["USD"], "3.9301"
    load_bank("NBP", DAY, DAY, refetch=True)
    assert rates_of("NBP", "USD") == published(nbp, "USD")
    revisions = sql("SELECT provider, base, quote, old_rate, new_rate FROM fx_revisions")
    assert revisions == [("NBP", "USD", "PLN", Decimal(old), Decimal("3.9301"))]
    tell()
    assert f"{DAY} NBP USD/PLN from {old} to 3.9301" in banks.messages[-1]["message"]


def test_a_hole_has_no_rate_until_someone_records_that_there_was_no_fixing(banks, fx):
    del banks.banks["NBP"][DAY]
    with pytest.raises(SourceError, match=f"no fixing for {DAY}"):
        load_bank("NBP")
    ask = f"convert 1 USD PLN --on {DAY} --provider NBP"
    assert f"no-fixing {DAY} --provider NBP" in fx(ask, code=1).err
    decisions.record_no_fixing(Home(Settings()), date.fromisoformat(DAY), "Mourning", NBP)
    assert "fixing of 2024-04-09" in fx(ask).out
    assert f"fixing of {DAY}" in fx(f"convert 1 USD PLN --on {DAY}").out


@pytest.mark.slow
@pytest.mark.parametrize(("until", "is_loaded"), [("2024-07-19", True), ("2024-07-20", False)])
def test_a_recorded_day_is_asked_for_during_100_days(
    banks, monkeypatch, rates_of, until, is_loaded
):
    days = banks.banks["NBP"] = invented("NBP", last=until)
    late = days.pop(DAY)
    with pytest.raises(SourceError, match=f"Frankfurter has no fixing for {DAY}"):
        load_bank("NBP")
    decisions.record_no_fixing(Home(Settings()), date.fromisoformat(DAY), "None came", NBP)
    days[DAY] = late
    monkeypatch.setenv("FX_UNTIL", until)
    load_bank("NBP", "2024-05-11", until)
    assert (DAY in rates_of("NBP", "USD")) == is_loaded


def test_a_bank_has_the_assets_and_checks_of_any_provider(banks):
    dg.Definitions.validate_loadable(definitions := build_definitions())
    graph = definitions.resolve_asset_graph()
    assert graph.get(dg.AssetKey("raw_nbp_rates")).parent_keys == set()
    assert graph.get(dg.AssetKey("fx_provider_rates")).parent_keys == {dg.AssetKey("fx_nbp_rates")}
    assert dg.AssetCheckKey(dg.AssetKey("raw_nbp_rates"), "plausible") in graph.asset_check_keys


@pytest.mark.slow
def test_a_bank_that_is_down_holds_up_nothing_else(banks, monkeypatch, fx, rates_of, stored_days):
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:USD;RBA:USD")
    banks.bank_faults["NBP"] = answer(status=503)
    assert "NBP rates: Could not fetch" in fx("sync --no-model", code=3).err
    assert (stored_days()[0], max(rates_of("RBA", "USD"))) == ("1999-01-04", LAST)
    assert "HTTP 503" in fx("status --check", code=1).out
    banks.bank_faults.clear()
    fx("sync --no-model")
    assert rates_of("NBP", "USD") == published(banks.banks["NBP"], "USD")
    assert "Nothing before:  2024-02-01" in fx("status --check").out


@pytest.mark.slow
def test_a_bank_is_due_at_its_own_time_also_when_the_ecb_is_closed(
    banks, monkeypatch, clock, tick, rates_of
):
    monkeypatch.delenv("FX_UNTIL")
    days = banks.banks["NBP"]

    def at(moment):
        clock(moment)
        banks.banks["NBP"] = {day: days[day] for day in days if day <= moment}
        return len(tick("nbp_sensor"))

    assert at("2024-03-28 17:00") == 1
    assert (at("2024-03-29 16:14"), at("2024-03-29 16:15")) == (0, 1)
    assert max(rates_of("NBP", "USD")) == "2024-03-29"
    # Easter Monday is asked for once, in case the bank has published even so.
    assert [
        at(moment) for moment in ("2024-03-30 17:00", "2024-04-01 17:00", "2024-04-01 23:00")
    ] == [0, 1, 0]
    assert health().problems() == []


@pytest.mark.slow
def test_a_corrected_calendar_takes_effect_at_the_next_sync(banks, fx, sql, monkeypatch, tmp_path):
    holiday = date(2024, 3, 13)
    del banks.banks["NBP"][str(holiday)]
    load_bank("NBP", FIRST, "2024-03-12")
    load_bank("NBP", "2024-03-14")
    (ledger := tmp_path / "ledger.csv").write_text(f"date,amount,currency\n{holiday},100,EUR\n")
    convert = f"convert-file {ledger} {tmp_path / 'out.csv'} --to PLN --provider NBP"
    fx(convert, code=1)

    place = providers.PROVIDERS.index(bank := providers.find("NBP"))
    providers.PROVIDERS[place] = bank.without({holiday})
    try:
        fx(f"sync --offline --no-model --from {LAST}")
        fx(convert)
    finally:
        providers.PROVIDERS[place] = bank
    assert "2024-03-12" in (tmp_path / "out.csv").read_text()


def test_the_daily_export_carries_the_newest_fixing_into_the_next_month(banks, fx, tmp_path):
    load_bank("NBP", FIRST, "2024-04-30")
    fx(f"export daily {tmp_path / 'daily.csv'} --provider NBP --from 2024-04-30")
    days = {line[:10] for line in (tmp_path / "daily.csv").read_text().splitlines()[1:]}
    assert days == {"2024-04-30", "2024-05-01"}
