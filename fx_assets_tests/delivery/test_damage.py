"""Whatever happens to the two database files, `sync` loses no record that could still be read."""

import os
import random
import shutil
import sys
from contextlib import suppress
from datetime import date
from itertools import product

import duckdb
import pytest

from fx_assets.books import month_end
from fx_assets.cli.app import main
from fx_assets.home import Home
from fx_assets.rates import decisions
from fx_assets.settings import Settings
from fx_assets.upkeep import incidents
from fx_assets.warehouse.sql import mark_for_publication
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.delivery.conftest import deliver
from fx_assets_tests.stand_in import ecb_history, wide_csv

pytestmark = pytest.mark.slow

FILES = ("warehouse/warehouse.duckdb", "fx.duckdb")
HARMS = ("none", "bad blocks", "cut short", "missing", "older", "another home's")
TABLES = {
    "fx_close_history": "month, base, closed_at",
    "fx_acceptances": "*",
    "fx_revisions": "*",
    "fx_forecasts": "*",
}
BLOCK, HEADERS = 2**18, 3 * 4096
FIRST, LAST = date(1999, 1, 4), date(1999, 3, 3)
SYNC = f"sync --offline --no-model --to {FIRST}"


def grow(folder, base):
    """Makes a home, and yields after each record that it gains."""
    home = Home(Settings(home=folder))

    def load_edited(day, **rates):
        (path := folder / f"{day}.csv").write_text(wide_csv({day: ecb_history()[day] | rates}))
        load_directly(folder, *[date.fromisoformat(day)] * 2, str(path))

    def forecast(day):
        with home.warehouse.writing() as con:
            columns = "as_of, base, currency, sigma"
            con.execute(
                f"INSERT INTO fx_forecasts ({columns}) VALUES (?, ?, 'JPY', 1)", [day, base]
            )
            mark_for_publication(con)

    steps = [
        lambda: load_directly(folder, FIRST, date(1999, 3, 2)),
        lambda: month_end.close(home, month_end.Request(date(1999, 1, 1), base)),
        lambda: load_edited("1999-02-02", GBP="0.6901"),
        lambda: [forecast("1999-02-01"), forecast("1999-02-02")],
        lambda: [load_edited(str(LAST), JPY="400.12"), decisions.accept(home, LAST, "real")],
    ]
    for step in steps:
        step()
        load_directly(folder, LAST, LAST)
        incidents.deliver(home)
        yield


@pytest.fixture(scope="module")
def backups(tmp_path_factory):
    """For this home and for another, a copy from each moment."""
    found, root = {}, tmp_path_factory.mktemp("backups")
    for name, base in (("ours", "GBP"), ("theirs", "CHF")):
        moments = enumerate(grow(root / name, base))
        found[name] = [shutil.copytree(root / name, root / f"{name}{n}") for n, _ in moments]
    return found


def damage(home, file, harm, backups, rng):
    data = bytearray((home / file).read_bytes())
    (home / file).unlink()
    if harm == "bad blocks":
        blocks = range(HEADERS, len(data), BLOCK)
        for start in rng.sample([0, 4096, 8192, *blocks], rng.choice([1, 1, 2, 4])):
            start += rng.randrange(4000)
            data[start : start + 8] = rng.randbytes(8)
    elif harm == "cut short":
        data = data[: rng.choice([0, 100, rng.randrange(len(data)), len(data) - BLOCK])]
    elif harm == "older":
        data = (rng.choice(backups["ours"][:-1]) / file).read_bytes()
    elif harm == "another home's":
        data = (rng.choice(backups["theirs"]) / file).read_bytes()
    if harm != "missing":
        (home / file).write_bytes(data)


def records(path):
    found = set()
    for table, columns in TABLES.items():
        with suppress(duckdb.Error), duckdb.connect() as con:
            con.execute(f"ATTACH '{path}' AS fx (READ_ONLY)")
            found.update(con.execute(f"SELECT '{table}', {columns} FROM fx.{table}").fetchall())
    return found


def contents(home):
    return [(home / file).exists() and (home / file).read_bytes() for file in FILES]


