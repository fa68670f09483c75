from datetime import UTC, date, datetime
from itertools import count

import psycopg
import pytest

from fx_assets.delivery import transfer
from fx_assets.delivery.delivered import TABLES
from fx_assets.home import Home
from fx_assets.settings import Settings
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.defs.conftest import instance, tick  # noqa: F401
from fx_assets_tests.system.postgres import running_postgres

NAMES = [table.name for table in TABLES]
_numbers = count()


def load_days(home, first, last=None, source="ecb"):
    load_directly(home, date.fromisoformat(first), date.fromisoformat(last or first), source)


def deliver(warnings=None):
    """The call that the asset makes. Returns the rows added, changed and removed in each table."""
    sent = transfer.deliver(Home(Settings()), ([] if warnings is None else warnings).append)
    return {table: tuple(found) for table, found in sent.items() if any(found)}


def problems():
    return transfer.verify(Home(Settings())).problems


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with running_postgres(tmp_path_factory.mktemp("postgres") / "log") as server:
        yield server


@pytest.fixture
def pg(postgres, home, monkeypatch):
    """Runs SQL in a new database, which FX_PUBLISH_URL names."""
    with psycopg.connect(postgres.url(), autocommit=True) as con:
        con.execute(f"CREATE DATABASE {(name := f'test{next(_numbers)}')}")
    monkeypatch.setenv("FX_PUBLISH_URL", url := postgres.url(name))

    def rows(query):
        with psycopg.connect(url) as con:
            cursor = con.execute(query)
            return cursor.fetchall() if cursor.description else None

    rows.url, rows.database = url, name
    return rows


@pytest.fixture
def assert_equal(pg, sql):
    """Compares every value as each database's own driver gives it, without the product's code."""

    def plain(cell):
        return cell.astimezone(UTC).replace(tzinfo=None) if isinstance(cell, datetime) else cell

    def compare(schema="fx"):
        for table in NAMES:
            columns = ", ".join(row[0] for row in sql(f"DESCRIBE {table}"))
            theirs = [tuple(map(plain, r)) for r in pg(f'SELECT {columns} FROM "{schema}".{table}')]
            ours = sql(f"FROM {table}")
            assert (len(theirs), set(theirs) ^ set(ours)) == (len(ours), set()), table

    return compare


@pytest.fixture
def spring(server, home, pg):
    """A home with February and most of March 2024, all of it delivered."""
    server.days = {
        day: quotes for day, quotes in server.days.items() if "2023-10" < day < "2024-05"
    }
    load_days(home, "2024-02-01", "2024-03-26")
    deliver()
    return server
