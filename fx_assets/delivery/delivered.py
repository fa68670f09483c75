"""The tables that are delivered to Postgres, and the record of the last delivery."""

from fx_assets.rates import calendar, tables
from fx_assets.rates.health import Delivery
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, digest, literal, mark_for_publication, value

TABLES = (
    tables.RATES,
    tables.DAILY,
    tables.MONTHLY,
    tables.EXTRA,
    tables.CLOSES,
    tables.PROVIDER_RATES,
    tables.PROVIDER_DAILY,
)
# All that is delivered follows from these, which the warehouse and fx.duckdb both have.
_ORIGINS = (
    "fx_rates",
    "fx_extra_rates",
    "fx_provider_rates",
    "imported_homes",
    "fx_no_fixings",
    "fx_close_history",
    views.file_rates(),
)


def contents(con: Connection, destination: str) -> str:
    """This changes whenever there is something new to deliver, or a new place for it."""
    digests = ", ".join(f"(SELECT {digest()} FROM {table})" for table in _ORIGINS)
    return str(value(con, f"SELECT md5(concat_ws(' ', ?, {digests}))", destination))


def last(con: Connection) -> Delivery:
    rows = con.execute("FROM delivery").fetchall()
    return Delivery(*rows[0]) if rows else Delivery()


def record(con: Connection, contents: str | None, error: str | None) -> bool:
    """Whether a fault has begun, changed or ended, which `status` must see in fx.duckdb."""
    if is_news := last(con).error != error:
        mark_for_publication(con)
    row = ", ".join(literal(cell) if cell else "NULL" for cell in (contents, calendar.utc(), error))
    con.execute(f"DELETE FROM delivery; INSERT INTO delivery VALUES ({row})")
    return is_news
