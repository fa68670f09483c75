"""Digests that show whether the delivered tables have changed, and in which months."""

from collections import defaultdict

from fx_assets.delivery.delivered import VIEWS
from fx_assets.warehouse.sql import Connection, literal, value

# All that is delivered follows from these, which the warehouse and fx.duckdb both have.
_ORIGINS = dict.fromkeys(
    ["fx_rates", "fx_extra_rates", "fx_unit_changes", "fx_no_fixings"], "as_of"
)
_BY_DAY = " UNION ALL ".join(
    f"""SELECT '{table}' AS origin, {day} AS as_of, hash(sum(hash(*COLUMNS(*)))) AS digest
    FROM {table} GROUP BY {day}"""
    for table, day in (_ORIGINS | {"fx_close_history": "month"}).items()
)


def contents(con: Connection, destination: str) -> str:
    """This changes whenever there is something new to deliver, or a new place for it."""
    return _contents(con, destination, f"({_BY_DAY})")


def _contents(con: Connection, destination: str, by_day: str) -> str:
    return str(value(con, f"SELECT md5(concat({literal(destination)}, sum(digest))) FROM {by_day}"))


def survey(con: Connection, destination: str) -> tuple[str, dict[str, dict[str, str]]]:
    """The contents of fx.duckdb, and each table's digest for each month, from one scan.

    A view's digest is of its query and of all that it reads, which spares working it out.
    """
    con.execute(f"CREATE TEMP TABLE by_day AS {_BY_DAY}")
    rows = con.execute(
        f"""SELECT origin, date_trunc('month', as_of)::DATE::VARCHAR, hash(sum(digest))::VARCHAR
        FROM (
            FROM by_day UNION ALL
            SELECT 'views', day, hash(day, as_of, digest, {literal(" ".join(VIEWS.values()))})
            FROM _fx_days LEFT JOIN (FROM by_day WHERE origin <> 'fx_close_history') USING (as_of)
        ) GROUP BY ALL"""
    )
    months: dict[str, dict[str, str]] = defaultdict(dict)
    for origin, month, digest in rows.fetchall():
        months[origin][month] = digest
    months |= dict.fromkeys(VIEWS, months["views"]) | {"fx_closes": months["fx_close_history"]}
    return _contents(con, destination, "by_day"), months
