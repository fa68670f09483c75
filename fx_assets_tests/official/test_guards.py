"""Imported rates cannot be fetched again, so no repair and no delivery may lose them."""

import shutil
from datetime import date
from decimal import Decimal

import pytest

from fx_assets.errors import DeliveryError
from fx_assets.home import Home
from fx_assets.rates import own_rates
from fx_assets.settings import Settings
from fx_assets.sheets.rate_rows import Row
from fx_assets.upkeep import repairs
from fx_assets_tests.delivery.conftest import assert_equal, deliver, pg, postgres  # noqa: F401
from fx_assets_tests.official.conftest import load_bank

# ruff: noqa: F811


def store(month, rate="1.1", **options):
    row = Row(2, date(2024, month, 1), "EUR", "USD", Decimal(rate), date(2024, month, 28))
    own_rates.store(Home(Settings()), "BUDGET", [row], None, **options)


def test_a_lost_warehouse_comes_back_with_every_providers_rates(nbp, home, sql):
    store(3)
    store(3, "1.11")
    tables = "FROM fx_provider_rates ORDER BY ALL", "FROM fx_revisions"
    rates, revisions = map(sql, tables)
    shutil.rmtree(home / "warehouse")
    repairs.restore(Home(Settings()))
    store(4)
    assert (set(rates) < set(sql(tables[0])), sql(tables[1])) == (True, revisions)


def test_a_row_that_was_taken_out_is_no_loss_to_a_repair(banks, home, sql):
    store(3)
    older = (home / "fx.duckdb").read_bytes()
    store(4, replace=True)
    (home / "fx.duckdb").write_bytes(older)
    repairs.repair(Home(Settings()))
    assert sql("SELECT month(as_of) FROM fx_provider_rates") == [(4,)]


def test_no_repair_chooses_between_two_files_that_each_have_an_import(banks, home, tmp_path, fx):
    shutil.copytree(home, tmp_path / "before")
    store(3)
    published = (home / "fx.duckdb").read_bytes()
    shutil.copytree(tmp_path / "before", home, dirs_exist_ok=True)
    store(4)
    (home / "fx.duckdb").write_bytes(published)
    assert "imported rates" in fx("sync --no-model", code=1).err
    assert (home / "fx.duckdb").read_bytes() == published


@pytest.mark.slow
def test_postgres_gets_them_and_keeps_them_from_another_home(
    banks, home, tmp_path, monkeypatch, pg, assert_equal
):
    load_bank("NBP")
    shutil.copytree(home, tmp_path / "other")
    for rate in ("1.1", "1.11"):
        store(3, rate)
        deliver()
        assert_equal()
    monkeypatch.setenv("FX_HOME", str(tmp_path / "other"))
    store(4)
    with pytest.raises(DeliveryError, match="BUDGET"):
        deliver()
    assert pg("SELECT rate FROM fx.fx_provider_rates WHERE provider = 'BUDGET'") == [
        (Decimal("1.11"),)
    ]
