"""The tables that are delivered to Postgres, and the record of the last delivery."""

from fx_assets import calendar
from fx_assets.rates import tables
from fx_assets.rates.health_queries import last_delivery
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, digest, literal, mark_for_publication, value

# What people decided, and what was revised. Each has the columns that tell one record from another.
RECORDS = {
    tables.REVISIONS.name: "as_of, revised_at, provider, currency, base, quote",
    tables.ACCEPTANCES.name: "as_of, accepted_at, provider, currency, digest, rules",
    tables.NO_FIXINGS.name: "as_of, recorded_at, provider",
}
TABLES = (
    tables.RATES,
    tables.DAILY,
    tables.MONTHLY,
    tables.EXTRA,
    tables.CLOSES,
    tables.ENTITY_CLOSES,
    tables.PROVIDER_RATES,
    tables.PROVIDER_DAILY,
    tables.REVISIONS,
    tables.ACCEPTANCES,
    tables.NO_FIXINGS,
    tables.CALENDAR,
)
# All that is delivered follows from these, which the warehouse and fx.duckdb both have.
_ORIGINS = (
    "fx_rates",
    "fx_extra_rates",
    "fx_provider_rates",
    "imported_homes",
    *RECORDS,
    "fx_close_history",
    views.file_rates(),
)


def rows(table: tables.Table) -> str:
    """What Postgres should have of a table."""
    if table.name not in RECORDS:
        return table.name
    identity = RECORDS[table.name]
    twin = f"row_number() OVER (PARTITION BY {identity} ORDER BY hash(record))"
    # Postgres has no place for this one character.
    reason = "REPLACE (replace(reason, chr(0), ' ') AS reason)" if "reason" in table.columns else ""
    return f"""(
        SELECT * {reason}, md5(concat_ws(' ', {identity}, {twin})) AS {tables.RECORD_ID}
        FROM {table.name} record
    )"""


def contents(con: Connection, destination: str) -> str:
    """This changes whenever there is something new to deliver, or a new place for it."""
    digests = ", ".join(f"(SELECT {digest()} FROM {table})" for table in _ORIGINS)
    return str(value(con, f"SELECT md5(concat_ws(' ', ?, {digests}))", destination))


def record(con: Connection, contents: str | None, error: str | None) -> bool:
    """Whether a fault has begun, changed or ended, which `status` must see in fx.duckdb."""
    is_news = last_delivery(con).error != error
    if is_news:
        mark_for_publication(con)
    row = ", ".join(literal(cell) if cell else "NULL" for cell in (contents, calendar.utc(), error))
    con.execute(f"DELETE FROM delivery; INSERT INTO delivery VALUES ({row})")
    return is_news
