"""Answers from fx.duckdb for the commands that only read. No pandas, so that they start fast."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from fx_assets.errors import FxError
from fx_assets.rates import calendar
from fx_assets.rates.health import Health
from fx_assets.warehouse.sql import Connection, column, value


@dataclass(frozen=True)
class Conversion:
    amount: float
    rate: float
    # None only for equal currencies on a day without a fixing.
    as_of: date | None


def convert(
    con: Connection, health: Health, amount: float, origin: str, target: str, day: date
) -> Conversion:
    rate = value(con, "SELECT fx_convert(1, ?, ?, ?)", origin, target, day)
    if rate is None:
        raise FxError(_why_not(con, health, (origin, target), day))
    as_of = value(con, "SELECT as_of FROM fx_rates_daily WHERE day = ? LIMIT 1", day)
    return Conversion(amount * rate, rate, as_of)


def _why_not(con: Connection, health: Health, codes: tuple[str, str], day: date) -> str:
    if day < calendar.FIRST_DAY:
        return f"There is no rate for {day}: the ECB's first fixing is {calendar.FIRST_DAY}."
    fixing = day if calendar.is_open(day) else calendar.open_days_before(day, 1)[0]
    quoted = {
        code: column(con, "SELECT as_of FROM fx_rates WHERE currency = ? ORDER BY 1", code)
        for code in (*codes, "EUR")
    }
    if fixing not in quoted["EUR"] and fixing in health.held:
        return f"There is no rate for {day}: the fixing of {fixing} is held; see fx_quarantine."
    for code in codes:
        if not quoted[code]:
            return f"{code} is an unknown code: no stored fixing has a rate for it."
    if fixing > health.provider.last_due(health.now):
        return f"There is no rate for {day}: the fixing of {fixing} is not yet published."
    if fixing > quoted["EUR"][-1]:
        return (
            f"There is no rate for {day}: its fixing is not yet published here. "
            f"The newest is {quoted['EUR'][-1]}; run `fx-assets sync`."
        )
    if fixing not in quoted["EUR"]:
        return (
            f"There is no rate for {day}: the fixing of {fixing} is missing; run `fx-assets sync`."
        )
    code = next(code for code in codes if fixing not in quoted[code])
    if any(gap.currency == code for gap in health.gaps(fixing, fixing)):
        return f"{code} has no rate for {day}: the fixing of {fixing} is incomplete."
    first, last = quoted[code][0], quoted[code][-1]
    if fixing > last:
        return f"{code} is discontinued: its last fixing is {last}."
    if fixing < first:
        return f"{code} has no rate for {day}: its first fixing is {first}."
    return f"{code} has no rate for {day}: the ECB did not quote it on {fixing}."


def next_forecast(con: Connection, base: str) -> list[dict[str, Any]]:
    result = con.execute(
        """FROM fx_forecasts WHERE base = ? QUALIFY as_of = max(as_of) OVER () ORDER BY currency""",
        [base],
    )
    names = [name for name, *_ in result.description]
    rows = [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    if not rows:
        raise FxError(
            f"There are no forecasts in {base}: run `fx-assets sync` with FX_BASE={base}."
        )
    return rows
