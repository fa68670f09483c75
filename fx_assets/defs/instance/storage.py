"""Dagster's three SQLite storages, in their stock format, opened and queried faster."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as db
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from dagster._serdes import ConfigurableClassData
from filelock import FileLock

from fx_assets.defs.instance import patches
from fx_assets.defs.instance.event_storage import (
    BatchedEventLogStorage,
    engine,
    idle_connection,
)


@contextmanager
def creating(folder: Path) -> Iterator[Path]:
    """A place to make files before they get their names: Dagster cannot finish half-made ones."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "create.lock"):
        shutil.rmtree(draft := folder / "draft", ignore_errors=True)
        draft.mkdir()
        yield draft
        shutil.rmtree(draft)


class _KeptOpen:
    """The stock classes make an engine for each query, and so compile each query again."""

    def __init__(self, path: Path) -> None:
        self._url, self._idle = f"sqlite:///{path}", idle_connection(path)
        super().__init__(self._url)  # type: ignore[call-arg]

    def dispose(self) -> None:
        self._idle.close()

    @contextmanager
    def connect(self) -> Iterator[db.Connection]:
        with engine(self._url).begin() as connection:
            yield connection


class _RunStorage(_KeptOpen, SqliteRunStorage): ...


class _ScheduleStorage(_KeptOpen, SqliteScheduleStorage): ...


class HomeStorage(DagsterSqliteStorage):
    """Made by the stock class, then opened without reading all of Alembic's scripts each time."""

    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        folder = Path(base_dir).absolute()
        if absent := [name for name in ("schedules", "history") if not (folder / name).exists()]:
            with creating(folder) as draft:
                DagsterSqliteStorage(str(draft)).dispose()
                for name in absent:
                    if not (folder / name).exists():
                        (draft / name).rename(folder / name)
        if not patches.is_tested():
            patches.tell_cost_once(folder)
            super().__init__(base_dir, inst_data)
            return
        self.base_dir, self._inst_data = base_dir, inst_data
        self._run_storage = _RunStorage(folder / "history" / "runs.db")
        self._event_log_storage = BatchedEventLogStorage(str(folder / "history" / "runs"))
        self._schedule_storage = _ScheduleStorage(folder / "schedules" / "schedules.db")
        super(DagsterSqliteStorage, self).__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Any) -> Self:
        return cls(config_value["base_dir"], inst_data)
