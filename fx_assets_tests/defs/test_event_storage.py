import sqlite3
from contextlib import closing

import dagster as dg
import pytest
from dagster._core.storage.event_log import SqliteEventLogStorage

from fx_assets.defs import partitions
from fx_assets.defs.instance.event_storage import BatchedEventLogStorage

# These are the time of the insert, or computed on first use.
UNSTABLE = {"create_timestamp", "migration_completed", "cached_status_data"}


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        schema = sorted(db.execute("SELECT type, name, sql FROM sqlite_master"), key=str)
        db.row_factory = lambda cursor, row: {
            name: cell
            for (name, *_), cell in zip(cursor.description, row, strict=True)
            if name not in UNSTABLE
        }
        tables = [name for kind, name, _ in schema if kind == "table"]
        return schema, {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in tables}


@pytest.fixture
def recorded(server, materialize, monkeypatch):
    """The calls that a long good run and a failed one make on the storage."""
    calls, nested = [], []

    def record(method):
        original = getattr(BatchedEventLogStorage, method)

        def recording(self, argument):
            if not nested:
                calls.append((method, argument))
            nested.append(method)
            original(self, argument)
            nested.pop()

        patch.setattr(BatchedEventLogStorage, method, recording)

    with monkeypatch.context() as patch:
        record("store_event")
        record("store_event_batch")
        assert materialize("2024-01-01", "2024-03-05").success
        server.edit("2024-03-07", INR="0")
        assert not materialize("2024-03-04", "2024-03-08").success
    return calls


@pytest.mark.slow
def test_it_writes_the_same_rows_as_the_stock_class(recorded, tmp_path):
    for kind in (SqliteEventLogStorage, BatchedEventLogStorage):
        storage = kind(str(tmp_path / kind.__name__))
        for method, argument in recorded:
            getattr(storage, method)(argument)
    files = [path.name for path in (tmp_path / "SqliteEventLogStorage").glob("*.db")]
    assert len(files) == 3
    for name in files:
        ours = dump(tmp_path / "BatchedEventLogStorage" / name)
        assert ours == dump(tmp_path / "SqliteEventLogStorage" / name)
        assert ours[1]["event_logs"]


def test_a_batch_that_fails_leaves_nothing_for_dagsters_retry_to_double(recorded, tmp_path):
    batch = next(events for method, events in recorded if method == "store_event_batch")
    storage = BatchedEventLogStorage(str(tmp_path / "failing"))
    storage._store_asset_event = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        storage.store_event_batch(batch)
    assert [dump(path)[1]["event_logs"] for path in (tmp_path / "failing").glob("*.db")] == [[], []]


def test_a_home_opens_with_the_stock_classes(recorded, home, instance):
    (home / "dagster" / "dagster.yaml").write_text("telemetry: {enabled: false}")
    with dg.DagsterInstance.from_config(str(home / "dagster")) as stock:
        assert type(stock.event_log_storage) is SqliteEventLogStorage
        assert [len(stock.all_logs(run.run_id)) for run in stock.get_runs()] == [
            len(instance.all_logs(run.run_id)) for run in instance.get_runs()
        ]
        assert len(partitions.green_days(stock)) == 63


def test_loads_go_on_after_sqlite_has_analyzed_the_index(server, load, home, stored_days):
    load("2024-03-12", "2024-03-12")
    with closing(sqlite3.connect(home / "dagster" / "history" / "runs" / "index.db")) as index:
        index.execute("ANALYZE")
    load("2024-03-13", "2024-03-13")
    assert stored_days() == ["2024-03-12", "2024-03-13"]
