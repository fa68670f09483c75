"""Changing stored rates, so that each change is on record and is told."""

from collections.abc import Sequence
from datetime import date

from fx_assets import calendar
from fx_assets.alerts import notices
from fx_assets.errors import some
from fx_assets.warehouse.sql import Connection, literal

REVISIONS_NAMED = 5


def revise_pairs(con: Connection, source: str) -> None:
    """Put the rows of `incoming` in the place of those of `outgoing`, in fx_provider_rates."""
    con.execute(
        """CREATE OR REPLACE TEMP TABLE changed AS
        SELECT provider, as_of, base, quote, coalesce(old.currency, new.currency) AS currency,
            old.rate AS old_rate, new.rate AS new_rate,
            old.until AS old_until, new.until AS new_until
        FROM outgoing old FULL JOIN incoming new USING (provider, as_of, base, quote)
        WHERE old.rate IS DISTINCT FROM new.rate OR old.until IS DISTINCT FROM new.until;
        DELETE FROM fx_provider_rates own USING changed
        WHERE (own.provider, own.as_of, own.base, own.quote)
            = (changed.provider, changed.as_of, changed.base, changed.quote)"""
    )
    now = f"TIMESTAMP '{calendar.utc()}'"
    revised = con.execute(
        f"""INSERT INTO fx_provider_rates
        SELECT provider, as_of, base, quote, new_rate, {now}, new_until FROM changed
        WHERE new_rate IS NOT NULL ORDER BY as_of, base, quote;
        INSERT INTO fx_revisions BY NAME
        SELECT *, {literal(source)} AS old_source, old_source AS new_source, {now} AS revised_at
        FROM changed WHERE old_rate IS NOT NULL ORDER BY as_of, base, quote
        RETURNING as_of, provider || ' ' || base || '/' || quote,
            old_rate::DOUBLE, new_rate::DOUBLE"""
    ).fetchall()
    tell(con, "Revised", revised)


def tell(
    con: Connection, heading: str, revised: Sequence[tuple[date, str, float | None, float | None]]
) -> None:
    if revised:
        named = [
            f"{day} {what} from {old or 'no rate'} to {new or 'no rate'}"
            for day, what, old, new in revised
        ]
        text = f"{heading}: {some(named, REVISIONS_NAMED, '; ')}. Each revision is in fx_revisions."
        notices.add(con, notices.Kind.REVISED, text)
