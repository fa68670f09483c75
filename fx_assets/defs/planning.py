"""The loads that a home needs, for `sync` and the catch-up sensor alike."""

from collections.abc import Set
from datetime import date, timedelta
from typing import Any

import dagster as dg

from fx_assets.defs.rates import partitions
from fx_assets.defs.resources import Home
from fx_assets.rates import calendar, catch_up
from fx_assets.sources.ecb import Bundled
from fx_assets.warehouse import ledger

# Failing a longer run wastes seconds, as each of its days was announced in the event log.
LONG_RUN = timedelta(days=366)


def read_ledger(fx: Home) -> catch_up.Ledger:
    with fx.warehouse.transaction() as con:
        return ledger.read(con)


def reach(fx: Home, source: str, due: date) -> calendar.Span:
    """The days that a source is expected to have. A file that is a night behind is late."""
    first, last = fx.source(source).coverage() or (calendar.FIRST_DAY, due)
    return max(first, calendar.FIRST_DAY), min(last, due) if source == "bundled" else due


def loads(
    instance: dg.DagsterInstance,
    days: catch_up.Ledger,
    span: calendar.Span,
    source: str,
    ask: Set[date] = frozenset(),
) -> list[catch_up.Load]:
    planned = catch_up.plan(days, partitions.green_days(instance), *span, ask)
    return [part for load in planned for part in apart_from_network(load, source)]


def apart_from_network(load: catch_up.Load, source: str) -> list[catch_up.Load]:
    """The bundled years get their own run, so that a dead network cannot fail them."""
    if source == "auto" and load.fetch and load.last - load.first > LONG_RUN:
        _, end = Bundled().coverage()
        if load.first + LONG_RUN < end < load.last:
            return [load._replace(last=end), load._replace(first=end + calendar.ONE_DAY)]
    return [load]


def run_config(load: catch_up.Load, source: str | None = None) -> dict[str, Any]:
    return {"ops": {"raw_rates": {"config": {"fetch": load.fetch, "source": source}}}}
