"""A group's companies each close a month on their own terms, beside one another."""

import csv
import shutil
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

from fx_assets.books import month_end
from fx_assets.errors import DeliveryError, FxError, UsageError
from fx_assets.home import Home
from fx_assets.settings import Settings
from fx_assets.upkeep import incidents, repairs
from fx_assets_tests.cli.test_close import revise
from fx_assets_tests.delivery.conftest import assert_equal, deliver, pg, postgres  # noqa: F401
from fx_assets_tests.official.conftest import load_bank
from fx_assets_tests.official.test_gate import spoil
from fx_assets_tests.stand_in import ecb_history

# ruff: noqa: F811

FEBRUARY, MARCH, APRIL = (date(2024, month, 1) for month in (2, 3, 4))
POLISH = "Łódź Sp. z o.o."
GROUP = {
    POLISH: {"base": "PLN", "provider": "NBP", "year_starts": 2},
    "Holding": {"base": "PLN", "year_starts": 3},
    "O'Neill & Co": {"base": "GBP", "year_starts": 2},
}


def close(entity, month=MARCH, out=None, **more):
    """What the job does, without the cost of Dagster."""
    home = Home(Settings())
    made = month_end.close(home, month_end.Request(month, entity=entity, **more), out).standing
    if out:
        month_end.write_workbook(home, made.key, out)
    return made


@pytest.fixture
def group(nbp):
    close(None, base="PLN", year_starts=2)
    for entity, terms in GROUP.items():
        close(entity, **terms)


@pytest.fixture
def convert(fx, tmp_path):
    """1,000 EUR on each of the days, for an entity."""

    def run(entity, *more, days=("2024-03-28",)):
        lines = "".join(f"{day},1000,EUR\n" for day in days)
        (tmp_path / "in.csv").write_text(f"day,amount,currency\n{lines}")
        run.said = fx(f"convert-file {tmp_path}/in.csv {tmp_path}/out.csv --entity", entity, *more)
        with (tmp_path / "out.csv").open() as file:
            return [Decimal(row["converted"]) for row in csv.DictReader(file)]

    return run


def revise_march(home, nbp):
    revise(home, "2024-03-28", PLN="4.32", GBP="0.856")
    spoil(nbp, ["2024-03-28"], 1.002)
    load_bank("NBP", "2024-03-28", "2024-03-28", refetch=True)


def test_each_converts_as_it_did_after_a_revision_until_it_alone_is_reopened(
    group, nbp, home, convert, sql
):
    closed = [[round(1000 * Decimal(nbp["2024-03-28"]["EUR"]), 2)], [Decimal("4312.3")]]
    closed.append([Decimal("855.1")])
    assert list(map(convert, GROUP)) == closed
    without_entity = sql("FROM fx_closes")
    revise_march(home, nbp)
    assert list(map(convert, GROUP)) == closed
    assert "--entity 'O'\"'\"'Neill & Co' --reopen" in convert.said.err
    told = [notice.text for notice in incidents.news(Home(Settings()))]
    assert sum("2024-03 in PLN for Holding was closed on" in text for text in told) == 1

    close("HOLDING", reopen=True, reason="Corrected")
    assert list(map(convert, GROUP)) == [closed[0], [4320], closed[2]]
    assert sql("FROM fx_closes") == without_entity
    versions = "SELECT DISTINCT entity, version FROM fx_close_{} WHERE base = 'PLN' ORDER BY ALL"
    expected = [("Holding", 1), ("Holding", 2), (POLISH, 1), (None, 1)]
    assert sql(versions.format("history")) == sql(versions.format("fixings")) == expected


def test_the_tables_have_their_columns_and_are_repaired(group, home, sql):
    columns = {
        table: [row[0] for row in sql(f"DESCRIBE fx_{table}")]
        for table in ("closes", "entity_closes", "close_history", "close_fixings")
    }
    assert columns["entity_closes"] == ["entity", *columns["closes"]]
    assert columns["close_history"][-1] == columns["close_fixings"][-1] == "entity"
    before = sql("FROM fx_entity_closes ORDER BY ALL")
    shutil.copy(home / "fx.duckdb", older := home.parent / "older.duckdb")
    shutil.rmtree(home / "warehouse")
    repairs.repair(Home(Settings()))
    close("Holding", APRIL)
    shutil.copy(older, home / "fx.duckdb")
    repairs.repair(Home(Settings()))
    assert sql(f"FROM fx_entity_closes WHERE month = '{MARCH}' ORDER BY ALL") == before
    assert sql(f"SELECT DISTINCT entity FROM fx_entity_closes WHERE month = '{APRIL}'")


