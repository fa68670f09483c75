"""The large tables of fx.duckdb, of which a publication writes only the days that changed."""

from typing import NamedTuple

from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, digest, value


class LargeTable(NamedTuple):
    # The rows that it should have, from the warehouse.
    rows: str
    order: str
    # The columns that show whether a row has changed. Hashing the others would only cost time.
    compared: str = "*"


# Every rate per euro. As whole millionths they can be multiplied and divided exactly.
# A DOUBLE finds those of a rate below a billion exactly, and much faster than a wide DECIMAL.
_FIXINGS = f"""(
    SELECT *, CASE WHEN rate_per_eur < 1000000000 THEN (rate_per_eur::DOUBLE * 1e6)::BIGINT
        ELSE (rate_per_eur::DECIMAL(30, 6) * 1000000)::BIGINT END AS millionths
    FROM {views.fixings("warehouse.")})"""
# Every other rate, with its fraction in the lowest terms, which keeps the products of two small.
_PROVIDER_RATES = """(
    SELECT * EXCLUDE (whole, common), whole // common AS n, 10000000000 // common AS d FROM (
        SELECT *, replace(rate::VARCHAR, '.', '')::BIGINT AS whole,
            gcd(whole, 10000000000) AS common
        FROM warehouse.fx_provider_rates
    ))"""
TABLES = {
    "main.fx_rates": LargeTable("warehouse.fx_rates", "ORDER BY as_of, currency"),
    "main._fx_fixings": LargeTable(_FIXINGS, ""),
    "main._fx_provider_rates": LargeTable(_PROVIDER_RATES, "", "* EXCLUDE (n, d)"),
    # The quotes change only together with `seen`.
    "main._fx_answers": LargeTable("warehouse.answers", "", "* EXCLUDE quotes"),
}


def refresh(con: Connection, existing: list[str]) -> None:
    """Bring them into line with the warehouse, in a draft that has these tables already."""
    for name, table in TABLES.items():
        if name not in existing or _columns(con, name) != _columns(con, table.rows):
            con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM {table.rows} {table.order}")
        elif since := _first_change(con, name, table):
            # All later days are written again too, which keeps the rows in their order.
            con.execute(
                f"""DELETE FROM {name} WHERE as_of >= '{since}';
                INSERT INTO {name} FROM {table.rows} WHERE as_of >= '{since}' {table.order}"""
            )


def _columns(con: Connection, rows: str) -> list[tuple[str, str]]:
    relation = con.sql(f"FROM {rows}")
    return list(zip(relation.columns, map(str, relation.types), strict=True))


def _first_change(con: Connection, name: str, table: LargeTable) -> object:
    days = f"SELECT as_of, {digest(table.compared)} AS digest FROM {{}} GROUP BY as_of"
    return value(
        con,
        f"""SELECT min(as_of) FROM ({days.format(name)}) old
        FULL JOIN ({days.format(table.rows)}) new USING (as_of)
        WHERE old.digest IS DISTINCT FROM new.digest""",
    )
