"""Each stored forecast with what followed, as a query for the warehouse and for fx.duckdb alike."""

from typing import TYPE_CHECKING

from fx_assets.warehouse.sql import Connection, frame

if TYPE_CHECKING:
    import pandas as pd

QUERY = """
    WITH followed AS (
        SELECT made.*,
            own_after.rate_per_eur::DOUBLE / base_after.rate_per_eur::DOUBLE AS rate,
            100 * ln(
                own_after.rate_per_eur::DOUBLE / base_after.rate_per_eur::DOUBLE
                / (own.rate_per_eur::DOUBLE / base_before.rate_per_eur::DOUBLE)
            ) AS move
        FROM fx_forecasts made
        LEFT JOIN fx_rates own ON own.as_of = made.as_of AND own.currency = made.currency
        LEFT JOIN fx_rates base_before
            ON base_before.as_of = made.as_of AND base_before.currency = made.base
        LEFT JOIN fx_rates own_after
            ON own_after.as_of = made.target_day AND own_after.currency = made.currency
        LEFT JOIN fx_rates base_after
            ON base_after.as_of = made.target_day AND base_after.currency = made.base
    )
    SELECT *,
        CASE WHEN move < q01 THEN 'q01' WHEN move > q99 THEN 'q99'
            WHEN move < q05 THEN 'q05' WHEN move > q95 THEN 'q95' END AS broke
    FROM followed"""


def recent(con: Connection, base: str, fixings: int) -> "pd.DataFrame":
    """The outcomes of the last target days that have been fixed."""
    query = f"""SELECT target_day, currency, sigma, move, broke FROM ({QUERY})
        WHERE base = ? AND move IS NOT NULL
        QUALIFY dense_rank() OVER (ORDER BY target_day DESC) <= ?"""
    return frame(con, query, base, fixings)
