"""Writing the rates per euro: fx_rates and fx_extra_rates, with their revisions."""

from datetime import date

from fx_assets import calendar, currencies
from fx_assets.providers import ECB_CURRENCIES, Provider, per_euro
from fx_assets.rates import revisions
from fx_assets.rates.gate import jumps
from fx_assets.warehouse.sql import Connection, column

WAITING = "state = 'in force' AND NOT loaded"
_REVISION = (
    "as_of, currency, old_rate_per_eur, new_rate_per_eur, old_source, new_source, revised_at"
)


def unless_outranked(provider: Provider) -> str:
    """This follows a table of rates, and drops those that a better provider has at the time."""
    better = [other.name for other in per_euro()]
    better = better[: better.index(provider.name)]
    return f"""ANTI JOIN (
        SELECT currency AS code, min(as_of) AS since, max(as_of) AS until FROM (
            SELECT as_of, currency FROM fx_rates
            UNION ALL SELECT as_of, currency FROM fx_extra_rates WHERE provider IN {better}
            UNION ALL SELECT as_of, currency FROM findings JOIN answers ON id = answer
            WHERE check_name = 'complete'
        ) GROUP BY currency
    ) ON currency = code AND as_of BETWEEN since AND until"""


def under_review(provider: Provider, days: str) -> str:
    """What is about to be published, so that checks see that. Otherwise each day's last answer."""
    return f"""{days} AND state <> 'withdrawn' AND id IN (
        SELECT id FROM answers WHERE provider = '{provider.name}' AND {days}
        QUALIFY CASE WHEN bool_or({WAITING}) OVER (PARTITION BY as_of) THEN {WAITING}
            ELSE seen = max(seen) OVER (PARTITION BY as_of) END
    )"""


def waiting_days(con: Connection, provider: Provider, span: calendar.Span) -> list[date]:
    query = f"SELECT DISTINCT as_of FROM answers WHERE provider = ? AND {WAITING} AND as_of"
    return column(con, f"{query} BETWEEN ? AND ?", provider.name, *span)


def write_fixings(con: Connection) -> None:
    """A row keeps its time while its figures stay. A revised dollar changes every `rate`."""
    con.execute(
        f"""DELETE FROM fx_rates WHERE as_of IN (SELECT as_of FROM incoming);
        INSERT INTO fx_rates WITH dollar AS (FROM incoming WHERE currency = 'USD'), crossed AS (
            SELECT as_of, own.currency,
                own.rate_per_eur::DOUBLE / dollar.rate_per_eur::DOUBLE AS rate,
                dollar.rate_per_eur::DOUBLE / own.rate_per_eur::DOUBLE, own.rate_per_eur, own.source
            FROM (
                FROM incoming UNION ALL
                SELECT * REPLACE ('EUR' AS currency, 1::DECIMAL(18, 6) AS rate_per_eur) FROM dollar
            ) own JOIN dollar USING (as_of)
        )
        SELECT crossed.*, coalesce(loaded_at, TIMESTAMP '{calendar.utc()}')
        FROM crossed LEFT JOIN outgoing USING (as_of, currency, rate, rate_per_eur)
        ORDER BY as_of, currency"""
    )


def write_extra_rates(con: Connection, provider: Provider) -> None:
    same = "USING (as_of, currency, rate_per_eur)"
    _delete_extra_rates(con, f"(FROM outgoing ANTI JOIN incoming {same})")
    con.execute(
        f"""INSERT INTO fx_extra_rates SELECT as_of, currency, rate_per_eur, ?, ?
        FROM incoming ANTI JOIN outgoing {same} ORDER BY as_of, currency""",
        [provider.name, calendar.utc()],
    )


def _delete_extra_rates(con: Connection, rows: str) -> None:
    con.execute(
        f"""DELETE FROM fx_extra_rates own USING {rows} old
        WHERE (own.as_of, own.currency, own.provider) = (old.as_of, old.currency, old.provider)"""
    )


def settle_rates_per_euro(con: Connection, provider: Provider, span: calendar.Span) -> None:
    """What follows from the rows of `incoming`, once they are written."""
    _remove_outranked(con, provider)
    _note_unit_changes(con, *span)


def _remove_outranked(con: Connection, better: Provider) -> None:
    """A better provider comes first, also where it quotes a currency only after another has."""
    codes = set(column(con, "SELECT DISTINCT currency FROM incoming")) - ECB_CURRENCIES
    names = [provider.name for provider in per_euro()]
    for provider in per_euro()[names.index(better.name) + 1 :] if codes else ():
        own = f"""(FROM fx_extra_rates
            WHERE provider = '{provider.name}' AND currency IN (SELECT currency FROM incoming))"""
        con.execute(
            f"""CREATE OR REPLACE TEMP TABLE outranked AS
            FROM {own} EXCEPT FROM {own} {unless_outranked(provider)}"""
        )
        con.execute(
            f"""INSERT INTO fx_revisions ({_REVISION})
            SELECT as_of, currency, old.rate_per_eur, new.rate_per_eur, ?, new.source, ?
            FROM outranked old LEFT JOIN incoming new USING (as_of, currency)""",
            [provider.sources[0].name, calendar.utc()],
        )
        _delete_extra_rates(con, "outranked")


def _note_unit_changes(con: Connection, first: date, last: date) -> None:
    """Find them again wherever the rates of these days can have made or undone one."""
    since, until = first - jumps.MEMORY, last + jumps.MEMORY
    con.execute(
        f"""DELETE FROM fx_unit_changes WHERE as_of BETWEEN '{first}' AND '{until}';
        INSERT INTO fx_unit_changes SELECT as_of, currency FROM (
            SELECT as_of, currency, as_of - lag(as_of) OVER days AS distance,
                rate_per_eur::DOUBLE / lag(rate_per_eur::DOUBLE) OVER days AS step
            FROM (FROM fx_rates UNION ALL BY NAME FROM fx_extra_rates)
            WHERE as_of BETWEEN '{since}' AND '{until}'
            WINDOW days AS (PARTITION BY currency ORDER BY as_of)
        ) WHERE as_of >= '{first}' AND distance <= {jumps.MEMORY.days}
            AND greatest(step, 1 / step) >= {currencies.UNIT_CHANGE}"""
    )


def record_revisions(con: Connection, unit: str, old_source: str) -> bool:
    """`unit` has the key of what is loaded as one. What was not stored before is no revision."""
    revised = con.execute(
        f"""INSERT INTO fx_revisions ({_REVISION})
        SELECT as_of, currency, old.rate_per_eur, new.rate_per_eur, old_source, new.source, ?
        FROM (FROM incoming SEMI JOIN outgoing USING ({unit})) new
        FULL JOIN (
            SELECT *, {old_source} AS old_source FROM outgoing WHERE currency <> 'EUR'
        ) old USING (as_of, currency)
        WHERE old.rate_per_eur IS DISTINCT FROM new.rate_per_eur ORDER BY as_of, currency
        RETURNING as_of, currency, old_rate_per_eur::DOUBLE, new_rate_per_eur::DOUBLE""",
        [calendar.utc()],
    ).fetchall()
    revisions.tell(con, "Revised, per EUR", revised)
    return bool(revised)
