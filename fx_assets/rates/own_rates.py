"""Importing a user's own rates, such as a budget's, under a name of their own."""

from collections.abc import Sequence

import pyarrow as pa

from fx_assets import calendar, currencies, providers, remedies
from fx_assets.errors import FxError, UsageError, some
from fx_assets.home import Home
from fx_assets.rates import revisions
from fx_assets.sheets.rate_spans import Row
from fx_assets.warehouse import provider_rates, views
from fx_assets.warehouse.sql import Connection, column, literal, mark_for_publication, value

SOURCE = "import"
# How far a rate may lie from the ECB's cross, and how far if its inverse lies within the third.
FAR, FAR_IF_INVERTED, NEAR = 0.30, 0.10, 0.05
# Near parity, a rate is inverted if it is this far off and its inverse is so many times nearer.
OFF_NEAR_PARITY, TIMES_NEARER = 0.03, 4
# Of one name, counting each pair's days. Every publication lists them.
MOST_DAYS = 1_000_000
LINES_NAMED = 5
_PAIR = "least(base, quote), greatest(base, quote)"


def require_free(key: str) -> None:
    if key in (providers.LEGAL, providers.FILE.name.upper()) or providers.find(key):
        raise UsageError(f"{key} is the name of a built-in provider: choose another.")


def store(
    home: Home, key: str, rows: Sequence[Row], reason: str | None, *, replace: bool = False
) -> list[str]:
    """Add the rows, each in the place of any with its pair and first day. Returns what to say.

    With `replace`, the provider's other rows go.
    """
    require_free(key)
    if reason is not None and not reason.strip():
        raise UsageError("The reason is empty.")
    with home.warehouse.writing() as con:
        if key == providers.DEFAULT and key not in provider_rates.homes(con):
            raise UsageError(f"{key} stands for the usual rates in a close: choose another name.")
        _stage(con, key, rows, replace)
        _refuse_overlaps(con, key)
        doubts = _unknown_codes(con, key) + _compare_with_the_ecb(con)
        _accept(con, doubts, reason)
        revisions.revise_pairs(con, SOURCE)
        provider_rates.settle_home(con, key)
        if value(con, "SELECT count(*) FROM changed"):
            mark_for_publication(con)
        remarks = [_counts(con, key), *doubts, *_unchecked(con), *_uncrossed(con, key)]
    home.warehouse.publish()
    return remarks


def _counts(con: Connection, key: str) -> str:
    added, revised, removed = con.execute(
        """SELECT count(*) - count(old_rate), count(old_rate + new_rate), count(*) - count(new_rate)
        FROM changed"""
    ).fetchall()[0]
    gone = f", and removed {removed:,}" if removed else ""
    return f"Imported {key}: {added:,} new and {revised:,} revised rates{gone}."


def _uncrossed(con: Connection, key: str) -> list[str]:
    home = provider_rates.homes(con)[key]
    if not home:
        return [f"The rows of {key} share no currency, so only their own pairs convert."]
    query = """SELECT DISTINCT base || '/' || quote FROM incoming
        WHERE ? NOT IN (base, quote) ORDER BY 1"""
    pairs = some(column(con, query, home), LINES_NAMED)
    text = f"{key} crosses through {home}, so a row of {pairs} converts only its own pair."
    return [text] if pairs else []


