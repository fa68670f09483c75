"""The tables that are delivered to Postgres, and the record of the last delivery."""

from fx_assets.delivery.records import Delivery, Table
from fx_assets.rates import calendar
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, digest, literal, mark_for_publication, value

_DAILY = views.DAILY_COLUMNS
_FIXING = {"as_of": ("DATE", "The day of the fixing"), "currency": _DAILY["currency"]}
_LOADED_AT = {"loaded_at": ("TIMESTAMP", "When the row's figures last changed")}

TABLES = (
    Table(
        "fx_rates",
        "The ECB's reference rates, for each fixing and currency.",
        ("as_of", "currency"),
        _FIXING
        | {name: _DAILY[name] for name in ("rate", "usd_per_unit", "rate_per_eur")}
        | {"source": ("VARCHAR", "Where the ECB's rate was read")}
        | _LOADED_AT,
    ),
    Table(
        "fx_rates_daily",
        "The rates in force on each calendar day.",
        ("day", "currency"),
        _DAILY,
    ),
    Table(
        "fx_rates_monthly",
        "Each month's mean and closing rates, which follow every revision.",
        ("month", "currency"),
        views.MONTHLY_COLUMNS,
    ),
    Table(
        "fx_extra_rates",
        "Indicative rates for currencies that the ECB lacks.",
        ("as_of", "currency"),
        _FIXING | {name: _DAILY[name] for name in ("rate_per_eur", "provider")} | _LOADED_AT,
    ),
    Table(
        "fx_closes",
        "The rates that each month was closed on, which revisions leave alone.",
        ("month", "base", "currency", "period"),
        {
            "month": ("DATE", "The closed month's first day"),
            "base": ("VARCHAR", "The currency of the books"),
            "currency": _DAILY["currency"],
            "period": ("VARCHAR", "closing, or the mean of the month, fiscal quarter or year"),
            "rate": ("DOUBLE", "Units per unit of the base"),
            "base_per_unit": ("DOUBLE", "Units of the base per unit; for a mean, not 1 / rate"),
            "fixings": ("INTEGER", "How many fixings the rate is taken over"),
            "provider": _DAILY["provider"],
            "closed_at": ("TIMESTAMP", "When the month was closed"),
            "note": ("VARCHAR", "Why the rate is not over every fixing of its period"),
        },
    ),
)
# All that is delivered follows from these, which the warehouse and fx.duckdb both have.
_ORIGINS = ("fx_rates", "fx_extra_rates", "fx_unit_changes", "fx_no_fixings", "fx_close_history")


def contents(con: Connection, destination: str) -> str:
    """This changes whenever there is something new to deliver, or a new place for it."""
    digests = ", ".join(f"(SELECT {digest()} FROM {table})" for table in _ORIGINS)
    return str(value(con, f"SELECT md5(concat_ws(' ', ?, {digests}))", destination))


def last(con: Connection) -> Delivery:
    return Delivery(*con.execute("FROM delivery").fetchone() or ())


def record(con: Connection, contents: str | None, error: str | None) -> bool:
    """Whether a fault has begun, changed or ended, which `status` must see in fx.duckdb."""
    if is_news := last(con).error != error:
        mark_for_publication(con)
    row = ", ".join(literal(cell) if cell else "NULL" for cell in (contents, calendar.utc(), error))
    con.execute(f"DELETE FROM delivery; INSERT INTO delivery VALUES ({row})")
    return is_news
