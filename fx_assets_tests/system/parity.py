"""Holding a home's event log to what the stock class makes of the same events."""

import sqlite3
from contextlib import closing

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage

from fx_assets.defs.instance import open_instance

# Without ids, which depend on how parallel runs interleave.
INDEXED = """
    SELECT run_id, dagster_event_type, e.asset_key, partition, timestamp, key, value
    FROM event_logs e LEFT JOIN asset_event_tags t ON t.event_id = e.id
    WHERE run_id <> '' ORDER BY 1, 2, 3, 4, 5, 6"""


def answers(storage):
    with closing(sqlite3.connect(storage.path_for_shard("index"))) as index:
        rows = index.execute(INDEXED).fetchall()
    keys = [dg.AssetKey(name) for name in ("raw_rates", "validated_rates", "fx_rates")]
    return rows, [storage.get_materialized_partitions(key) for key in keys]


def assert_parity_with_stock(home, scratch):
    stock = SqliteEventLogStorage(str(scratch / "stock"))
    with open_instance(home) as instance:
        for run in instance.get_runs(ascending=True):
            for event in instance.all_logs(run.run_id):
                stock.store_event(event)
        rows, partitions = answers(instance.event_log_storage)
    assert (rows, partitions) == answers(stock)
    assert all(partitions)