def _stage(con: Connection, key: str, rows: Sequence[Row], replace: bool) -> None:
    """Make `incoming`, in which a repeated row is there once, and `outgoing`, which it replaces."""
    con.register("file_rows", pa.Table.from_pylist([row._asdict() for row in rows]))
    same_start = f"(as_of, {_PAIR}) IN (SELECT (as_of, {_PAIR}) FROM incoming)"
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE incoming AS
        SELECT {literal(key)} AS provider, as_of, base, quote, rate::DECIMAL(18, 10) AS rate,
            until::DATE AS until, base AS currency, min(line) AS line
        FROM file_rows GROUP BY ALL;
        CREATE OR REPLACE TEMP TABLE outgoing AS SELECT *, base AS currency FROM fx_provider_rates
        WHERE provider = {literal(key)} AND {"true" if replace else same_start}"""
    )


def _refuse_overlaps(con: Connection, key: str) -> None:
    """A pair has one rate on a day, in either direction."""
    after = f"""(
        SELECT as_of, base, quote, until, line FROM incoming UNION ALL
        SELECT as_of, base, quote, until, NULL FROM fx_provider_rates
        ANTI JOIN outgoing USING (provider, as_of, base, quote) WHERE provider = {literal(key)}
    )"""
    overlaps = con.execute(
        f"""SELECT base, quote, as_of, lag(line) OVER pair, line FROM {after}
        WINDOW pair AS (PARTITION BY {_PAIR} ORDER BY as_of, line)
        QUALIFY as_of <= lag(coalesce(until, as_of)) OVER pair
        ORDER BY as_of, base, quote LIMIT 1"""
    )
    for base, quote, day, *lines in overlaps.fetchall():
        both = " and ".join(f"line {line}" if line else f"a stored row of {key}" for line in lines)
        hint = "" if all(lines) else " A line replaces only the row with its own first day."
        raise UsageError(
            f"Nothing was imported: {both} each give {base}/{quote} a rate for {day}.{hint}"
        )
    days = f"SELECT sum(coalesce(until - as_of + 1, {provider_rates.OPEN_ROW_DAYS})) FROM {after}"
    if value(con, days) > MOST_DAYS:
        raise UsageError(
            f"Nothing was imported: the rates of {key} would hold for more than the limit of "
            f"{MOST_DAYS:,} days in all."
        )


def _unknown_codes(con: Connection, key: str) -> list[str]:
    """Make `unknown`: the first row of each code that is not in ISO 4217, and new to the name."""
    con.execute(
        """CREATE OR REPLACE TEMP TABLE unknown AS
        FROM (SELECT *, unnest([base, quote]) AS code FROM incoming)
        WHERE code NOT IN $1 AND code NOT IN (
            SELECT unnest([base, quote]) FROM fx_provider_rates WHERE provider = $2
        ) QUALIFY row_number() OVER (PARTITION BY code ORDER BY line) = 1""",
        [list(currencies.decimals()), key],
    )
    found = con.execute("SELECT line, code FROM unknown ORDER BY line").fetchall()
    lines = [f"Line {line}: {code} is no ISO 4217 code, and new to {key}." for line, code in found]
    return _first_few(lines)


def _first_few(lines: list[str]) -> list[str]:
    more = [f"And {len(lines) - LINES_NAMED:,} more."] if len(lines) > LINES_NAMED else []
    return lines[:LINES_NAMED] + more


def _compare_with_the_ecb(con: Connection) -> list[str]:
    """Make `compared`: each new rate, with the newest fixing up to its first day."""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE compared AS WITH ecb AS (FROM {views.fixings()}), new AS (
            FROM incoming ANTI JOIN outgoing USING (as_of, base, quote, rate)
        ), crossed AS (
            SELECT new.*, fixing,
                priced.rate_per_eur::DOUBLE / unit.rate_per_eur::DOUBLE AS ecb_cross
            FROM new ASOF LEFT JOIN (SELECT DISTINCT as_of AS fixing FROM fx_rates)
                ON new.as_of >= fixing
            LEFT JOIN ecb unit ON (unit.as_of, unit.currency) = (fixing, base)
            LEFT JOIN ecb priced ON (priced.as_of, priced.currency) = (fixing, quote)
        )
        SELECT *, rate / ecb_cross - 1 AS distance, abs(1 / rate / ecb_cross - 1) AS inverse, CASE
            WHEN abs(distance) > {FAR_IF_INVERTED} AND inverse <= {NEAR} THEN 'inverted'
            WHEN abs(distance) > {OFF_NEAR_PARITY} AND inverse * {TIMES_NEARER} <= abs(distance)
                THEN 'inverted'
            WHEN abs(distance) > {FAR} THEN 'far_from_ecb' END AS rule
        FROM crossed"""
    )
    doubtful = con.execute(
        """SELECT line, base, rate::DOUBLE, quote, distance, ecb_cross, fixing, rule FROM compared
        WHERE rule IS NOT NULL ORDER BY line"""
    ).fetchall()
    lines = [
        f"Line {line}: 1 {base} = {rate:.12g} {quote} is {distance:+.0%} from the ECB's "
        f"{cross:.6g} of {fixing}{', and looks inverted' if rule == 'inverted' else ''}."
        for line, base, rate, quote, distance, cross, fixing, rule in doubtful
    ]
    return _first_few(lines)


def _accept(con: Connection, doubts: list[str], reason: str | None) -> None:
    """A doubtful row loads only with a reason, which is kept."""
    if doubts and not reason:
        advice = f"If these rates are right, say why with {remedies.option('reason')}."
        raise FxError("\n".join(["Nothing was imported.", *doubts, advice]))
    con.execute(
        """INSERT INTO fx_acceptances BY NAME SELECT *, ? AS reason, ? AS accepted_at FROM (
            SELECT as_of, rule AS rules, currency, provider, rate FROM compared
            WHERE rule IS NOT NULL
            UNION ALL SELECT as_of, 'unknown_code', code, provider, rate FROM unknown
        )""",
        [reason, calendar.utc()],
    )


def _unchecked(con: Connection) -> list[str]:
    query = "SELECT DISTINCT base || '/' || quote FROM compared WHERE ecb_cross IS NULL ORDER BY 1"
    pairs = some(column(con, query), LINES_NAMED)
    return (
        [f"No stored fixing could be compared with some or all rates of {pairs}."] if pairs else []
    )
