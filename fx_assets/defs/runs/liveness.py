"""Telling a run that is working from one whose process was killed.

A process holds a lock file for as long as it works on a run, and removes it afterwards. A file
that is there but not locked was left by a process that died.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import dagster as dg
from filelock import FileLock, Timeout

KILLED = "The run's process was killed. Nothing is lost: the next load finishes its work."


def _turn(home: Path) -> FileLock:
    """Held while a file is made or removed, so that none is seen before it is locked."""
    (home / "running").mkdir(parents=True, exist_ok=True)
    return FileLock(home / "running" / "turn")


@contextmanager
def working_on(home: Path, run_id: str) -> Iterator[None]:
    lock = FileLock(path := home / "running" / f"{run_id}.{uuid4().hex}.lock", thread_local=False)
    with _turn(home):
        lock.acquire()
    try:
        yield
        with _turn(home):
            path.unlink()
    finally:
        # After an exception the file stays, since the run may have been left unfinished.
        lock.release()


def fail_killed_runs(home: Path, instance: dg.DagsterInstance) -> None:
    with _turn(home):
        for path in (home / "running").glob("*.lock"):
            with suppress(Timeout):
                with FileLock(path, timeout=0):
                    run = instance.get_run_by_id(path.name.partition(".")[0])
                    if run and not run.is_finished:
                        instance.report_run_failed(run, KILLED)
                path.unlink(missing_ok=True)
