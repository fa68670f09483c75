import json
from datetime import date

import openpyxl
import pandas as pd
import pytest

from fx_assets_tests.conftest import load_directly
from fx_assets_tests.extra.conftest import DAYS, FIRST, LAST, load_extra, pegged, scale
from fx_assets_tests.stand_in import answer, ecb_history

DAY = "2024-03-13"


@pytest.mark.slow
def test_a_fault_of_the_provider_never_delays_the_ecb(bank, load, fx, stored_days, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", DAY)
    bank.extra_faults = [answer(status=500)] * 4
    assert "Extra currencies: Could not fetch" in load(DAY, DAY, code=3).err
    assert (stored_days(), stored_days("fx_extra_rates")) == ([DAY], [])
    assert "HTTP 500" in fx("status --check", code=1).out
    load(DAY, DAY)
    assert bank.titles() == ["run failed, rates loaded", "recovered, rates loaded"]
    assert "= 100.00 USD" in (said := fx("convert 367.25 AED USD").out)
    assert "indicative, from Banca d'Italia" in said
    fx("status --check")


def test_convert_says_why_there_is_no_rate(march, fx, monkeypatch, clock):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,TWD,RUB")
    scale(march, "TWD", 10, DAY)
    clock(f"{LAST} 17:00")
    load_extra()
    quote = json.loads(fx("convert 1 TWD AED --json").out)
    assert (quote["as_of"], quote["provider"]) == ("2024-03-27", "BDI")
    for asked, reason in {
        "SAR USD": "FX_EXTRA_CURRENCIES=SAR",
        "RUB USD": "Neither the ECB nor Banca d'Italia",
        f"USD TWD --on {DAY}": "it is held",
        f"AED USD --on {LAST}": "not due before 19:15 UTC",
    }.items():
        assert reason in fx(f"convert 1 {asked}", code=1).err


def test_status_exports_and_files_show_the_provider(march, fx, tmp_path, monkeypatch):
    scale(march, "TWD", 10, LAST)
    load_extra()
    monkeypatch.setenv("FX_REQUIRED_CURRENCIES", "AED,TWD")
    result = fx("status --json --check", code=1)
    assert json.loads(result.out)["extra"]["held_rates"] == [{"as_of": LAST, "currency": "TWD"}]
    assert "lacks TWD, which FX_REQUIRED_CURRENCIES names" in result.err
    assert f"Held rates:      TWD {LAST}" in fx("status").out
    fx("export extra", out := tmp_path / "out.csv")
    assert pd.read_csv(out).value_counts("provider").to_dict() == {"BDI": 59}
    fx("export monthly --base AED", out)
    dollar = pd.read_csv(out, index_col="currency").loc["USD"]
    assert (dollar["avg_aed_per_unit"], dollar["provider"]) == (pytest.approx(3.6725, 1e-4), "BDI")
    (ledger := tmp_path / "in.csv").write_text(f"amount,currency,day\n367.25,AED,{DAY}\n")
    fx("convert-file --to USD --rule same-day", ledger, out)
    assert pd.read_csv(out).loc[0, ["converted", "provider"]].tolist() == [100, "BDI"]


@pytest.mark.slow
def test_sync_follows_its_options_and_accept_releases_a_rate(bank, load, fx, loaded, held):
    scale(bank, "EGP", 100, DAY, LAST)
    scale(bank, "TWD", 10, "2024-03-05")
    load(FIRST, LAST, "--offline")
    assert bank.requests == []
    assert "Held 2024-03-05" in load("2024-03-04", "2024-03-06", code=1).err
    assert list(loaded("AED")) == DAYS[1:4]
    load("2024-03-04", "2024-03-06")
    assert f"accept {DAY} --currency EGP" in load(FIRST, LAST, code=1).err
    assert "FAIL raw_extra_rates plausible" in fx("check", code=1).out
    assert "--currency EGP" in fx(f"accept {DAY} --reason new", code=1).err
    assert "none to accept" in fx(f"accept {DAY} --currency AED --reason new", code=1).err
    fx(f"accept {DAY} --currency egp --reason new")
    assert (list(loaded("EGP")), held()) == (DAYS, [("2024-03-05", "TWD", "unit_change")])
    assert "PASS fx_extra_rates schema" in fx("check").out


@pytest.mark.slow
def test_a_close_waits_for_named_currencies_and_never_averages_two_units(
    bank, home, fx, sql, tmp_path, monkeypatch
):
    monkeypatch.setenv("FX_UNTIL", "2024-03-31")
    load_directly(home, date(2024, 1, 1), date(2024, 3, 31))
    bank.extra = {day: pegged(day) for day in ecb_history() if "2024" < day <= LAST}
    scale(bank, "EGP", 0.01, DAY, LAST)
    assert "Missing 2024-01-02 to" in fx("close 2024-03", code=1).err
    load_extra("2024-01-01")
    assert "--currency EGP" in fx("close 2024-03", code=1).err
    fx(f"accept {DAY} --currency EGP --reason new")
    fx("close 2024-03 --out", book := tmp_path / "march.xlsx")
    closed = "SELECT currency, count(*) FROM fx_closes WHERE provider = 'BDI' GROUP BY 1 ORDER BY 1"
    assert sql(closed) == [("AED", 4), ("EGP", 1), ("TWD", 4)]
    cells = " ".join(str(c) for row in openpyxl.load_workbook(book).active.values for c in row)
    assert "Banca d'Italia" in cells and "the unit changed within the month" in cells
    (ledger := tmp_path / "in.csv").write_text(f"amount,currency,day\n1,EGP,{DAY}\n")
    result = fx("convert-file --to USD --rule month-average", ledger, tmp_path / "o.csv", code=1)
    assert "the unit changed" in result.err
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "all")
    load_extra("2024-01-01")
    assert "have changed" not in repr(fx("close 2024-03"))


@pytest.mark.slow
def test_a_jump_changes_no_exit_code_but_a_close_waits_for_it(bank, load, fx, sql, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", "2024-03-31")
    monkeypatch.setenv("FX_REQUIRED_CURRENCIES", "AED")
    scale(bank, "AED", 1.8, LAST)
    assert f"Waiting {LAST}" in load(FIRST, "2024-03-31").err
    assert f"Waiting rates:   AED {LAST}" in fx("status --check").out
    fx("check")
    assert bank.titles() == ["rates loaded"]
    assert "A jump waits for the next fixing" in fx("close 2024-03 --year-starts 3", code=1).err
    bank.extra["2024-04-02"] = pegged("2024-04-02", {"AED": 3.6725 * 1.8, "TWD": 31.5, "EGP": 30.9})
    monkeypatch.setenv("FX_UNTIL", "2024-04-02")
    load("2024-04-01", "2024-04-02")
    fx("close 2024-03 --year-starts 3")
    assert sql("SELECT fixings FROM fx_closes WHERE currency = 'AED' AND period = 'month'") == [
        (20,)
    ]
