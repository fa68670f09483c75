"""Copying between the warehouse and fx.duckdb, which hold the same tables.

The warehouse is attached as `warehouse`. In fx.duckdb, the tables whose names do not start with
`fx_` are in the schema `internal`, so that a lost warehouse can be restored from it.
"""

from datetime import timedelta
from pathlib import Path

from fx_assets.providers import ECB, Provider, find
from fx_assets.warehouse import large_tables, migrations, no_fixings, provider_rates, views
from fx_assets.warehouse.sql import Connection, column, day_list, literal, value

# These two can be made again, and only the warehouse has a use for them.
_UNPUBLISHED = ("training_set", "publications")
# These are published as views of the large tables.
_AS_VIEWS = ("main.fx_extra_rates", "main.fx_provider_rates", "internal.answers")


def tables(con: Connection, database: str) -> list[str]:
    query = "SELECT schema_name || '.' || table_name FROM duckdb_tables() WHERE database_name = ?"
    return column(con, query, database)


def _views(con: Connection, database: str) -> list[str]:
    query = "SELECT schema_name || '.' || view_name FROM duckdb_views() WHERE database_name = ?"
    return column(con, f"{query} AND NOT internal", database)


def _the_ecb(con: Connection) -> Provider:
    return ECB.without(no_fixings.days(con))


def build_published(con: Connection) -> None:
    """Fill the database `fx`, which is empty or a copy of the last publication."""
    provider = _the_ecb(con)
    con.execute("USE fx; BEGIN; CREATE SCHEMA IF NOT EXISTS internal")
    _drop_all_but_large_tables(con)
    large_tables.refresh(con, tables(con, "fx"))
    for table in [*tables(con, "warehouse"), "main.fx_quarantine"]:
        name = table.removeprefix("main.")
        copy = table if name.startswith("fx_") else f"internal.{name}"
        if name not in _UNPUBLISHED and copy not in (*_AS_VIEWS, *large_tables.TABLES):
            con.execute(f"CREATE TABLE {copy} AS FROM warehouse.{table}")
    newest = value(con, "SELECT max(as_of) FROM fx_rates") or ECB.first_day
    # The calendar runs past the newest month, whose open days tell whether it is complete.
    last = newest + timedelta(days=31)
    open_days = day_list(provider.open_days(ECB.first_day, last))
    con.execute(f"CREATE TABLE fx_calendar AS {views.carried(open_days, ECB.first_day, last)}")
    con.execute(Path(__file__).with_name("published.sql").read_text())
    con.execute("SET search_path = 'fx.main,fx.internal'")
    views.create(con)
    con.execute(f"CREATE VIEW fx_forecast_outcomes AS {views.FORECAST_OUTCOMES}")
    con.execute("COMMIT")


def _drop_all_but_large_tables(con: Connection) -> None:
    for view in _views(con, "fx"):
        con.execute(f"DROP VIEW {view}")
    for table in tables(con, "fx"):
        if table not in large_tables.TABLES:
            con.execute(f"DROP TABLE {table}")


def restore_warehouse(con: Connection, origin: str, version: int) -> None:
    """Fill the empty warehouse from a database of any format, and bring it up to date."""
    con.execute("USE warehouse")
    migrations.create(con, version)
    offered = tables(con, origin) + _views(con, origin)
    for table in tables(con, "warehouse"):
        name = table.removeprefix("main.")
        # Format 1 published parts of `meta` and `drift_report` under the names with `fx_`.
        found = [t for t in (f"internal.{name}", table, f"main.fx_{name}") if t in offered]
        if found:
            con.execute(f"DELETE FROM {name}; INSERT INTO {name} BY NAME FROM {origin}.{found[0]}")
    migrations.migrate(con)


def upgrade_into_warehouse(con: Connection, path: Path) -> None:
    """Fill the empty warehouse from a warehouse file of an older format, which stays as it is."""
    con.execute(
        f"""ATTACH {literal(path)} AS old (READ_ONLY);
        COPY FROM DATABASE old TO warehouse; DETACH old; USE warehouse"""
    )
    migrations.migrate(con)


def has_outdated_calendar(con: Connection) -> bool:
    """Whether fx.duckdb has other open days for a provider than its calendar gives now."""
    days = "min(day), max(day), list(day ORDER BY day) FILTER (day = as_of)"
    ((first, last, published),) = con.execute(f"SELECT {days} FROM fx_calendar").fetchall()
    if published != _the_ecb(con).open_days(first, last):
        return True
    banks = con.execute(f"SELECT provider, {days} FROM _fx_bank_days GROUP BY provider").fetchall()
    for name, first, last, published in banks:
        bank = find(name)
        if bank and (published or []) != provider_rates.open_days(con, bank, first, last):
            return True
    return False