@pytest.fixture
def renew(home, server, backups, seed_instance):
    def copy():
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(backups["ours"][-1], home)
        seed_instance()
        server.messages.clear()

    copy()
    return copy


@pytest.mark.parametrize("seed", range(4))
def test_no_readable_record_is_lost(
    home, pg, server, renew, backups, seed, monkeypatch, capsys, assert_equal
):
    """Six seeds of 35 pairs of harms."""
    in_postgres = """SELECT month, base, closed_at FROM fx.fx_closes
        UNION SELECT as_of, currency, NULL FROM fx.fx_rates"""
    deliver()
    rng, delivered, codes = random.Random(seed), set(pg(in_postgres)), []
    monkeypatch.setattr(sys, "argv", ["fx-assets", *SYNC.split()])
    for harms in list(product(HARMS, repeat=2))[1:]:
        renew()
        for file, harm in zip(FILES, harms, strict=True):
            damage(home, file, harm, backups, rng)
        readable, before = set().union(*(records(home / f) for f in FILES)), contents(home)
        with pytest.raises(SystemExit) as ended:
            main()
        code, said = ended.value.code or 0, capsys.readouterr().err
        own, published = (records(home / file) for file in FILES)
        assert readable <= own | published, harms
        assert delivered <= set(pg(in_postgres)), harms
        if code == 0:
            assert own == published and Home(Settings()).warehouse.is_sound(), harms
            assert_equal()
        elif "cannot be repaired" in said:
            assert (code, contents(home), len(server.messages)) == (1, before, 1), harms
        else:
            assert (code, "Nothing was written" in said) == (1, True), (harms, said)
        codes.append(code)
    assert codes.count(0) >= 8 and codes.count(1) >= 8


def put(source, home, file):
    (home / file).unlink()
    shutil.copyfile(source / file, home / file)


def spoil(path):
    """Eight bad bytes in the block that has the rates."""
    with duckdb.connect(path, read_only=True) as con:
        query = "SELECT max(block_id) FROM pragma_storage_info('fx_rates')"
        ((block,),) = con.execute(query).fetchall()
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.seek(HEADERS + block * BLOCK + 1000)
        file.write(os.urandom(8))


def test_an_older_warehouse_that_has_every_record_mends_a_damaged_file(home, renew, fx, server):
    before = records(home / FILES[0])
    load_directly(home, date(1999, 3, 4), date(1999, 3, 5))
    newer = (home / FILES[1]).read_bytes()
    renew()
    (home / FILES[1]).unlink()
    (home / FILES[1]).write_bytes(newer)
    spoil(home / FILES[1])
    assert "fx.duckdb was damaged, and has been built again" in fx(SYNC).err
    assert (records(home / FILES[1]), server.titles()) == (before, ["storage repaired"])


def test_with_both_damaged_nothing_changes_and_one_alert_says_what_to_do(home, renew, fx, server):
    for file in FILES:
        spoil(home / file)
    before = contents(home)
    for _ in range(2):
        assert "Restore the newest backup" in fx(SYNC, code=1).err
    assert (contents(home), server.titles()) == (before, ["run failed"])


def test_another_homes_file_of_a_higher_edition_replaces_nothing(home, renew, backups, fx):
    for file in FILES:
        put(backups["ours"][1], home, file)
    before = records(home / FILES[0])
    put(backups["theirs"][-1], home, FILES[1])
    said = fx(SYNC, code=1).err
    assert "alone has closes (1999-01 in GBP)" in said and "closes (1999-01 in CHF)" in said
    (home / FILES[1]).rename(home.parent / "theirs.duckdb")
    assert "fx.duckdb was lost, and has been built again" in fx(SYNC).err
    assert records(home / FILES[1]) == before


def test_an_older_warehouse_is_restored_and_the_terminal_says_so(home, renew, backups, fx):
    before = records(home / FILES[1])
    put(backups["ours"][0], home, FILES[0])
    assert "The warehouse was outdated, and has been restored" in fx(SYNC).err
    assert records(home / FILES[0]) == before
