"""What a national bank's rates are compared with: the ECB's crosses, and its own last answers."""

from datetime import date
from typing import TYPE_CHECKING

import pandas as pd

from fx_assets import calendar, remedies
from fx_assets.alerts import notices
from fx_assets.errors import some
from fx_assets.providers import Provider
from fx_assets.rates.gate import bank_rates, single_rates
from fx_assets.rates.sources.ecb import Bundled
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    from fx_assets.rates.kinds.bank import Bank

RUNS_NAMED = 10


def findings(con: Connection, kind: "Bank", rates: pd.DataFrame) -> single_rates.Found:
    if rates.empty:
        return iter(())
    said = answers(con, kind, rates["as_of"].min().date())
    return single_rates.judge(kind.provider, with_crosses(con, kind.provider, rates), said)


def with_crosses(con: Connection, bank: Provider, rates: pd.DataFrame) -> pd.DataFrame:
    first = rates["as_of"].min().date() - calendar.LONGEST_BREAK
    last = rates["as_of"].max().date()
    per_euro = _per_euro(con, first, last, [bank.home, *rates["currency"].unique()])
    crosses = per_euro.div(per_euro[bank.home], axis="index")
    return bank_rates.with_crosses(rates, 1 / crosses if bank.prices_in_home else crosses)


def _per_euro(con: Connection, first: date, last: date, codes: list[str]) -> pd.DataFrame:
    """The stored fixings. The bundled ones fill in, so it does not matter which loads first."""
    rows = sql.frame(
        con,
        """SELECT as_of, currency, rate_per_eur::DOUBLE AS rate FROM fx_rates
        WHERE as_of BETWEEN ? AND ? AND (currency IN ? OR currency = 'EUR')""",
        *(first, last + calendar.LONGEST_BREAK, codes),
    )
    table = rows.pivot(index="as_of", columns="currency", values="rate")
    lacking = pd.to_datetime(calendar.open_days(first, last)).difference(list(table.index))
    for quotes in Bundled().fetch(lacking[0].date(), lacking[-1].date()) if len(lacking) else ():
        bundled = quotes[quotes["as_of"].isin(lacking)]
        wide = bundled.pivot(index="as_of", columns="currency", values="quote").astype(float)
        table = pd.concat([table, wide.assign(EUR=1.0)]) if len(table) else wide.assign(EUR=1.0)
    return table.sort_index().reindex(columns=sorted(set(codes))).astype(float)


def answers(con: Connection, kind: "Bank", since: date) -> bank_rates.Answers:
    """From each day's last answer, which has the dollar whether or not that is loaded."""
    latest = f"""id IN (
        SELECT arg_max(id, seen) FROM answers WHERE provider = '{kind.provider.name}'
            AND state = 'in force'
            AND as_of >= '{since - 2 * calendar.LONGEST_BREAK}' GROUP BY as_of
    )"""
    quotes = sql.frame(
        con,
        f"""SELECT as_of, currency, min(try_cast(quote AS DOUBLE)) AS rate
        FROM {kind.quotes(latest)} GROUP BY ALL""",
    )
    return bank_rates.answers(quotes.pivot(index="as_of", columns="currency", values="rate"))


def review(con: Connection, kind: "Bank") -> str | None:
    """Tell once of the stored rates that the gate would hold now. They stay as they are."""
    bank = kind.provider
    rates = sql.frame(
        con,
        f"""SELECT as_of, currency, rate::DOUBLE AS rate, false AS trusted,
            (as_of, currency, rate::DOUBLE) IN (
                SELECT (as_of, currency, rate) FROM fx_acceptances
                WHERE provider = ? AND rate IS NOT NULL
            ) AS accepted
        FROM {kind.stored()} ORDER BY currency, as_of""",
        bank.name,
    )
    con.execute("DELETE FROM unreviewed WHERE provider = ?", [bank.name])
    sql.mark_for_publication(con)
    if rates.empty:
        return None
    said = answers(con, kind, bank.first_day)
    labels = [label for label, _ in bank_rates.judge(with_crosses(con, bank, rates), said)]
    if not labels:
        return None
    days = rates.loc[labels].groupby("currency")["as_of"]
    named = [f"{code} on {calendar.describe(own.dt.date)}" for code, own in days]
    again = remedies.ask_again(bank.named("load"), rates.loc[labels, "as_of"].min().date())
    text = (
        f"{bank.label}: {len(labels):,} stored rates would now be held, as too far from the ECB's "
        f"crosses or as frozen: {some(named, RUNS_NAMED, '; ')}. They stay in use. Compare them "
        f"with the bank's own figures. To take any corrections: {again}."
    )
    notices.add(con, notices.Kind.DOUBTFUL, text)
    return text
