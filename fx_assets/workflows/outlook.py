"""The newest forecast in fx.duckdb, and what a reader should know before relying on it."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from fx_assets.rates import calendar
from fx_assets.settings import Settings
from fx_assets.warehouse import lookups
from fx_assets.warehouse.published import Connection


@dataclass(frozen=True)
class Outlook:
    as_of: date
    model_version: int
    # The rows of fx_forecasts, one for each currency.
    rows: list[dict[str, Any]]
    warnings: tuple[str, ...]


def newest(con: Connection, settings: Settings) -> Outlook:
    rows = lookups.next_forecast(con, settings.base)
    stale = calendar.staleness(rows[0]["as_of"], settings.due())
    return Outlook(rows[0]["as_of"], rows[0]["model_version"], rows, (stale,) if stale else ())
