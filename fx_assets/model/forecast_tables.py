"""The model's tables: the training set, the forecasts and the drift report."""

from datetime import date
from typing import TYPE_CHECKING, Any

from fx_assets.errors import UsageError
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, frame, mark_for_publication, stage, value

if TYPE_CHECKING:
    import pandas as pd


def rates_per(con: Connection, base: str) -> "pd.DataFrame":
    """as_of, currency and rate in units per base, for every other currency."""
    rebased = views.rebased(base, "fx_rates")
    query = f"SELECT as_of, currency, rate FROM {rebased} WHERE currency <> ?"
    rates = frame(con, f"{query} ORDER BY as_of, currency", base)
    if rates.empty and value(con, "SELECT count(*) FROM fx_rates"):
        raise UsageError(f"No stored fixing has a rate for {base}, so it cannot be the base.")
    return rates


def model_rates(con: Connection, base: str) -> "pd.DataFrame":
    from fx_assets.model.returns import wide

    return wide(rates_per(con, base))


def extra_rates(con: Connection, base: str, codes: list[str] | None = None) -> "pd.DataFrame":
    """As `model_rates`. A change of unit is no move, so a currency's history starts anew there."""
    from fx_assets.model.returns import wide

    query = """
        SELECT as_of, own.currency, own.rate_per_eur::DOUBLE / home.rate_per_eur::DOUBLE AS rate
        FROM fx_extra_rates own JOIN fx_rates home USING (as_of)
        WHERE home.currency = $1 AND own.currency <> $1 AND NOT EXISTS (
            FROM fx_unit_changes changed
            WHERE changed.currency = own.currency AND changed.as_of > own.as_of
        ) AND ($2::VARCHAR[] IS NULL OR own.currency IN $2::VARCHAR[])"""
    return wide(frame(con, query, base, codes))


def count_fixings(con: Connection, base: str) -> int:
    return int(value(con, "SELECT count(*) FROM fx_rates WHERE currency = ?", base))


def newest_fixing(con: Connection, base: str) -> date | None:
    newest: date | None = value(con, "SELECT max(as_of) FROM fx_rates WHERE currency = ?", base)
    return newest


def store_training_set(con: Connection, rates: "pd.DataFrame", base: str) -> None:
    stage(con, "training_set", rates.assign(base=base))
    con.execute("DELETE FROM training_set WHERE base = ?", [base])
    con.execute("INSERT INTO training_set FROM incoming")


def training_set(con: Connection, base: str) -> "pd.DataFrame":
    return frame(con, "SELECT as_of, currency, rate FROM training_set WHERE base = ?", base)


def first_without_forecast(con: Connection, base: str, champion_since: date) -> date | None:
    """The first fixing that lacks a forecast: after the last one, or in the champion's time."""
    first: date | None = value(
        con,
        """WITH made AS (SELECT DISTINCT as_of FROM fx_forecasts WHERE base = $1)
        SELECT min(as_of) FROM fx_rates ANTI JOIN made USING (as_of)
        WHERE currency = $1 AND as_of >= least($2, (SELECT max(as_of) FROM made))""",
        base,
        champion_since,
    )
    return first


def add(con: Connection, forecasts: "pd.DataFrame", base: str) -> None:
    """Store the new forecasts. Only the one from the newest fixing, which is open, is replaced."""
    stage(con, "fx_forecasts", forecasts)
    # Should the rates ever be behind the forecasts, their newest fixing's forecast stays closed.
    open_rows = """base = $1 AND as_of = $2 AND $2 IN (SELECT as_of FROM incoming)
        AND $2 = (SELECT max(as_of) FROM fx_forecasts WHERE base = $1)"""
    outdated = f"EXISTS (FROM fx_forecasts WHERE {open_rows} EXCEPT FROM incoming)"
    con.execute(
        f"DELETE FROM fx_forecasts WHERE {open_rows} AND {outdated}",
        [base, newest_fixing(con, base)],
    )
    new = "FROM incoming ANTI JOIN fx_forecasts USING (base, as_of, currency)"
    if value(con, f"INSERT INTO fx_forecasts {new}"):
        mark_for_publication(con)


def made(con: Connection, base: str, since: date) -> "pd.DataFrame":
    query = "FROM fx_forecasts WHERE base = ? AND as_of >= ? ORDER BY as_of, currency"
    return frame(con, query, base, since)


def newest_forecast(con: Connection, base: str) -> list[dict[str, Any]]:
    query = "FROM fx_forecasts WHERE base = ? QUALIFY as_of = max(as_of) OVER () ORDER BY currency"
    names = con.table("fx_forecasts").columns
    return [dict(zip(names, row, strict=True)) for row in con.execute(query, [base]).fetchall()]


def recent_outcomes(con: Connection, base: str, fixings: int) -> "pd.DataFrame":
    """The outcomes of the last target days that have been fixed."""
    query = f"""SELECT model_version, as_of, target_day, currency, sigma, move, broke
        FROM ({views.FORECAST_OUTCOMES}) WHERE base = ? AND move IS NOT NULL
        QUALIFY dense_rank() OVER (ORDER BY target_day DESC) <= ?"""
    return frame(con, query, base, fixings)


def model_inputs(con: Connection) -> int:
    return int(value(con, "SELECT model_inputs FROM meta"))


def store_report(con: Connection, base: str, inputs: int, report: str) -> None:
    con.execute("DELETE FROM drift_report WHERE base = ?", [base])
    con.execute("INSERT INTO drift_report VALUES (?, ?, ?)", [base, inputs, report])
    mark_for_publication(con)
