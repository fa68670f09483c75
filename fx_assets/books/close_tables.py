"""Closed months. What only reads works on the warehouse and on fx.duckdb alike."""

import hashlib
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from fx_assets.books import closes, imported_fixings
from fx_assets.books.closes import Change, Close, Key
from fx_assets.books.periods import Fixing, PeriodRate
from fx_assets.calendar import Span
from fx_assets.providers import ECB, LEGAL, find, per_euro
from fx_assets.warehouse import no_fixings, provider_rates, views
from fx_assets.warehouse.sql import Connection, literal, mark_for_publication

# The versions of a close. An entity has one close of a month, whose base a reopening may change.
_VERSIONS = "month = $1 AND coalesce(entity, '') = $3 AND (base = $2 OR entity IS NOT NULL)"
# What a close was given a reason for, as the rules of fx_acceptances.
NO_CLOSING_RATE, NEW_TERMS = "no_closing_rate", "new_terms"


class Standing(NamedTuple):
    """A close that has not been reopened, without its figures."""

    key: Key
    version: int
    year_start: date
    provider: str | None


def published_fixings(con: Connection, first: date, last: date) -> list[Fixing]:
    query = f"""SELECT as_of, currency, rate_per_eur, provider FROM {views.fixings()}
        WHERE as_of BETWEEN ? AND ? ORDER BY ALL"""
    return [Fixing(*row) for row in con.execute(query, [first, last]).fetchall()]


def extents(con: Connection, rates: str) -> dict[str, Span]:
    """The first and the last `as_of` of each `currency` in a subquery."""
    query = f"SELECT currency, min(as_of), max(as_of) FROM {rates} GROUP BY currency"
    return {code: (first, last) for code, first, last in con.execute(query).fetchall()}


def standing(con: Connection) -> list[Standing]:
    """The oldest month is first."""
    rows = con.execute(
        """SELECT DISTINCT month, base, coalesce(entity, ''), version, year_start, named_provider
        FROM fx_close_history WHERE reopened_at IS NULL ORDER BY ALL"""
    )
    return [Standing(Key(*row[:3]), *row[3:]) for row in rows.fetchall()]


def versions(con: Connection, key: Key) -> list[Close]:
    """Oldest first, so the last one stands. There are none if the month is open."""
    headers = con.execute(
        f"""SELECT DISTINCT base, version, year_start, closed_at, digest, reopened_at,
            reopen_reason, named_provider
        FROM fx_close_history WHERE {_VERSIONS} ORDER BY version""",
        key,
    ).fetchall()
    found, one = [], f"{_VERSIONS} AND version = $4"
    for base, version, year_start, closed_at, *rest in headers:
        rates = con.execute(
            f"""SELECT {", ".join(PeriodRate._fields)} FROM fx_close_history WHERE {one}
            ORDER BY currency, period""",
            [*key, version],
        ).fetchall()
        fixings = con.execute(
            f"SELECT {', '.join(Fixing._fields)} FROM fx_close_fixings WHERE {one} ORDER BY ALL",
            [*key, version],
        ).fetchall()
        figures = list(map(PeriodRate._make, rates)), list(map(Fixing._make, fixings))
        own = key._replace(base=base)
        found.append(Close(*own, version, year_start, closed_at, *figures, *rest))
    return found


def store(con: Connection, close: Close, reopen_reason: str | None) -> None:
    """Add a version. The one that stood is kept, with the reason for reopening it."""
    import pyarrow as pa

    con.execute(
        f"""UPDATE fx_close_history SET reopened_at = $4, reopen_reason = $5
        WHERE {_VERSIONS} AND reopened_at IS NULL""",
        [*close.key, close.closed_at, reopen_reason],
    )
    con.register("new_rates", pa.Table.from_pylist([rate._asdict() for rate in close.rates]))
    con.register("new_fixings", pa.Table.from_pylist([row._asdict() for row in close.fixings]))
    key = [*close.key, close.version]
    named = "$1 AS month, $2 AS base, nullif($3, '') AS entity, $4 AS version"
    con.execute(
        f"""INSERT INTO fx_close_history BY NAME
        SELECT *, {named}, $5 AS year_start, $6 AS closed_at, $7 AS digest, $8 AS named_provider
        FROM new_rates""",
        [*key, close.year_start, close.closed_at, close.digest, close.provider],
    )
    con.execute(f"INSERT INTO fx_close_fixings BY NAME SELECT *, {named} FROM new_fixings", key)
    mark_for_publication(con)


def changes(con: Connection, among: Sequence[Standing] | None = None) -> dict[Key, list[Change]]:
    """The fixings that have changed under the closes that stand, or under some of them.

    The newest month is first.
    """
    among = standing(con) if among is None else among
    fetched = [close for close in among if find(close.provider or ECB.name)]
    imported = [close for close in among if not find(close.provider or ECB.name)]
    found = _changes_of_fetched(con, fetched) if fetched else {}
    found |= _changes_of_imported(con, imported) if imported else {}
    return dict(sorted(found.items(), reverse=True))


