import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, timedelta

import duckdb
import pytest

from fx_assets.errors import FxError
from fx_assets.home import Home
from fx_assets.rates import healths
from fx_assets.settings import Settings
from fx_assets.warehouse import migrations
from fx_assets.warehouse.sql import mark_for_publication
from fx_assets.warehouse.store import Warehouse
from fx_assets_tests.conftest import load_history

FIRST = date(2024, 3, 4)
COUNT = "SELECT count(DISTINCT as_of) FROM fx_rates"
SESSION = """
import duckdb, sys
con = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
print(flush=True)
for line in sys.stdin:
    print(con.execute(line).fetchall(), flush=True)
con.close()
"""


def load(home, days):
    load_history(home, FIRST + timedelta(days=days - 1), FIRST)


@contextmanager
def session(path, read_only):
    """Someone's DuckDB session, in a process of its own."""
    if not read_only:
        path.chmod(0o644)
    command = [sys.executable, "-c", SESSION, path, str(read_only)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:

        def run(statement):
            print(statement, file=child.stdin, flush=True)
            return child.stdout.readline().strip()

        child.stdout.readline()
        run.kill = child.kill
        yield run


def their_notes(home):
    with duckdb.connect(max(home.glob("fx-edited-*.duckdb"))) as con:
        return con.execute("FROM notes").fetchall()


def test_a_reader_keeps_its_copy_and_holds_up_no_load(home, sql):
    load(home, 1)
    assert (home / "fx.duckdb").stat().st_mode & 0o222 == 0
    with session(home / "fx.duckdb", read_only=True) as run:
        load(home, 2)
        assert (run(COUNT), sql(COUNT)) == ("[(1,)]", [(2,)])
    assert not list(home.glob("fx-edited*"))


def test_readers_never_see_half_of_a_load(home, sql):
    load(home, 1)
    loader = threading.Thread(target=lambda: [load(home, days) for days in range(2, 6)])
    loader.start()
    seen = set()
    while loader.is_alive():
        seen.update(sql("SELECT count(*) / count(DISTINCT day) FROM fx_rates_daily"))
    assert seen == {(31,)}


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["closed", "killed", "still open", "writes afterwards"])
def test_a_table_made_inside_the_published_file_is_not_lost(home, sql, ending):
    load(home, 1)
    with session(home / "fx.duckdb", read_only=False) as run:
        if ending == "writes afterwards":
            load(home, 2)
        run("CREATE TABLE notes AS SELECT 'mine' AS note")
        if ending == "killed":
            run.kill()
        if ending in ("still open", "writes afterwards"):
            load(home, 3)
            assert sql(COUNT) == [(3,)]
    load(home, 4)
    assert sql(COUNT) == [(4,)]
    assert their_notes(home) == [("mine",)]


def test_a_change_that_was_committed_but_not_published_is_published_next_time(home, sql, fx):
    load(home, 2)
    with Warehouse(home).writing() as con:
        con.execute("INSERT INTO fx_acceptances (reason) VALUES ('committed')")
        mark_for_publication(con)
    assert sql("FROM fx_acceptances") == []
    for _ in range(2):
        Warehouse(home).publish()
        assert sql("SELECT reason FROM fx_acceptances") == [("committed",)]
        (home / "fx.duckdb").unlink()


def test_a_failed_transaction_leaves_nothing(home):
    load(home, 1)
    with pytest.raises(ZeroDivisionError), Warehouse(home).writing() as con:
        con.execute("DELETE FROM fx_rates").fetchall()[0][0] / 0
    with Warehouse(home).reading() as con:
        assert con.execute(COUNT).fetchall() == [(1,)]


def test_readers_of_the_warehouse_do_not_wait_for_each_other(home):
    load(home, 1)
    with ThreadPoolExecutor() as pool, Warehouse(home).reading():
        health = pool.submit(healths.of, Home(Settings(home=home)))
        assert health.result(timeout=20).newest == FIRST


def test_a_newer_format_is_refused_and_left_alone(home, fx):
    load(home, 1)
    newer = migrations.FORMAT_VERSION + 1
    for path, table in ("warehouse/warehouse.duckdb", "meta"), ("fx.duckdb", "fx_meta"):
        (home / path).chmod(0o644)
        with duckdb.connect(home / path) as con:
            con.execute(f"UPDATE {table} SET format_version = {newer}")
    before = {path: path.read_bytes() for path in home.rglob("*.duckdb")}
    with pytest.raises(FxError, match=f"format {newer}.*upgrade"):
        load(home, 2)
    for command in ("status", "check", "sync --offline"):
        assert "upgrade" in "".join(vars(fx(command, code=1)).get(name) for name in ("out", "err"))
    assert {path: path.read_bytes() for path in home.rglob("*.duckdb")} == before
