"""What a delivery would remove from Postgres that this home has never had.

That is the mark of another home's tables, or of a home that has lost something. It is read from
the tables that `comparison.compare` leaves.
"""

from datetime import date

from fx_assets import calendar, remedies
from fx_assets.delivery import delivered
from fx_assets.delivery.comparison import differences
from fx_assets.errors import some
from fx_assets.providers import PROVIDERS
from fx_assets.warehouse.inventory import CLOSE_NAME
from fx_assets.warehouse.sql import Connection, column

REFUSAL = (
    "that would remove {lost}, which this home has never had. Nothing was written. Check FX_HOME "
    "and FX_PUBLISH_SCHEMA, restore the home from a backup, or load what it lacks. To replace the "
    f"tables all the same: {remedies.OVERWRITE_POSTGRES}."
)
NAMED = 6


def describe(con: Connection) -> str:
    """It is empty if nothing would be lost."""
    lost = []
    if closes := _closes(con):
        lost.append(f"the closes of {some(closes, NAMED)}")
    for table in ("fx_rates", "fx_extra_rates"):
        lost += _rates(con, table)
    if keys := _provider_rates(con):
        lost.append(f"rates of {some(keys, NAMED)} from fx_provider_rates")
    for table in delivered.RECORDS:
        if days := _records(con, table):
            lost.append(f"the records of {calendar.describe(days)} from {table}")
    return "; ".join(lost)


def _records(con: Connection, table: str) -> list[date]:
    """A row that no delivery has made lacks such an id, and is an edit."""
    return column(
        con,
        f"""SELECT DISTINCT their_row.as_of FROM {differences(table)}
        WHERE state = 'surplus' AND regexp_full_match(their_row.record_id, '[0-9a-f]{{32}}')
            AND isfinite(their_row.as_of)""",
    )


def _closes(con: Connection) -> list[str]:
    """A close that this home has reopened is in its history, and so is no loss."""
    return column(
        con,
        f"""SELECT DISTINCT {CLOSE_NAME} FROM (
            SELECT unnest(their_row) FROM {differences("fx_closes")} UNION ALL BY NAME
            SELECT unnest(their_row) FROM {differences("fx_entity_closes")}
        ) closed ANTI JOIN fx_close_history USING (month, base, closed_at)
        WHERE closed_at IS NOT NULL AND regexp_full_match(base, '[A-Z]{{3}}') AND isfinite(month)
        ORDER BY 1""",
    )


def _rates(con: Connection, table: str) -> list[str]:
    """A single stray row is an edit, and so is a row in a gap of a series on a day that we have."""
    rows = con.execute(
        f"""WITH had AS (
            SELECT currency, min(as_of) AS since FROM {table} GROUP BY currency
        ), surplus AS (
            SELECT their_row.as_of, their_row.currency FROM {differences(table)}
            WHERE state = 'surplus' AND regexp_full_match(their_row.currency, '[A-Z]{{3}}')
        ), lost AS (
            SELECT as_of, currency, since FROM surplus
            ANTI JOIN (FROM fx_revisions WHERE provider IS NULL) USING (as_of, currency)
            LEFT JOIN had USING (currency)
            WHERE as_of BETWEEN ? AND ?
                AND (as_of NOT IN (SELECT as_of FROM {table}) OR coalesce(as_of < since, true))
        )
        SELECT DISTINCT as_of, CASE WHEN since IS NULL THEN currency END FROM lost
        QUALIFY count(*) OVER (PARTITION BY as_of) > 1
            OR count(*) OVER (PARTITION BY currency) > 1""",
        [calendar.FIRST_DAY, calendar.now().date()],
    ).fetchall()
    rows = [(day, series) for day, series in rows if calendar.is_open(day)]
    lost = []
    if days := {day for day, series in rows if not series}:
        lost.append(f"the fixings of {calendar.describe(days)} from {table}")
    if codes := sorted({series for _, series in rows if series}):
        lost.append(f"every rate of {some(codes, NAMED)} from {table}")
    return lost


def _provider_rates(con: Connection) -> list[str]:
    """An imported rate counts as a close does. Of a bank's, a single stray row is an edit.

    A row that differs but has our own `loaded_at` is an edit too.
    """
    return column(
        con,
        f"""WITH theirs AS (
            SELECT unnest(their_row), state FROM {differences("fx_provider_rates")}
            WHERE state = 'surplus' OR (state = 'different' AND their_row.loaded_at <> loaded_at
                AND (their_row.rate <> rate OR their_row.until IS DISTINCT FROM until))
        ), unknown AS (
            FROM theirs ANTI JOIN (SELECT *, old_rate AS rate FROM fx_revisions)
                USING (provider, as_of, base, quote, rate)
            WHERE loaded_at IS NOT NULL AND regexp_full_match(provider, '[A-Z][A-Z0-9_-]*')
        )
        SELECT provider FROM unknown GROUP BY provider
        HAVING provider NOT IN ? OR count(*) FILTER (state = 'surplus') > 1 ORDER BY provider""",
        [provider.name for provider in PROVIDERS],
    )
