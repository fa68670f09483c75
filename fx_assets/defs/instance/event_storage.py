"""Dagster's SQLite event log, in its stock format, written a batch at a time.

This extends private API, so it runs only on the releases in patches.py. A parity test holds it to
the stock class.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import sqlalchemy as db
from dagster import DagsterEventType, EventLogEntry
from dagster._core.storage.event_log import SqliteEventLogStorage

from fx_assets.defs.instance import run_files
from fx_assets.defs.instance.run_files import BUSY_SECONDS, INDEX, LARGE_PAGES, SMALL_PAGES

BATCH_SIZE = 2000
_PER_PARTITION = {
    DagsterEventType.ASSET_MATERIALIZATION,
    DagsterEventType.ASSET_MATERIALIZATION_PLANNED,
}
_INSERT_EVENTS = """
    INSERT INTO event_logs
        (run_id, event, dagster_event_type, timestamp, step_key, asset_key, partition)
    VALUES (:run_id, :event, :dagster_event_type, :timestamp, :step_key, :asset_key, :partition)"""
_INSERT_TAGS = """
    INSERT INTO asset_event_tags (event_id, asset_key, key, value, event_timestamp)
    VALUES (?, ?, ?, ?, ?)"""


@lru_cache(maxsize=32)
def engine(url: str) -> db.Engine:
    """Kept for its compiled statements. Connections still close: the UI watches for that write."""
    return db.create_engine(url, poolclass=db.NullPool, connect_args={"timeout": BUSY_SECONDS})


def idle_connection(path: Path) -> sqlite3.Connection:
    """While this is open, closing another does not copy the write-ahead log into the file."""
    connection = sqlite3.connect(path, BUSY_SECONDS, check_same_thread=False)
    connection.execute("PRAGMA schema_version").fetchall()
    return connection


def _subject(event: EventLogEntry) -> Any:
    """The materialization, or the plan of one."""
    data = event.get_dagster_event().event_specific_data
    return getattr(data, "materialization", data)


def _apart_from_day_and_time(event: EventLogEntry) -> object:
    inner, subject = event.get_dagster_event(), _subject(event)
    lineage = getattr(inner.event_specific_data, "asset_lineage", None)
    entry = event._replace(timestamp=0, dagster_event=None)
    return (
        entry,
        inner._replace(event_specific_data=None),
        subject._replace(partition=None),
        lineage,
    )


class BatchedEventLogStorage(SqliteEventLogStorage):
    def __init__(self, base_dir: str) -> None:
        super().__init__(base_dir)
        self.folder = Path(base_dir).resolve()
        self._idle = idle_connection(self.folder / INDEX)

    def dispose(self) -> None:
        super().dispose()
        self._idle.close()

    def expect(self, run_id: str, days: int) -> None:
        """Make the run's file, if it has none, with pages that suit the events of so many days."""
        page_size = LARGE_PAGES if days > 100 else SMALL_PAGES
        run_files.require(Path(self.path_for_shard(run_id)), page_size)

    def store_event_batch(self, events: Sequence[EventLogEntry]) -> None:
        batched = [event for event in events if event.dagster_event_type in _PER_PARTITION]
        if batched:
            self._store_all_or_none(batched)
        # Dagster stores a batch again if this raises, so what is committed must not be retried.
        for event in events:
            if event.dagster_event_type not in _PER_PARTITION:
                self.store_event(event)

    def _store_all_or_none(self, events: Sequence[EventLogEntry]) -> None:
        # Events that differ only in day and time share their tags, and most of their text.
        groups = [list(alike) for _, alike in groupby(events, _apart_from_day_and_time)]
        rows = [row for alike in groups for row in self._rows(alike)]
        # Both transactions stay open until every statement has worked.
        with ExitStack() as transactions:
            # Events without a run are only ever read from the index.
            if run_id := events[0].run_id:
                self.expect(run_id, len(rows))
                run = transactions.enter_context(self._connect(run_id))
                run.exec_driver_sql(_INSERT_EVENTS, rows)
            index = transactions.enter_context(self.index_connection())
            index.exec_driver_sql(_INSERT_EVENTS, rows)
            # Ids are consecutive, as this transaction is the only writer.
            last_id = index.exec_driver_sql("SELECT last_insert_rowid()").scalar_one()
            stored = zip(range(last_id - len(rows) + 1, last_id + 1), rows, strict=True)
            tags, newest = [], {}
            for alike in groups:
                shared = self._tags_for_asset_event(alike[0]).items()
                for event_id, row in islice(stored, len(alike)):
                    tags += [(event_id, row["asset_key"], *tag, row["timestamp"]) for tag in shared]
                newest[event_id] = (row["asset_key"], row["dagster_event_type"]), alike[-1]
            if tags:
                index.exec_driver_sql(_INSERT_TAGS, tags)
            # Each event overwrites its asset's summary, so only the last of a kind matters.
            for _, of_a_kind in groupby(newest.items(), lambda item: item[1][0]):
                *_, (event_id, (_, event)) = of_a_kind
                self._store_asset_event(index, event, event_id)

    def _rows(self, alike: Sequence[EventLogEntry]) -> Iterator[dict[str, Any]]:
        """Serializing is most of the cost, so it is done for the first event alone."""
        template: dict[str, Any] = {}
        fields: tuple[str, ...] = ()
        for event in alike:
            partition = _subject(event).partition
            own = (f'"partition": {json.dumps(partition)}', f'"timestamp": {event.timestamp!r}')
            if fields:
                text = template["event"].replace(fields[0], own[0]).replace(fields[1], own[1])
                row = template | {"event": text, "partition": partition}
            else:
                row = template = self._event_to_row(event)
                fields = own if all(row["event"].count(field) == 1 for field in own) else ()
            stored_at = datetime.fromtimestamp(event.timestamp, UTC).replace(tzinfo=None)
            yield row | {"timestamp": stored_at.isoformat(" ", "microseconds")}

    @contextmanager
    def _connect(self, shard: str) -> Iterator[db.Connection]:
        path = Path(self.path_for_shard(shard))
        if path.name != INDEX:
            run_files.require(path, SMALL_PAGES)
        with engine(self.conn_string_for_shard(shard)).begin() as connection:
            yield connection
