"""Either of the two database files restores the other."""

import random
import shutil
from datetime import date

import duckdb
import pytest

from fx_assets.defs.instance import open_instance
from fx_assets.errors import NeedsRepair
from fx_assets.home import Home
from fx_assets.rates import decisions
from fx_assets.settings import Settings
from fx_assets.upkeep import incidents, repairs
from fx_assets.warehouse.sql import mark_for_publication
from fx_assets_tests.conftest import load_directly

FIRST = date(1999, 1, 4)
TABLES = ("rates", "revisions", "acceptances", "quarantine", "answers", "rates_monthly")


def day(number):
    return date(1999, 1, number)


@pytest.fixture
def contents(sql):
    return lambda: {table: sql(f"FROM fx_{table} ORDER BY ALL") for table in TABLES}


@pytest.fixture
def used(server, home, tmp_path, monkeypatch):
    """A home with a correction, an acceptance and a held day, and a backup from before them."""
    monkeypatch.setenv("FX_UNTIL", "1999-01-29")
    used = Home(Settings())
    load_directly(home, FIRST, day(15))
    shutil.copytree(home / "warehouse", tmp_path / "backup")
    server.edit("1999-01-05", GBP="0.7123")
    server.scale("1999-01-28", "JPY", 3)
    server.scale("1999-01-29", "GBP", 100)
    load_directly(home, day(5), day(5), "ecb")
    load_directly(home, day(16), day(29), "frankfurter")
    decisions.accept(used, day(28), "It is real.")
    incidents.deliver(used)
    load_directly(home, day(16), day(16))
    incidents.deliver(used)
    server.messages.clear()
    return used


def delete(path, _):
    shutil.rmtree(path.parent)


def truncate(path, _):
    path.write_bytes(path.read_bytes()[:20_000])


def empty(path, _):
    path.write_bytes(b"")


def flip_bytes(path, _):
    """One byte in each block, since a flip in a block that is not in use does no harm."""
    data, rng = bytearray(path.read_bytes()), random.Random(3)
    for start in range(3 * 4096, len(data), 2**18):
        data[start + rng.randrange(2**18)] ^= 0xFF
    path.write_bytes(data)


def restore_backup(path, scratch):
    shutil.copyfile(scratch / "backup" / path.name, path)


@pytest.mark.slow
@pytest.mark.parametrize("harm", [delete, truncate, empty, flip_bytes, restore_backup])
def test_the_warehouse_is_restored_from_the_published_file(used, harm, contents, server, tmp_path):
    before = contents()
    assert all(before.values())
    harm(used.warehouse.path, tmp_path)
    assert not used.warehouse.is_sound()
    repairs.repair(used)
    incidents.deliver(used)
    assert (contents(), used.warehouse.is_sound()) == (before, True)
    assert server.titles() == ["storage repaired"]
    kept = list(used.warehouse.path.parent.glob("warehouse-*.duckdb"))
    assert len(kept) == (harm is not delete)
    assert not list(used.settings.home.glob("fx-*"))


@pytest.mark.slow
@pytest.mark.parametrize("harm", [truncate, empty, flip_bytes])
def test_the_published_file_is_restored_from_the_warehouse(used, harm, contents, server, fx):
    before = contents()
    used.warehouse.published.chmod(0o644)
    harm(used.warehouse.published, None)
    for command in ("status", "convert 1 EUR USD"):
        assert "To restore it, run `fx-assets sync`" in fx(command, code=1).err
    repairs.repair(used)
    incidents.deliver(used)
    assert (contents(), server.titles()) == (before, ["storage repaired"])


@pytest.mark.slow
@pytest.mark.parametrize("harm", [delete, restore_backup])
def test_no_write_goes_to_a_warehouse_that_has_less_than_readers_have(
    used, harm, contents, tmp_path
):
    before = contents()
    harm(used.warehouse.path, tmp_path)
    with pytest.raises(NeedsRepair), used.warehouse.writing() as con:
        mark_for_publication(con)
    with pytest.raises(NeedsRepair):
        used.warehouse.publish()
    repairs.restore(used)
    assert contents()["rates"] == before["rates"]


def test_an_edit_of_the_published_file_is_not_restored_as_a_rate(used, contents):
    before = contents()["rates"]
    used.warehouse.published.chmod(0o644)
    with duckdb.connect(used.warehouse.published) as con:
        con.execute("UPDATE fx_rates SET rate_per_eur = 5 WHERE currency = 'JPY'")
        con.execute("CREATE TABLE notes AS SELECT 1")
    delete(used.warehouse.path, None)
    repairs.repair(used)
    # Readers have seen the edit, so the yen's loaded_at moves when it is undone.
    assert [row[:-1] for row in contents()["rates"]] == [row[:-1] for row in before]
    assert len(list(used.settings.home.glob("fx-edited-*.duckdb"))) == 1


@pytest.mark.slow
def test_sync_recovers_without_a_run_and_reloads_in_one_if_both_files_are_lost(
    server, fx, home, sql, monkeypatch
):
    monkeypatch.setenv("FX_UNTIL", "1999-02-26")
    fx("sync --offline --no-model")
    before = sql(rates := "SELECT * EXCLUDE loaded_at FROM fx_rates")
    with open_instance(home) as instance:
        shutil.rmtree(home / "warehouse")
        assert "is lost" in fx("check", code=1).out
        fx("sync --offline --no-model")
        assert (sql(rates), instance.get_runs_count()) == (before, 1)
        shutil.rmtree(home / "warehouse")
        (home / "fx.duckdb").unlink()
        fx("sync --offline --no-model")
        assert (sql(rates), instance.get_runs_count()) == (before, 2)