def test_terms_are_kept_and_change_only_for_a_reason(nbp, sql, convert):
    with pytest.raises(UsageError, match="A first close needs the currency of the books"):
        close(POLISH)
    close(POLISH, FEBRUARY, **GROUP[POLISH])
    march = close(POLISH.upper())
    assert (march.key, march.provider) == ((MARCH, "PLN", POLISH), "NBP")
    assert march.year_start == FEBRUARY
    for change in ({"base": "EUR"}, {"provider": "DEFAULT"}, {"year_starts": 3}):
        with pytest.raises(UsageError, match=r"closes in PLN on the rates of NBP.* --reason"):
            close(POLISH, APRIL, **change)
        with pytest.raises(FxError, match=f"--entity '{POLISH}' --reopen"):
            close(POLISH, **change)
    close(POLISH, APRIL, provider="DEFAULT", reason="Group policy")
    assert sql("SELECT reason, rules FROM fx_acceptances") == [("Group policy", "new_terms")]

    # Reopening an earlier month keeps its own terms, and leaves those of the entity.
    assert close(POLISH, reopen=True, reason="Audit").provider == "NBP"
    days = ["2024-04-30", "2024-03-28", "2024-05-02"]
    at_the_bank = round(1000 * Decimal(nbp["2024-03-28"]["EUR"]), 2)
    april, _, may = (1000 * Decimal(ecb_history()[day]["PLN"]) for day in days)
    assert convert(POLISH, days=days) == [april, at_the_bank, may]
    assert convert(POLISH, "--provider", "ECB") == [Decimal("4312.3")]
    assert "has closed 2024-03 in PLN on the rates of NBP" in convert.said.err

    close(POLISH, APRIL, base="GBP", reopen=True, reason="A slip")
    assert sql(f"SELECT DISTINCT base FROM fx_entity_closes WHERE month = '{APRIL}'") == [("GBP",)]


def test_the_command_prints_both_directions_and_names_provider_and_entity(nbp, fx, tmp_path):
    line = f"close 2024-03 --base PLN --provider NBP --year-starts 3 --out {tmp_path}/m.xlsx"
    said = fx(line, "--entity", POLISH)
    assert f"Closed 2024-03 in PLN for {POLISH} on the rates of NBP" in said.err
    rate = float(nbp["2024-03-29"]["EUR"])
    euros = [line.split()[1] for line in said.out.splitlines() if line.startswith("EUR")]
    assert euros == [f"{1 / rate:.8g}", f"{rate:.8g}"]
    assert openpyxl.load_workbook(tmp_path / "m.xlsx").active["A1"].value.endswith(POLISH)
    assert "not an entity's name" in fx("close 2024-03 --entity =SUM(1)", code=2).err


def test_an_export_has_one_entitys_closes_or_says_that_there_are_none(group, fx, tmp_path):
    out = tmp_path / "closes.csv"
    said = fx(f"export closes {out} --base GBP", code=1).err
    assert "No close matches" in said and "2024-03 in GBP for O'Neill & Co" in said
    assert "These entities have: Holding" in fx(f"export closes {out} --entity Holdin", code=1).err
    assert not out.exists()
    line = f"export closes {out} --entity holding --currency EUR --period closing --decimals"
    assert "0.1%" not in fx(line, 4).err
    assert out.read_text().splitlines()[1].startswith("Holding,2024-03-01,PLN,EUR,closing,0.2319,")
    assert "changes a rate by over 0.1%: EUR by 0.82%" in fx(line, 2).err


def test_a_workbook_replaces_only_its_own(group, tmp_path, sql, fx):
    close("Holding", out=(out := tmp_path / "march.xlsx"))
    written = out.read_bytes()
    for entity, month in (("Holding", APRIL), (POLISH, MARCH)):
        with pytest.raises(UsageError, match="is not the workbook of"):
            close(entity, month, out)
    fx(f"close 2024-04 --base PLN --year-starts 2 --out {out}", code=2)
    assert out.read_bytes() == written
    assert sql("SELECT DISTINCT month FROM fx_close_history") == [(MARCH,)]
    close("Holding", out=out, reopen=True, reason="Audit", base="EUR")
    assert "Earlier closes" in openpyxl.load_workbook(out).sheetnames
    out.write_text("Someone's notes")
    with pytest.raises(UsageError, match="Move that file away"):
        close("Holding", out=out)


def test_an_import_names_the_closes_that_it_revises(banks, import_rates):
    header = "month,base,quote,rate\n"
    import_rates(f"{header}2024-03,EUR,USD,1.1\n")
    close("Plan", base="USD", provider="BUDGET", year_starts=3)
    said = import_rates(f"{header}2024-03,EUR,USD,1.11\n").err
    assert "2024-03 in USD for Plan was closed on rates that have changed since" in said
    assert "closed" not in import_rates(f"{header}2024-04,EUR,USD,1.1\n").err


@pytest.mark.slow
def test_postgres_has_them_all_and_keeps_them_from_an_older_backup(
    nbp, home, pg, assert_equal, tmp_path, monkeypatch
):
    close(None, base="PLN", year_starts=2)
    deliver()
    without_entity = set(pg("SELECT * FROM fx.fx_closes"))
    shutil.copytree(home, tmp_path / "backup")
    for entity, terms in GROUP.items():
        close(entity, **terms)
    assert list(deliver()) == ["fx_entity_closes"]
    revise_march(home, nbp)
    close("Holding", reopen=True, reason="Corrected")
    deliver()
    assert_equal()
    assert set(pg("SELECT entity FROM fx.fx_entity_closes")) == {(name,) for name in GROUP}
    assert set(pg("SELECT * FROM fx.fx_closes")) == without_entity
    monkeypatch.setenv("FX_HOME", str(tmp_path / "backup"))
    with pytest.raises(DeliveryError, match="2024-03 in PLN for Holding"):
        deliver()