def _changes_of_imported(con: Connection, among: Sequence[Standing]) -> dict[Key, list[Change]]:
    touched = con.execute(
        f"""SELECT DISTINCT month, base, coalesce(entity, '') FROM fx_close_history JOIN (
            SELECT provider AS named_provider, max(changed_at) AS changed_at FROM (
                SELECT provider, loaded_at AS changed_at FROM {provider_rates.imported()}
                UNION ALL SELECT provider, revised_at FROM {provider_rates.imported("fx_revisions")}
            ) GROUP BY provider
        ) USING (named_provider) WHERE reopened_at IS NULL AND changed_at >= closed_at"""
    ).fetchall()
    found = {}
    for key in {close.key for close in among}.intersection(map(Key._make, touched)):
        close = versions(con, key)[-1]
        # A currency that was added after a close changes none of its figures.
        codes = {fixing.currency for fixing in close.fixings}
        present = imported_fixings.read(con, str(close.provider), key.base, close.span, codes)
        if changed := closes.changes(close.fixings, present):
            found[key] = changed
    return found


def _changes_of_fetched(con: Connection, among: Sequence[Standing]) -> dict[Key, list[Change]]:
    rows = ", ".join(
        f"""({number}, DATE '{key.month}', '{key.base}', {literal(key.entity)}, {version},
            DATE '{year_start}', '{provider or ECB.name}')"""
        for number, (key, version, year_start, provider) in enumerate(among)
    )
    changed = con.execute(
        f"""WITH standing(number, month, base, entity, version, year_start, named) AS (
            VALUES {rows}
        ), closed AS (
            SELECT number, as_of, coalesce(pair, currency) AS series, provider,
                coalesce(rate_per_eur, rate) AS figure
            FROM (SELECT * REPLACE (coalesce(entity, '') AS entity) FROM fx_close_fixings)
            JOIN standing USING (month, base, entity, version)
            WHERE pair IS DISTINCT FROM currency || '/' || currency
        ), published AS (
            SELECT '{ECB.name}' AS named, as_of, currency AS series, rate_per_eur AS figure,
                provider
            FROM {views.fixings()}
            UNION ALL SELECT provider, as_of, base || '/' || quote, rate, provider
            FROM {provider_rates.fetched()} WHERE provider IN (SELECT named FROM standing)
        ), current AS (
            FROM standing JOIN published USING (named)
            WHERE as_of BETWEEN year_start AND last_day(month)
            -- Another provider's currency that was added after a close changes none of its figures.
            AND (
                provider IN ('ECB', 'file')
                OR (number, series) IN (SELECT DISTINCT (number, series) FROM closed)
            )
        )
        SELECT number, as_of, series, closed.figure, current.figure
        FROM closed FULL JOIN current USING (number, as_of, series)
        WHERE closed.figure IS DISTINCT FROM current.figure AND closed.provider IS DISTINCT FROM ?
        ORDER BY ALL""",
        [LEGAL],
    )
    found: dict[Key, list[Change]] = {}
    for number, *change in changed.fetchall():
        found.setdefault(among[number].key, []).append(Change(*change))
    return found


def notices_of_changes(con: Connection) -> dict[str, str]:
    """A text for each close whose fixings have changed, under a key for each state of them."""
    found, version = {}, {close.key: close.version for close in standing(con)}
    for key, changed in changes(con).items():
        state = hashlib.sha256(repr(changed).encode()).hexdigest()[:16]
        name = f"{key.month} {key.base} {version[key]} {state} {key.entity}".strip()
        found[name] = closes.describe({key: changed})
    return found


def accept(con: Connection, close: Close, rule: str, reason: str, code: str) -> None:
    """Keep the reason for closing without a currency's closing rate, or on new terms."""
    con.execute(
        """INSERT INTO fx_acceptances (as_of, reason, rules, accepted_at, currency, provider)
        VALUES (?, ?, ?, ?, ?, ?)""",
        [close.fixings[-1].as_of, reason, rule, close.closed_at, code, _key_in_records(close)],
    )


def _key_in_records(close: Close) -> str | None:
    provider = find(close.provider or ECB.name)
    return provider.key_in_records if provider else close.provider


def records(con: Connection, close: Close) -> dict[str, list[Any]]:
    """What was done to the fixings of a close. Each row ends with its time."""
    own = [_key_in_records(close) or ECB.name]
    held_by = [close.provider] if close.provider else [each.name for each in per_euro()]

    def rows(query: str, providers: list[str]) -> list[Any]:
        wanted = "as_of BETWEEN ? AND ? AND coalesce(provider, 'ECB') IN ?"
        return con.execute(
            f"{query} WHERE {wanted} ORDER BY ALL", [*close.span, providers]
        ).fetchall()

    return {
        "Revisions": rows(
            """SELECT as_of, coalesce(base || '/' || quote, currency),
                coalesce(old_rate_per_eur, old_rate), coalesce(new_rate_per_eur, new_rate),
                old_source, new_source, revised_at FROM fx_revisions""",
            own,
        ),
        "Held rates": rows(
            "SELECT as_of, currency, value, rule, detail, held_at FROM fx_quarantine", held_by
        ),
        "Acceptances": rows(
            f"""SELECT as_of, reason, concat_ws(': ', currency, rules), accepted_at
            FROM fx_acceptances ANTI JOIN (
                -- What was given to another company's close is none of this one's business.
                SELECT closed_at AS accepted_at, unnest({[NO_CLOSING_RATE, NEW_TERMS]}) AS rules
                FROM fx_close_history WHERE coalesce(entity, '') <> {literal(close.entity)}
            ) USING (accepted_at, rules)""",
            own,
        ),
        "Days without a fixing": rows(
            f"SELECT as_of, reason, recorded_at FROM {no_fixings.STANDING}", own
        ),
    }
